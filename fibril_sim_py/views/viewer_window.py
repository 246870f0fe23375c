"""The viewer's process: reads a model, then snapshots, from its standard input, and draws them."""

import copy
import os
import sys
import threading
import time
from typing import Any

import msgspec
import mujoco
import numpy as np

from ..core.data.samples import PlanarLidarSample
from ..core.physics.snapshot import Snapshot, SnapshotScene

MAX_HITS_PER_SCAN = 720
_REDRAW_S = 1 / 30
Scans = dict[str, tuple[Snapshot, PlanarLidarSample]]


def _read_message() -> bytes:
    return sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(8), "little"))


def _hits(mirror: SnapshotScene, scans: Scans) -> list[np.ndarray]:
    points: list[np.ndarray] = []
    for site_name, (snapshot, scan) in scans.items():
        mirror.show(snapshot)
        site = mirror.physics.data.site(site_name)
        beams = np.flatnonzero(np.isfinite(scan.ranges_m))
        beams = beams[:: len(beams) // MAX_HITS_PER_SCAN + 1]
        angles = scan.angle_min_rad + beams * scan.angle_increment_rad
        local = np.array([np.cos(angles), np.sin(angles), 0 * angles]) * scan.ranges_m[beams]
        points.extend(site.xpos + local.T @ site.xmat.reshape(3, 3).T)
    return points


def _draw(window: Any, mirror: SnapshotScene, message: bytes) -> None:
    snapshot, scans = msgspec.msgpack.decode(message, type=tuple[Snapshot, Scans])
    with window.lock():
        scene, axes, red = window.user_scn, np.eye(3).ravel(), np.array([1, 0.1, 0.1, 1])
        points = _hits(mirror, scans)[: scene.maxgeom]
        for geom, point in zip(scene.geoms, points, strict=False):
            mujoco.mjv_initGeom(geom, mujoco.mjtGeom.mjGEOM_BOX, (0.02,) * 3, point, axes, red)
        scene.ngeom = len(points)
        mirror.show(snapshot)
        physics = mirror.physics
        mujoco.mj_comPos(physics.model, physics.data)
        mujoco.mj_camlight(physics.model, physics.data)
    window.sync()


def _mirror_of(saved: bytes, state: bytes) -> SnapshotScene:
    with mujoco.MjVfs() as vfs:
        vfs["model.mjb"] = saved
        return SnapshotScene(mujoco.MjModel.from_binary_path("model.mjb", vfs=vfs), state)


def _change_model(window: Any, saved: bytes, message: bytes) -> SnapshotScene:
    """After a spawn or a removal. The view stays as the user has it."""
    snapshot, _ = msgspec.msgpack.decode(message, type=tuple[Snapshot, Scans])
    mirror, keys = _mirror_of(saved, snapshot.state), ("azimuth", "elevation", "distance", "lookat")
    view = [copy.copy(getattr(window.cam, key)) for key in keys]
    window._get_sim().load(mirror.physics.model, mirror.physics.data, "")
    with window.lock():
        for key, value in zip(keys, view, strict=True):
            setattr(window.cam, key, value)
    return mirror


def main() -> None:
    import mujoco.viewer

    mirror = _mirror_of(*msgspec.msgpack.decode(_read_message()))
    model, latest, shown = mirror.physics.model, [(b"", b"")], b""

    def follow() -> None:
        while message := _read_message():
            saved, picture = msgspec.msgpack.decode(message)
            latest[0] = saved or latest[0][0], picture
        os._exit(0)  # Tearing a GL context down from Python can crash, and nothing needs saving.

    threading.Thread(target=follow, daemon=True).start()
    hidden = {"show_left_ui": False, "show_right_ui": False}
    window = mujoco.viewer.launch_passive(model, mirror.physics.data, **hidden)
    with window.lock():
        window.cam.elevation, window.cam.azimuth = -62, 90
        window.cam.lookat[:], window.cam.distance = model.stat.center, 0.52 * model.stat.extent + 1
    while window.is_running():
        saved, picture = latest[0]
        if saved and saved is not shown:
            mirror, shown = _change_model(window, saved, picture), saved
        if picture:
            _draw(window, mirror, picture)
        time.sleep(_REDRAW_S)
    os._exit(0)


if __name__ == "__main__":
    main()
