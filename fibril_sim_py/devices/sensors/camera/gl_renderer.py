"""Draws with MuJoCo's OpenGL renderer, headless through EGL, on the thread that made it."""

from typing import Any

import mujoco
import numpy as np

from ....core.physics.snapshot import SnapshotScene
from .lens import Pinhole
from .view import NEAREST_M, SHOWN_GROUPS, Picture, View

_FLAG = mujoco.mjtRndFlag
_SHOW = mujoco.mjtVisFlag
_HORIZON_M = 1000.0
# Half of a plane is this many cells across. MuJoCo's own grid has 40,000, and is slow to draw.
_PLANE_CELLS = 8


class GlRenderer:
    """Owns an OpenGL context, and draws colour, depth and geom ids of a scene with it."""

    def __init__(self, snapshot_scene: SnapshotScene) -> None:
        from mujoco import egl

        model = self._model = snapshot_scene.physics.model
        self._data = snapshot_scene.physics.data
        self._gl = egl.GLContext(1, 1)
        self._gl.make_current()
        model.vis.quality.offsamples = 0  # It would measure depth off the pixel's centre.
        model.vis.quality.shadowsize = min(model.vis.quality.shadowsize, 2048)
        model.vis.headlight.specular = 0
        for geom in np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE).tolist():
            _simplify_plane(model, geom)
        self._size = 1, 1
        model.vis.global_.offwidth, model.vis.global_.offheight = self._size
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        self._scene = mujoco.MjvScene(model, model.ngeom + 10_000)
        self._camera = mujoco.MjvCamera()
        self._option = mujoco.MjvOption()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_USER
        self._option.geomgroup = SHOWN_GROUPS
        self._option.sitegroup = 0
        self._option.flags[_SHOW.mjVIS_RANGEFINDER] = False

    def render(self, view: View, color: bool, depth: bool, geoms: bool) -> Picture:
        """Draw those of the colour, depth and geom images that are asked for."""
        lens = view.lens
        flags = self._scene.flags
        self._aim(view, lens.pinhole)
        for stage in (mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_flex, mujoco.mj_tendon):
            stage(self._model, self._data)
        mujoco.mjv_updateScene(
            self._model, self._data, self._option, None, self._camera,
            mujoco.mjtCatBit.mjCAT_ALL, self._scene,
        )  # fmt: skip
        flags[_FLAG.mjRND_REFLECTION] = flags[_FLAG.mjRND_HAZE] = False
        flags[_FLAG.mjRND_SHADOW] = view.shadows
        image = depth_m = hit = None
        # Glass has a depth, but a coloured picture of it has none.
        in_one_pass = color and depth and not (geoms or view.antialiasing or self._has_glass())
        if color:
            image, depth_m = self._colored(view, in_one_pass)
        if geoms or (depth and not in_one_pass):
            flags[_FLAG.mjRND_SEGMENT] = flags[_FLAG.mjRND_IDCOLOR] = True
            numbers, depth_m = self._draw(lens.pinhole, geoms, depth)
            flags[_FLAG.mjRND_SEGMENT] = flags[_FLAG.mjRND_IDCOLOR] = False
            hit = lens.nearest(self._geoms(numbers)) if geoms else None
        depth_m = lens.depth(self._metres(depth_m, view)) if depth else None
        return Picture(image, depth_m, hit)

    def close(self) -> None:
        self._context.free()
        self._gl.free()

    def _has_glass(self) -> bool:
        return any(geom.transparent for geom in self._scene.geoms[: self._scene.ngeom])

    def _colored(self, view: View, with_depth: bool) -> tuple[Any, Any]:
        """Draw the colour image through the lens, and give the raw depth buffer too if asked."""
        pinhole = view.lens.pinhole
        if view.antialiasing:
            pinhole = pinhole.doubled()
        image, depth = self._draw(pinhole, True, with_depth)
        if view.antialiasing:
            rows = image[::2].astype(np.uint16) + image[1::2]
            image = ((rows[:, ::2] + rows[:, 1::2] + 2) >> 2).astype(np.uint8)
        return view.lens.color(image), depth

    def _aim(self, view: View, pinhole: Pinhole) -> None:
        """Set the pose and the frustum of the scene's cameras."""
        width, height, fx, fy, cx, cy = pinhole
        for eye in self._scene.camera:
            eye.pos = view.origin
            eye.forward = view.axes[:, 2]
            eye.up = -view.axes[:, 1]
            eye.frustum_near = NEAREST_M
            eye.frustum_far = _far_m(view)
            eye.frustum_top = NEAREST_M * (cy + 0.5) / fy
            eye.frustum_bottom = NEAREST_M * (cy + 0.5 - height) / fy
            eye.frustum_center = NEAREST_M * ((width - 1) / 2 - cx) / fx
            eye.frustum_width = NEAREST_M * width / 2 / fx

    def _draw(self, pinhole: Pinhole, color: bool, depth: bool) -> tuple[Any, Any]:
        """Render the scene, and give the colour and depth buffers with the top row first."""
        width, height = pinhole[:2]
        if width > self._size[0] or height > self._size[1]:
            self._size = max(width, self._size[0]), max(height, self._size[1])
            mujoco.mjr_resizeOffscreen(*self._size, self._context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        area = mujoco.MjrRect(0, 0, width, height)
        mujoco.mjr_render(area, self._scene, self._context)
        image = np.empty((height, width, 3), np.uint8) if color else None
        buffer = np.empty((height, width), np.float32) if depth else None
        mujoco.mjr_readPixels(image, buffer, area, self._context)
        return None if image is None else image[::-1], None if buffer is None else buffer[::-1]

    @staticmethod
    def _metres(buffer: Any, view: View) -> Any:
        """Convert a depth buffer to metres.

        The buffer is linear in the inverse of depth: 1 at the near plane, and 0 at the far.
        """
        far_m = _far_m(view)
        inverse = buffer * np.float32(1 / NEAREST_M - 1 / far_m) + np.float32(1 / far_m)
        return np.where(buffer > 0, 1 / inverse, np.float32(np.inf))

    def _geoms(self, numbers: Any) -> Any:
        """Convert an image of segment colours to geom ids, with -1 where there is no geom."""
        scene = self._scene
        table = np.full(scene.ngeom + 2, -1, np.int32)
        for geom in scene.geoms[: scene.ngeom]:
            if geom.segid >= 0 and geom.objtype == mujoco.mjtObj.mjOBJ_GEOM:
                table[geom.segid + 1] = geom.objid
        red, green, blue = (numbers[..., channel].astype(np.int32) for channel in range(3))
        return table.take(red | green << 8 | blue << 16, mode="clip")


def _far_m(view: View) -> float:
    return max(2 * _HORIZON_M, 1.01 * view.far_m)


def _simplify_plane(model: mujoco.MjModel, geom: int) -> None:
    """Give a plane a coarse grid, which is quicker to draw, if all lights are directional.

    A lamp that is near needs a fine grid, since light is worked out at its corners.
    """
    size = model.geom_size[geom]
    if (model.light_type != mujoco.mjtLightType.mjLIGHT_DIRECTIONAL).any():
        return
    material = model.geom_matid[geom]
    if material < 0 or model.mat_texuniform[material] or size[:2].all():
        size[:2] = np.where(size[:2] > 0, size[:2], _HORIZON_M)
        size[2] = size[:2].max() / _PLANE_CELLS
