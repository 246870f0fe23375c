"""Makes the Nav2 map of a world by cutting its fixed scenery at one height."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...core.physics.geometry import mesh_vertices
from ...core.physics.lookup import has_dofs, is_mocap
from ...core.raycast.ray_fan import ray_targets
from ...errors import BadInputError
from .walls import MAX_CELLS

_BORDER_CELLS = 10
_ABOVE_TERRAIN_M = 1e3  # The rays that find a terrain's height start this far above the slice.
_GEOM = mujoco.mjtGeom


class Grid(NamedTuple):
    """An occupancy grid. Row 0 is the bottom, and `origin_m` is the first cell's outer corner."""

    occupied: NDArray[np.bool_]
    origin_m: tuple[float, float]
    resolution_m: float


def slice_world(
    model: mujoco.MjModel, data: mujoco.MjData, height_m: float, resolution_m: float
) -> Grid:
    mujoco.mj_kinematics(model, data)
    boxes = {}
    for geom in np.flatnonzero(ray_targets(model)).tolist():
        body = int(model.geom_bodyid[geom])
        if has_dofs(model, body) or is_mocap(model, body):
            continue
        axes = data.geom_xmat[geom].reshape(3, 3)
        box = model.geom_aabb[geom]
        centre = data.geom_xpos[geom] + axes @ box[:3]
        reach = np.abs(axes) @ box[3:]
        if model.geom_type[geom] != _GEOM.mjGEOM_PLANE and abs(centre[2] - height_m) <= reach[2]:
            boxes[geom] = np.array([centre[:2] - reach[:2], centre[:2] + reach[:2]])
    if not boxes:
        raise BadInputError(f"nothing fixed stands at a height of {height_m:g} m; try another")
    corners = np.concatenate(list(boxes.values())) / resolution_m
    first = np.floor(corners.min(axis=0) + 1e-6) - _BORDER_CELLS
    columns, rows = np.ceil(corners.max(axis=0) - 1e-6) + _BORDER_CELLS - first
    if columns * rows > MAX_CELLS:
        raise BadInputError(f"the map would have over {MAX_CELLS} cells; use a coarser resolution")
    origin_x, origin_y = (first * resolution_m).round(9).tolist()
    grid = Grid(np.zeros((int(rows), int(columns)), dtype=bool), (origin_x, origin_y), resolution_m)
    for geom, box in boxes.items():
        _draw(grid, model, data, geom, box, height_m)
    return grid


def _draw(
    grid: Grid,
    model: mujoco.MjModel,
    data: mujoco.MjData,
    geom: int,
    box: np.ndarray,
    height_m: float,
) -> None:
    """Mark the cells that a geom occupies at this height. `box` bounds the geom in X and Y."""
    position = data.geom_xpos[geom]
    axes = data.geom_xmat[geom].reshape(3, 3)
    if model.geom_type[geom] == _GEOM.mjGEOM_MESH:
        for start, end in cut_mesh(model, model.geom_dataid[geom], position, axes, height_m):
            count = math.ceil(2 * math.dist(start, end) / grid.resolution_m) + 1
            cells = (np.linspace(start, end, count) - grid.origin_m) // grid.resolution_m
            grid.occupied[cells[:, 1].astype(int), cells[:, 0].astype(int)] = True
        return
    (left, bottom), (right, top) = ((box - grid.origin_m) // grid.resolution_m).astype(int)
    rows, columns = np.mgrid[bottom - 1 : top + 2, left - 1 : right + 2]
    plane = np.stack([columns + 0.5, rows + 0.5], axis=-1) * grid.resolution_m + grid.origin_m
    points = np.dstack([plane, np.full(rows.shape, height_m)])
    if model.geom_type[geom] == _GEOM.mjGEOM_HFIELD:
        above = np.array([0, 0, _ABOVE_TERRAIN_M])
        down = np.array([0, 0, -1.0])
        starts = points.reshape(-1, 3) + above
        drops_m = np.array([mujoco.mj_rayHfield(model, data, geom, p, down) for p in starts])
        inside = ((drops_m >= 0) & (drops_m <= _ABOVE_TERRAIN_M)).reshape(rows.shape)
    else:
        # A wall or a leg thinner than a cell must not slip between the cells' centres.
        min_size_m = grid.resolution_m / 2 * np.abs(axes[:2]).sum(axis=0)
        inside = _is_inside(
            model.geom_type[geom], model.geom_size[geom], min_size_m, (points - position) @ axes
        )
    grid.occupied[rows[inside], columns[inside]] = True


def _is_inside(kind: int, size: np.ndarray, min_size_m: np.ndarray, local: np.ndarray) -> Any:
    """Tell which points, given in a primitive geom's frame, are inside that geom."""
    radius_m = max(size[0], min_size_m.max() * math.sqrt(2))
    if kind == _GEOM.mjGEOM_SPHERE:
        return np.linalg.norm(local, axis=-1) <= radius_m
    if kind == _GEOM.mjGEOM_ELLIPSOID:
        return np.linalg.norm(local / np.maximum(size, min_size_m), axis=-1) <= 1
    across = np.linalg.norm(local[..., :2], axis=-1)
    along = np.abs(local[..., 2])
    if kind == _GEOM.mjGEOM_CYLINDER:
        return (across <= radius_m) & (along <= max(size[1], min_size_m[2]))
    if kind == _GEOM.mjGEOM_CAPSULE:
        return np.hypot(across, np.maximum(along - size[1], 0)) <= radius_m
    return (np.abs(local) <= np.maximum(size, min_size_m) + 1e-9).all(axis=-1)


def cut_mesh(
    model: mujoco.MjModel, mesh: int, position: np.ndarray, axes: np.ndarray, height_m: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the segments where a mesh's faces cross the plane: the outline that a lidar sees."""
    points = mesh_vertices(model, mesh) @ axes.T
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    triangles = (points + position)[faces]
    above = triangles[..., 2] > height_m
    for triangle in triangles[above.any(axis=1) & ~above.all(axis=1)]:
        start, end = (
            (a + (b - a) * (height_m - a[2]) / (b[2] - a[2]))[:2]
            for a, b in zip(triangle, np.roll(triangle, 1, axis=0), strict=True)
            if (a[2] > height_m) != (b[2] > height_m)
        )
        yield start, end
