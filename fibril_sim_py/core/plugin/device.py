"""The interface of a device: declare what it needs, bind to it, then actuate or measure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ...errors import BadInputError, unknown
from ..data.config import Config
from ..data.contracts import DeviceOutputContract, ExternalInputContract
from ..physics.lookup import FrameId, NameResolver
from ..physics.world_view import Controls, WorldView
from ..raycast.ray_fan import RayFan
from .model_builder import ModelBuilder, mount_name


class Batch:
    """Does at once what each of many devices would do at every step, and changes no result."""

    def close_ranks(self) -> None:
        """All its devices have been made."""

    def actuate(self, controls: Controls, time_ns: int) -> None:
        """After every device has."""

    def observe(self, world: WorldView) -> None:
        """At every boundary, before any device measures."""


B = TypeVar("B", bound=Batch)


@dataclass(kw_only=True, eq=False)
class DeviceContext:
    """Handed to a device as it is made, at the start of each episode."""

    model: Any
    names: NameResolver
    world: WorldView
    timestep_ns: int
    declared: Any  # What `declare` returned.
    emit: Callable[[object], None]  # Puts out a sample now, outside any rate.
    watch: Callable[[Callable[[WorldView], None]], None]  # At every boundary, before `measure`.
    device_id: str
    streams: Callable[[str], np.random.Generator]
    make_rays: Callable[[FrameId, NDArray[np.float64], float], RayFan]
    peers: Mapping[str, "Device"]
    # Whether anybody takes this part of its samples. Nothing else may depend on the answer.
    has_consumer: Callable[[str], bool] = lambda part: True
    batches: dict[type[Batch], Batch] | None = None  # None where it must work alone.

    def batch(self, kind: type[B]) -> B | None:
        """The episode's one of its kind, if there are enough such devices for that to pay."""
        if self.batches is None:
            return None
        return cast(B, self.batches.get(kind) or self.batches.setdefault(kind, kind()))

    @property
    def frame(self) -> FrameId:
        """Where the device is mounted: by its `SensorConfig`, or by `ModelBuilder.mount`."""
        return self.names.frame(mount_name(self.device_id))

    def random(self, purpose: str) -> np.random.Generator:
        """A stream that depends on the seed, the episode, the device's id and `purpose` alone."""
        return self.streams(purpose)

    def rays(self, directions: NDArray[np.float64], range_m: float) -> RayFan:
        """Rays from `frame`, along unit `directions` of shape (n, 3) in its axes."""
        return self.make_rays(self.frame, directions, range_m)

    def peer(self, device_id: str, key: str | None = None) -> "Device":
        """A device that takes inputs. Those are made before all others."""
        if device_id not in self.peers:
            raise BadInputError(unknown("device with an input", device_id, self.peers), key)
        return self.peers[device_id]


class Device:
    """Base of every device. Each episode gets new ones, so none needs a reset of its own."""

    config_type: ClassVar[type[Config]] = Config
    outputs: ClassVar[tuple[DeviceOutputContract[Any], ...]] = ()
    inputs: ClassVar[tuple[ExternalInputContract[Any], ...]] = ()
    # The type of what `declare` gives. With it a trace keeps that, and a replay declares nothing.
    declared_type: ClassVar[Any] = None
    # Goes up when the same config, declaration and inputs would give other numbers.
    behaviour_revision: ClassVar[int] = 1
    # False promises that `receive` and `actuate` read no pose, velocity, force or ray, and saves
    # a copy of the state at each step.
    looks_while_actuating: ClassVar[bool] = True
    # Keys of its config that name a text file, which `ModelBuilder.text_of` then gives.
    file_keys: ClassVar[tuple[str, ...]] = ()

    driven_actuators: Sequence[int] = ()  # Their ids. With them, a drive can go limp.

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

    def after_a_jolt(self) -> None:
        """A drive has been limp, or its robot was put somewhere. It should forget its loads."""

    def measure(self, world: WorldView) -> Any:
        """Give the sample that is due, or None to be asked for it again at the next boundary."""
        raise NotImplementedError(f"{type(self).__name__} has a rate_hz, but no measure()")
