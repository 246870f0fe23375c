"""Runs the viewer's process, which draws the model and snapshots from its standard input."""

import copy
import os
import sys
import threading
import time
from typing import TYPE_CHECKING

import msgspec
import mujoco
import numpy as np

from ..core.data.samples import PlanarLidarSample
from ..core.physics.snapshot import Snapshot, SnapshotScene

if TYPE_CHECKING:
    import mujoco.viewer

MAX_HITS_PER_SCAN = 720
_REDRAW_S = 1 / 30
Scans = dict[str, tuple[Snapshot, PlanarLidarSample]]


def _read_message() -> bytes:
    """Read one message with its length before it. It is empty at the end of the input."""
    return sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(8), "little"))


def _hit_points(scene: SnapshotScene, scans: Scans) -> list[np.ndarray]:
    """Give the points in the world that the lidars' beams have hit."""
    points: list[np.ndarray] = []
    for site_name, (snapshot, scan) in scans.items():
        scene.show(snapshot)
        site = scene.physics.data.site(site_name)
        beams = np.flatnonzero(np.isfinite(scan.ranges_m))
        beams = beams[:: len(beams) // MAX_HITS_PER_SCAN + 1]
        angles = scan.angle_min_rad + beams * scan.angle_increment_rad
        local = np.array([np.cos(angles), np.sin(angles), 0 * angles]) * scan.ranges_m[beams]
        points.extend(site.xpos + local.T @ site.xmat.reshape(3, 3).T)
    return points


def _draw(window: "mujoco.viewer.Handle", scene: SnapshotScene, message: bytes) -> None:
    snapshot, scans = msgspec.msgpack.decode(message, type=tuple[Snapshot, Scans])
    with window.lock():
        overlay = window.user_scn
        axes = np.eye(3).ravel()
        red = np.array([1, 0.1, 0.1, 1])
        points = _hit_points(scene, scans)[: overlay.maxgeom]
        for geom, point in zip(overlay.geoms, points, strict=False):
            mujoco.mjv_initGeom(geom, mujoco.mjtGeom.mjGEOM_BOX, (0.02,) * 3, point, axes, red)
        overlay.ngeom = len(points)
        scene.show(snapshot)
        physics = scene.physics
        mujoco.mj_comPos(physics.model, physics.data)
        mujoco.mj_camlight(physics.model, physics.data)
    window.sync()


def _load_scene(saved: bytes, state: bytes) -> SnapshotScene:
    with mujoco.MjVfs() as vfs:
        vfs["model.mjb"] = saved
        return SnapshotScene(mujoco.MjModel.from_binary_path("model.mjb", vfs=vfs), state)


def _change_model(window: "mujoco.viewer.Handle", saved: bytes, message: bytes) -> SnapshotScene:
    """Load a new model after a spawn or a removal, and keep the view as the user has it."""
    snapshot, _ = msgspec.msgpack.decode(message, type=tuple[Snapshot, Scans])
    scene = _load_scene(saved, snapshot.state)
    keys = ("azimuth", "elevation", "distance", "lookat")
    view = [copy.copy(getattr(window.cam, key)) for key in keys]
    window._get_sim().load(scene.physics.model, scene.physics.data, "")
    with window.lock():
        for key, value in zip(keys, view, strict=True):
            setattr(window.cam, key, value)
    return scene


def main() -> None:
    import mujoco.viewer

    scene = _load_scene(*msgspec.msgpack.decode(_read_message()))
    model = scene.physics.model
    latest = [(b"", b"")]  # The reader thread replaces the saved model and the picture together.
    shown = b""

    def read_messages() -> None:
        while message := _read_message():
            saved, picture = msgspec.msgpack.decode(message)
            latest[0] = saved or latest[0][0], picture
        os._exit(0)  # Tearing a GL context down from Python can crash, and nothing needs saving.

    threading.Thread(target=read_messages, daemon=True).start()
    hidden = {"show_left_ui": False, "show_right_ui": False}
    window = mujoco.viewer.launch_passive(model, scene.physics.data, **hidden)
    with window.lock():
        window.cam.elevation = -62
        window.cam.azimuth = 90
        window.cam.lookat[:] = model.stat.center
        window.cam.distance = 0.52 * model.stat.extent + 1
    while window.is_running():
        saved, picture = latest[0]
        if saved and saved is not shown:
            scene = _change_model(window, saved, picture)
            shown = saved
        if picture:
            _draw(window, scene, picture)
        time.sleep(_REDRAW_S)
    os._exit(0)


if __name__ == "__main__":
    main()
