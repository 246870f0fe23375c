"""One boundary, kept for whoever looks at it later or on another thread."""

from typing import Any

from msgspec import Struct

from .physics import Physics
from .world import WorldView


class Snapshot(Struct, frozen=True):
    """`state` is all that MuJoCo needs to give the same poses, velocities and contacts again."""

    time_ns: int
    episode_start_ns: int
    state: bytes


def take_snapshot(physics: Physics, world: WorldView) -> Snapshot:
    return Snapshot(world.time_ns, world.episode_start_ns, physics.state())


class Mirror:
    """Shows snapshots on a model and data of its own, so that it cannot disturb the run."""

    def __init__(self, model: Any, initial_state: bytes) -> None:
        self.physics = Physics(model, initial_state)
        self.world = WorldView(self.physics)
        self.physics.update_poses()

    def show(self, snapshot: Snapshot) -> None:
        self.physics.load(snapshot.state)
        self.physics.update_poses()
        self.world.time_ns = snapshot.time_ns
        self.world.episode_start_ns = snapshot.episode_start_ns
