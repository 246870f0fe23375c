"""Defines what a run and the process that displays it tell each other."""

from collections.abc import Iterator
from typing import IO, Any

import msgspec
import mujoco
import numpy as np
from msgspec import Struct

from ..core.data.stack_records import HeardMessage
from ..core.math.rotations import Vec3
from ..core.physics.snapshot import Snapshot, SnapshotScene
from .landmarks import Landmarks


class Introduction(Struct, frozen=True):
    """Comes first. A display that `may_change` the run can step, reset, drive and teleport."""

    landmarks: Landmarks
    may_change: bool


class LocalScan(Struct, frozen=True):
    """Holds a lidar's hits in the frame of its `site`, as float32, and the state of that time."""

    site: str
    state: bytes
    hits: bytes


class Update(Struct, frozen=True):
    """Holds a run's latest state. `model` is empty unless that has changed.

    A display that is being watched is told when the run `has_ended`, and then exits.
    """

    model: bytes
    snapshot: Snapshot
    scans: dict[str, LocalScan]
    pictures: dict[str, bytes]
    heard: list[HeardMessage]
    verdicts: list[tuple[bool, str]]
    is_paused: bool
    has_ended: bool


class Ready(Struct, frozen=True, tag=True):
    """Says that the display is open, and at which address if it has one."""

    address: str = ""


class Watched(Struct, frozen=True, tag=True):
    """Says whether anybody is looking."""

    is_watched: bool


class Pause(Struct, frozen=True, tag=True):
    is_paused: bool


class Step(Struct, frozen=True, tag=True):
    """Asks for at least one step, and for as many as fill `seconds`."""

    seconds: float


class Reset(Struct, frozen=True, tag=True):
    pass


class Drive(Struct, frozen=True, tag=True):
    device: str
    vx_mps: float
    wz_radps: float


class Teleport(Struct, frozen=True, tag=True):
    entity: str
    xyz_m: Vec3
    yaw_rad: float


Request = Ready | Watched | Pause | Step | Reset | Drive | Teleport


def framed(message: Introduction | Update) -> bytes:
    data = msgspec.msgpack.encode(message)
    return len(data).to_bytes(8, "little") + data


def read_framed(pipe: IO[bytes], kind: type) -> Iterator[Any]:
    """Yield messages until the pipe ends."""
    while size := int.from_bytes(pipe.read(8), "little"):
        if len(data := pipe.read(size)) == size:
            yield msgspec.msgpack.decode(data, type=kind)


def saved_model(model: mujoco.MjModel) -> bytes:
    saved = np.empty(mujoco.mj_sizeModel(model), dtype=np.uint8)
    mujoco.mj_saveModel(model, None, saved)
    return saved.tobytes()


def load_scene(update: Update) -> SnapshotScene:
    with mujoco.MjVfs() as vfs:
        vfs["model.mjb"] = update.model
        model = mujoco.MjModel.from_binary_path("model.mjb", vfs=vfs)
    return SnapshotScene(model, update.snapshot.state)


def hits_in_world(scene: SnapshotScene, scan: LocalScan) -> np.ndarray:
    """Place a scan's hits. This leaves the scene at the time of the scan."""
    scene.show(Snapshot(0, 0, scan.state))
    site = scene.physics.data.site(scan.site)
    local = np.frombuffer(scan.hits, np.float32).reshape(-1, 3)
    return np.asarray(site.xpos + local @ site.xmat.reshape(3, 3).T, np.float32)
