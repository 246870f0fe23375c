"""Gives the outlines of shapes as they look from above."""

import math
from collections.abc import Iterable

import mujoco
import numpy as np

from ..model.concave.outlines import hull
from ..model.maps.slice import cut_mesh

Outline = list[tuple[float, float]]
_GEOM = mujoco.mjtGeom
_MAX_MESH_POINTS = 2000
_MAX_CORNERS = 24
_MIN_CUT_M = 1.0  # A smaller mesh is shown by its hull.
_RING = np.array([(math.cos(a), math.sin(a), 0) for a in np.arange(16) * math.tau / 16])
_BALL = np.concatenate([_RING, np.roll(_RING, 1, axis=1), np.roll(_RING, 2, axis=1)])
_CUBE = np.array([(x, y, z) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


def _points(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> np.ndarray:
    """Give points on a geom's surface, in the world, whose hull approximates it."""
    kind = _GEOM(model.geom_type[geom])
    size = model.geom_size[geom]
    if kind == _GEOM.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        local = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        local = local[:: 1 + len(local) // _MAX_MESH_POINTS]
    elif kind in (_GEOM.mjGEOM_CYLINDER, _GEOM.mjGEOM_CAPSULE):
        end = size[0] * (_RING if kind == _GEOM.mjGEOM_CYLINDER else _BALL)
        local = np.concatenate([end + np.array([0, 0, z]) for z in (-size[1], size[1])])
    elif kind in (_GEOM.mjGEOM_SPHERE, _GEOM.mjGEOM_ELLIPSOID):
        local = _BALL * model.geom_aabb[geom, 3:]
    else:
        local = _CUBE * model.geom_aabb[geom, 3:] + model.geom_aabb[geom, :3]
    points: np.ndarray = local @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]
    return points


def footprint(model: mujoco.MjModel, data: mujoco.MjData, geoms: Iterable[int]) -> Outline:
    """Give the closed convex outline around all these geoms."""
    points = (p for geom in geoms for p in _points(model, data, geom)[:, :2].round(3).tolist())
    corners = hull(map(tuple, points))
    corners = corners[:: 1 + len(corners) // (_MAX_CORNERS + 1)]
    return corners + corners[:1]


def outlines(
    model: mujoco.MjModel, data: mujoco.MjData, geom: int, height_m: float
) -> list[Outline]:
    """Give a geom's outlines. A large mesh may be a building, so it is cut at `height_m`."""
    if model.geom_type[geom] != _GEOM.mjGEOM_MESH or model.geom_rbound[geom] < _MIN_CUT_M:
        return [footprint(model, data, [geom])]
    place = data.geom_xpos[geom], data.geom_xmat[geom].reshape(3, 3)
    cuts = cut_mesh(model, model.geom_dataid[geom], *place, height_m)
    return [[(x, y) for x, y in np.round(ends, 3).tolist()] for ends in cuts]
