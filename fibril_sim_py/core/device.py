"""The interface of a device: declare what it needs, bind to it, then actuate or measure."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .builder import ModelBuilder, mount_name
from .config import Config
from .contracts import DeviceOutputContract, ExternalInputContract
from .errors import BadInputError, unknown
from .names import Locator, Scope
from .physics import Physics
from .rays import RayFan
from .streams import stream
from .world import Controls, WorldView

if TYPE_CHECKING:
    from .plan import PlannedDevice, SimulationPlan


class DeviceContext:
    """Handed to a device as it is made, at the start of each episode."""

    def __init__(
        self,
        plan: "SimulationPlan",
        planned: "PlannedDevice",
        physics: Physics,
        world: WorldView,
        episode: int,
        peers: Mapping[str, "Device"],
        emit: Callable[[object], None],
        watch: Callable[[Callable[[WorldView], None]], None],
    ) -> None:
        self.model = physics.model
        self.names = Scope(physics.model, planned.robot)
        self.world = world
        self.timestep_ns = plan.timestep_ns
        self.declared = planned.declared  # What `declare` returned.
        self.emit = emit  # Puts out a sample now, outside any rate.
        self.watch = watch  # Has a function called at every boundary, before `measure`.
        self._seed, self._episode, self._planned = plan.seed, episode, planned
        self._physics, self._peers = physics, peers

    @property
    def frame(self) -> Locator:
        """Where the device is mounted: by its `SensorConfig`, or by `ModelBuilder.mount`."""
        return self.names.frame(mount_name(self._planned.id))

    def random(self, purpose: str) -> np.random.Generator:
        """A stream that depends on the seed, the episode, the device's id and `purpose` alone."""
        return stream(self._seed, self._episode, self._planned.id, purpose)

    def rays(self, directions: NDArray[np.float64], range_m: float) -> RayFan:
        """Rays from `frame`, along unit `directions` of shape (n, 3) in its axes."""
        return RayFan(self._physics, self.frame, directions, range_m)

    def peer(self, device_id: str, key: str | None = None) -> "Device":
        """A device that takes inputs. Those are made before all others."""
        if device_id not in self._peers:
            raise BadInputError(unknown("device with an input", device_id, self._peers), key)
        return self._peers[device_id]


class Device:
    """Base of every device. Each episode gets new ones, so none needs a reset of its own."""

    config_type: ClassVar[type[Config]] = Config
    outputs: ClassVar[tuple[DeviceOutputContract[Any], ...]] = ()
    inputs: ClassVar[tuple[ExternalInputContract[Any], ...]] = ()

    @classmethod
    def declare(cls, config: Any, builder: ModelBuilder) -> Any:
        """Add elements to the model, once, at load. The result becomes `context.declared`."""

    def __init__(self, config: Any, context: DeviceContext) -> None:
        """Resolve names to indices."""

    def check(self, payload: Any, scripted: bool) -> None:
        """Raise `InputRefusedError` for an unusable input. Any thread calls this: read no state."""

    def receive(self, payload: Any, time_ns: int, scripted: bool) -> None:
        """Take an input that is committed at `time_ns`."""

    def actuate(self, controls: Controls, time_ns: int) -> None:
        """Write the controls for the step that starts at `time_ns`."""

    def measure(self, world: WorldView) -> Any:
        """Give the sample that is due, or None to be asked for it again at the next boundary."""
        raise NotImplementedError(f"{type(self).__name__} has a rate_hz, but no measure()")
