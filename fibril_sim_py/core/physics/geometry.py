"""Shapes at one boundary: the boxes around them, their distances and their contacts."""

import math
from collections.abc import Collection, Iterable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..math.linalg import product
from .entities import EntityPart, free_joint
from .lookup import plain_name

SUNK_M = 1e-3
LEVEL = 0.7  # A normal with more Z than this is that of something to stand on.
_PLANE, _HFIELD = int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_HFIELD)
_GEOM = mujoco.mjtGeom
Corners = tuple[NDArray[np.float64], NDArray[np.float64]]


def boxes(model: Any, data: Any, geoms: Any) -> Corners:
    """The least and the most corner of each geom's box along the world's axes."""
    axes, own = data.geom_xmat[geoms].reshape(-1, 3, 3), model.geom_aabb[geoms, np.newaxis]
    middles = data.geom_xpos[geoms] + (axes * own[..., :3]).sum(axis=2)
    halves = (np.abs(axes) * own[..., 3:]).sum(axis=2)
    return middles - halves, middles + halves


def extent_m(model: Any, data: Any, geom: int, direction: ArrayLike) -> float:
    """How far along a direction the geom reaches, from the world's origin."""
    local = product(direction, data.geom_xmat[geom].reshape(3, 3))
    return float(product(data.geom_xpos[geom], direction) + _support(model, geom, local))


def _support(model: Any, geom: int, direction: np.ndarray) -> Any:
    kind, size = model.geom_type[geom], model.geom_size[geom]
    if kind == _GEOM.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        return product(points, direction).max()
    if kind == _GEOM.mjGEOM_SPHERE:
        return size[0]
    if kind == _GEOM.mjGEOM_ELLIPSOID:
        return math.hypot(*(size * direction))
    if kind == _GEOM.mjGEOM_CAPSULE:
        return size[0] + size[1] * abs(direction[2])
    if kind == _GEOM.mjGEOM_CYLINDER:
        return size[0] * math.hypot(*direction[:2]) + size[1] * abs(direction[2])
    return product(size, np.abs(direction))


def gaps_m(first: Corners, second: Corners) -> NDArray[np.float64]:
    """Between boxes; the arrays broadcast."""
    apart = np.maximum(np.maximum(first[0] - second[1], second[0] - first[1]), 0)
    return np.asarray(np.sqrt((apart * apart).sum(axis=-1)))


def is_ground(model: Any, data: Any, geoms: Any) -> NDArray[np.bool_]:
    """For each geom, whether it is a plane or a height field that faces up."""
    kinds = model.geom_type[geoms]
    return np.asarray(((kinds == _PLANE) | (kinds == _HFIELD)) & (data.geom_xmat[geoms, 8] > LEVEL))


def is_fixed(model: Any) -> NDArray[np.bool_]:
    """For each geom, whether neither a joint nor a device can move it."""
    bodies = model.geom_bodyid
    has_no_dofs = model.body_dofnum[model.body_weldid[bodies]] == 0
    return np.asarray(has_no_dofs & (model.body_mocapid[model.body_rootid[bodies]] < 0))


def geom_name(model: Any, geom: int) -> str:
    """What a user would call it: a named piece of scenery by that name, and else by its body."""
    body, own = model.body(model.geom_bodyid[geom]), plain_name(model.geom(geom).name)
    return str(own if own and not body.weldid[0] else body.name or own or f"body {body.id}")


def lift_onto_floor(model: Any, data: Any, entities: Iterable[Collection[int]]) -> None:
    """Each entity is some top-level bodies. Those that float rise as one, out of a floor."""
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    first, second = data.contact.geom.T  # A plane comes first.
    on_floor = (model.geom_type[first] == _PLANE) & is_ground(model, data, first)
    depths_m = np.zeros(model.nbody)
    sunk = model.body_rootid[model.geom_bodyid[second[on_floor]]]
    np.maximum.at(depths_m, sunk, -data.contact.dist[on_floor])
    for roots in entities:
        joints = {
            root: j for root in roots if (j := free_joint(model, EntityPart(root))) is not None
        }
        if (depth_m := depths_m[list(joints)].max(initial=0)) >= SUNK_M:
            data.qpos[model.jnt_qposadr[list(joints.values())] + 2] += depth_m
