"""Runs the viewer's process, which draws a run in MuJoCo's own window."""

import copy
import os
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from ..core.physics.snapshot import SnapshotScene
from .display_process import RunLink
from .live_messages import Ready, Update, hits_in_world, load_scene

if TYPE_CHECKING:
    import mujoco.viewer

MAX_HITS_PER_SCAN = 720
_PATIENCE_S = 0.2


def _draw(window: "mujoco.viewer.Handle", scene: SnapshotScene, update: Update) -> None:
    with window.lock():
        overlay = window.user_scn
        axes = np.eye(3).ravel()
        red = np.array([1, 0.1, 0.1, 1])
        scans = (hits_in_world(scene, scan).astype(float) for scan in update.scans.values())
        points = [p for hits in scans for p in hits[:: 1 + len(hits) // MAX_HITS_PER_SCAN]]
        for geom, point in zip(overlay.geoms, points, strict=False):
            mujoco.mjv_initGeom(geom, mujoco.mjtGeom.mjGEOM_BOX, (0.02,) * 3, point, axes, red)
        overlay.ngeom = min(len(points), overlay.maxgeom)
        scene.show(update.snapshot)
        physics = scene.physics
        mujoco.mj_comPos(physics.model, physics.data)
        mujoco.mj_camlight(physics.model, physics.data)
    window.sync()


def _change_model(window: "mujoco.viewer.Handle", update: Update) -> SnapshotScene:
    """Load a new model after a spawn or a removal, and keep the view as the user has it."""
    scene = load_scene(update)
    keys = ("azimuth", "elevation", "distance", "lookat")
    view = [copy.copy(getattr(window.cam, key)) for key in keys]
    window._get_sim().load(scene.physics.model, scene.physics.data, "")
    with window.lock():
        for key, value in zip(keys, view, strict=True):
            setattr(window.cam, key, value)
    return scene


def main() -> None:
    import mujoco.viewer

    link = RunLink()
    while not (updates := link.take(None)):
        continue
    scene = load_scene(updates[0])
    model = scene.physics.model
    link.ask(Ready())
    hidden = {"show_left_ui": False, "show_right_ui": False}
    window = mujoco.viewer.launch_passive(model, scene.physics.data, **hidden)
    with window.lock():
        window.cam.elevation = -62
        window.cam.azimuth = 90
        window.cam.lookat[:] = model.stat.center
        window.cam.distance = 0.52 * model.stat.extent + 1
    while window.is_running():
        if updates := link.take(_PATIENCE_S):
            if changed := [update for update in updates if update.model]:
                scene = _change_model(window, changed[-1])
            _draw(window, scene, updates[-1])
    os._exit(0)


if __name__ == "__main__":
    main()
