"""One boundary, kept for whoever looks at it later or on another thread."""

from typing import Any

from msgspec import Struct

from .physics import Physics
from .world_view import WorldView


class Snapshot(Struct, frozen=True):
    """`state` is all that MuJoCo needs to give the same poses, velocities and contacts again."""

    time_ns: int
    episode_start_ns: int
    state: bytes
    model: Any = None  # That the state is of, if a scenario has replaced the plan's.


def take_snapshot(physics: Physics, world: WorldView) -> Snapshot:
    model = None if physics.data is physics.device_data else physics.source
    return Snapshot(world.time_ns, world.episode_start_ns, physics.state(), model)


class SnapshotScene:
    """Shows snapshots on a model and data of its own, so that it cannot disturb the run."""

    def __init__(self, model: Any, initial_state: bytes) -> None:
        self.physics = Physics(model, initial_state)
        self.world = WorldView(self.physics)
        self.physics.update_poses()
        self._model: Any = None

    def change_to(self, model: Any) -> None:
        self.physics.reset() if model is None else self.physics.adopt(model)
        self._model = model

    def show(self, snapshot: Snapshot) -> None:
        if snapshot.model is not self._model:
            self.change_to(snapshot.model)
        self.physics.load(snapshot.state)
        self.physics.update_poses()
        self.world.time_ns = snapshot.time_ns
        self.world.episode_start_ns = snapshot.episode_start_ns
