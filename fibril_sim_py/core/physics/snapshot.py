"""Saves the state at one step boundary, so that it can be read later or on another thread."""

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from .physics import Physics
from .world_view import WorldView

if TYPE_CHECKING:
    import mujoco


class Snapshot(Struct, frozen=True):
    """Holds the world's state at one step boundary.

    `state` is all that MuJoCo needs to give the same poses, velocities and contacts again.
    """

    time_ns: int
    episode_start_ns: int
    state: bytes
    model: Any = None  # The state's MjModel, if a scenario has replaced the plan's.


def take_snapshot(physics: Physics, world: WorldView) -> Snapshot:
    model = None if physics.data is physics.device_data else physics.source
    return Snapshot(world.time_ns, world.episode_start_ns, physics.state(), model)


class SnapshotScene:
    """Loads snapshots into a model and data of its own, so that it cannot disturb the run."""

    def __init__(self, model: "mujoco.MjModel", initial_state: bytes) -> None:
        self.physics = Physics(model, initial_state)
        self.world = WorldView(self.physics)
        self.physics.update_poses()
        self._model: mujoco.MjModel | None = None

    def change_to(self, model: "mujoco.MjModel | None") -> None:
        """Switch to another model, or with None back to the plan's."""
        if model is None:
            self.physics.reset()
        else:
            self.physics.adopt(model)
        self._model = model

    def show(self, snapshot: Snapshot) -> None:
        """Load a snapshot, and bring the poses up to date."""
        if snapshot.model is not self._model:
            self.change_to(snapshot.model)
        self.physics.load(snapshot.state)
        self.physics.update_poses()
        self.world.time_ns = snapshot.time_ns
        self.world.episode_start_ns = snapshot.episode_start_ns
