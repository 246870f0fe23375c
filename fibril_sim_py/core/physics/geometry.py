"""Computes the bounding boxes, distances and contacts of geoms at one step boundary."""

import math
from collections.abc import Collection, Iterable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..math.linalg import product
from .entities import EntityPart, free_joint
from .lookup import geoms_have_dofs, plain_name

SUNK_M = 1e-3  # A penetration counts from this depth on.
LEVEL = 0.7  # A surface can be stood on if the Z of its normal is above this.
_PLANE, _HFIELD, _MESH, _SPHERE, _ELLIPSOID, _CAPSULE, _CYLINDER = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}"))  # NumPy is slow to compare with an enum.
    for name in ("PLANE", "HFIELD", "MESH", "SPHERE", "ELLIPSOID", "CAPSULE", "CYLINDER")
)
Corners = tuple[NDArray[np.float64], NDArray[np.float64]]


def boxes(model: mujoco.MjModel, data: mujoco.MjData, geoms: Any) -> Corners:
    """Give the minimum and maximum corners of each geom's box along the world's axes."""
    axes = data.geom_xmat[geoms].reshape(-1, 3, 3)
    own = model.geom_aabb[geoms, np.newaxis]
    middles = data.geom_xpos[geoms] + np.add.reduce(axes * own[..., :3], 2)
    halves = np.add.reduce(np.abs(axes) * own[..., 3:], 2)
    return middles - halves, middles + halves


def mesh_vertices(model: mujoco.MjModel, mesh: int) -> NDArray[np.float32]:
    """Give a view of a mesh's vertices, in the axes of the geoms that use it."""
    return np.asarray(model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]])


def extent_m(model: mujoco.MjModel, data: mujoco.MjData, geom: int, direction: ArrayLike) -> float:
    """Give how far the geom reaches along a direction, from the world's origin."""
    local = product(direction, data.geom_xmat[geom].reshape(3, 3))
    return float(product(data.geom_xpos[geom], direction) + _support(model, geom, local))


def _support(model: mujoco.MjModel, geom: int, direction: np.ndarray) -> Any:
    """Give how far the geom reaches from its own origin, along a direction in its own axes."""
    kind = model.geom_type[geom]
    size = model.geom_size[geom]
    if kind == _MESH:
        return product(mesh_vertices(model, model.geom_dataid[geom]), direction).max()
    if kind == _SPHERE:
        return size[0]
    if kind == _ELLIPSOID:
        return math.hypot(*(size * direction))
    if kind == _CAPSULE:
        return size[0] + size[1] * abs(direction[2])
    if kind == _CYLINDER:
        return size[0] * math.hypot(*direction[:2]) + size[1] * abs(direction[2])
    return product(size, np.abs(direction))


def gaps_m(first: Corners, second: Corners) -> NDArray[np.float64]:
    """Give the distances between boxes, or 0 where they overlap. The arrays broadcast."""
    apart = np.maximum(np.maximum(first[0] - second[1], second[0] - first[1]), 0)
    return np.asarray(np.sqrt(np.add.reduce(apart * apart, -1)))


def is_ground(model: mujoco.MjModel, data: mujoco.MjData, geoms: Any) -> NDArray[np.bool_]:
    """Tell for each geom whether it is a plane or a height field that faces up."""
    kinds = model.geom_type[geoms]
    return np.asarray(((kinds == _PLANE) | (kinds == _HFIELD)) & (data.geom_xmat[geoms, 8] > LEVEL))


def is_fixed(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """Tell for each geom whether neither a joint nor a device can move it."""
    roots = model.body_rootid[model.geom_bodyid]
    return np.asarray(~geoms_have_dofs(model) & (model.body_mocapid[roots] < 0))


def is_rigid(data: mujoco.MjData) -> NDArray[np.bool_]:
    """Tell for each contact whether both its sides are geoms. A flex has -1 in a geom's place."""
    return np.asarray((data.contact.geom >= 0).all(axis=1))


def is_with_a_floor(model: mujoco.MjModel, data: mujoco.MjData) -> NDArray[np.bool_]:
    """Tell for each contact whether a geom touches a plane that faces up."""
    first = data.contact.geom[:, 0]  # A plane comes first.
    is_plane = model.geom_type[first] == _PLANE
    return np.asarray(is_plane & is_ground(model, data, first) & is_rigid(data))


def contact_bodies(
    model: mujoco.MjModel, data: mujoco.MjData, knows_flexes: bool = True
) -> NDArray[np.int32]:
    """Give the two bodies of each contact. A flex counts as the last of the bodies that move it.

    Without `knows_flexes` it counts as the body of the last geom, as it did in earlier traces.
    """
    contact = data.contact
    bodies: NDArray[np.int32] = model.geom_bodyid[contact.geom]
    for flex in range(model.nflex if knows_flexes else 0):
        bodies[(contact.geom < 0) & (contact.flex == flex)] = flex_body(model, flex)
    return bodies


def flex_body(model: mujoco.MjModel, flex: int) -> int:
    vertices = model.flex_vertbodyid[model.flex_vertadr[flex] :][: model.flex_vertnum[flex]]
    nodes = model.flex_nodebodyid[model.flex_nodeadr[flex] :][: model.flex_nodenum[flex]]
    return int(max([*vertices, *nodes]))


def geom_name(model: mujoco.MjModel, geom: int) -> str:
    """Give the name by which a user knows a geom: its own for scenery, and else its body's."""
    body = model.body(model.geom_bodyid[geom])
    own = plain_name(model.geom(geom).name)
    if own and not body.weldid[0]:
        return str(own)
    return str(body.name or own or f"body {body.id}")


def lift_onto_floor(
    model: mujoco.MjModel, data: mujoco.MjData, entities: Iterable[Collection[int]]
) -> None:
    """Raise the floating entities that have sunk into a floor plane, until they rest on it.

    Each entity is a collection of top-level bodies. Those with a free joint rise together.
    """
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    on_floor = is_with_a_floor(model, data)
    depths_m = np.zeros(model.nbody)
    sunk = model.body_rootid[model.geom_bodyid[data.contact.geom[on_floor, 1]]]
    np.maximum.at(depths_m, sunk, -data.contact.dist[on_floor])
    for roots in entities:
        joints = {}
        for root in roots:
            joint = free_joint(model, EntityPart(root))
            if joint is not None:
                joints[root] = joint
        depth_m = depths_m[list(joints)].max(initial=0)
        if depth_m >= SUNK_M:
            data.qpos[model.jnt_qposadr[list(joints.values())] + 2] += depth_m
