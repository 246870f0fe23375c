"""Draws by casting a ray for each pixel, where there is no OpenGL. It shows no textures."""

import mujoco
import numpy as np

from ....core.physics.snapshot import SnapshotScene
from ....core.raycast.ray_fan import colors
from .view import NEAREST_M, SHOWN_GROUPS, Picture, View

_AMBIENT = 0.4


class RayRenderer:
    """Draws colour, depth and geom ids with MuJoCo's ray caster, lit from the camera."""

    def __init__(self, snapshot_scene: SnapshotScene) -> None:
        self._model = snapshot_scene.physics.model
        self._data = snapshot_scene.physics.data
        # The last row is black, for a ray that hits no geom.
        self._colors = np.vstack([255 * colors(self._model)[:, :3].clip(0, 1), (0, 0, 0)])

    def render(self, view: View, color: bool, depth: bool, geoms: bool) -> Picture:
        """Draw the depth and geom images, and the colour image if it is asked for."""
        x, y = view.lens.x[..., np.newaxis], view.lens.y[..., np.newaxis]
        right, down, forwards = view.axes.T
        rays = x * right + y * down + forwards  # A distance along one of these is a depth.
        lengths = np.sqrt(1 + x * x + y * y)[..., 0]
        hit = np.empty(lengths.shape, np.int32)
        depth_m = np.empty(lengths.shape)
        normals = np.zeros_like(rays)
        mujoco.mj_multiRay(
            self._model, self._data, view.origin, rays.reshape(-1), SHOWN_GROUPS, True, -1,
            hit.reshape(-1), depth_m.reshape(-1), normals.reshape(-1) if color else None,
            hit.size, view.far_m * float(lengths.max()),
        )  # fmt: skip
        hit[(depth_m < 0) | (depth_m > view.far_m)] = -1
        depth_m = np.where(hit < 0, np.inf, np.maximum(depth_m, NEAREST_M / 2))
        image = None
        if color:
            light = _AMBIENT + (1 - _AMBIENT) * np.abs((normals * rays).sum(axis=-1)) / lengths
            image = (self._colors[hit] * light[..., np.newaxis].clip(0, 1)).astype(np.uint8)
        return Picture(image, depth_m.astype(np.float32), hit)

    def close(self) -> None:
        """Do nothing, since this renderer holds no resources."""
