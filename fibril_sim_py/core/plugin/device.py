"""Defines the interface of a device: declare what it needs, bind, then actuate or measure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...errors import BadInputError, unknown
from ..compiled import ServoLaw
from ..data.config import Config
from ..data.contracts import DeviceOutputContract, ExternalInputContract
from ..physics.lookup import FrameId, NameResolver
from ..physics.world_view import Controls, WorldView
from ..raycast.ray_fan import RayFan
from .model_builder import ModelBuilder, mount_name

if TYPE_CHECKING:
    import mujoco


class NotBefore(int):
    """Stands for a sample that is not ready, and asks for no `measure` before this SessionTime."""


@dataclass(kw_only=True, eq=False)
class DeviceContext:
    """Gives a device what it needs when it is made, at the start of each episode."""

    model: "mujoco.MjModel"
    names: NameResolver
    world: WorldView
    timestep_ns: int
    declared: Any  # What `declare` returned.
    emit: Callable[[object], None]  # Puts out a sample now, outside any rate.
    # Registers a function that is called at every boundary, before `measure`.
    watch: Callable[[Callable[[WorldView], None]], None]
    device_id: str
    streams: Callable[[str], np.random.Generator]
    make_rays: Callable[[FrameId, NDArray[np.float64], float], RayFan]
    peers: Mapping[str, "Device"]
    # Whether anybody takes this part of its samples. Nothing else may depend on the answer.
    has_consumer: Callable[[str], bool] = lambda part: True

    @property
    def frame(self) -> FrameId:
        """Give the frame at which a `SensorConfig` or `ModelBuilder.mount` mounted the device."""
        return self.names.frame(mount_name(self.device_id))

    def random(self, purpose: str) -> np.random.Generator:
        """Give a stream that depends only on the seed, episode, device id and `purpose`."""
        return self.streams(purpose)

    def rays(self, directions: NDArray[np.float64], range_m: float) -> RayFan:
        """Make rays from `frame`, along unit `directions` of shape (n, 3) in its axes."""
        return self.make_rays(self.frame, directions, range_m)

    def peer(self, device_id: str, key: str | None = None) -> "Device":
        """Give another device that takes inputs. Such devices are made before all others."""
        if device_id not in self.peers:
            raise BadInputError(unknown("device with an input", device_id, self.peers), key)
        return self.peers[device_id]


class Device:
    """Serves as the base class of every device.

    Each episode gets new devices, so none needs a reset of its own.
    """

    config_type: ClassVar[type[Config]] = Config
    outputs: ClassVar[tuple[DeviceOutputContract[Any], ...]] = ()
    inputs: ClassVar[tuple[ExternalInputContract[Any], ...]] = ()
    # The type of `declare`'s result. If set, a trace stores that, and a replay skips `declare`.
    declared_type: ClassVar[Any] = None
    # Goes up when the same config, declaration and inputs would give other numbers.
    behaviour_revision: ClassVar[int] = 1
    # False promises that `receive` and `actuate` read no pose, velocity, force or ray, and saves
    # a copy of the state at each step.
    looks_while_actuating: ClassVar[bool] = True
    # Keys of its config that name a text file, which `ModelBuilder.text_of` then gives.
    file_keys: ClassVar[tuple[str, ...]] = ()

    # Keys of its config that name another device, which must be of the same robot.
    peer_keys: ClassVar[tuple[str, ...]] = ()

    can_hold = True  # Whether a drive keeps its joints still after `stop`.
    driven_actuators: Sequence[int] = ()  # Listing their ids lets a drive have a `limp` fault.
    # A built-in drive may leave these servos for the step to write after `actuate`, and may ask not
    # to be actuated before a time. It must then touch nothing that another such drive reads.
    compiled_servos: tuple[ServoLaw, ...] | None = None
    idle_until_ns = 0

    @classmethod
    def declare(cls, config: Any, builder: ModelBuilder) -> Any:
        """Add elements to the model, once, at load. The result becomes `context.declared`."""

    def __init__(self, config: Any, context: DeviceContext) -> None:
        """Resolve names to indices."""

    def check(self, payload: Any, scripted: bool) -> None:
        """Raise `InputRefusedError` for an unusable input.

        Any thread may call this, so it must read no state.
        """

    def receive(self, payload: Any, time_ns: int, scripted: bool) -> None:
        """Take an input that is committed at `time_ns`."""

    def actuate(self, controls: Controls, time_ns: int) -> None:
        """Write the controls for the step that starts at `time_ns`."""

    def stop(self, time_ns: int) -> None:
        """Drop the present command and keep still, since the drive is being switched."""

    def refuse(self, payload: Any) -> None:
        """Answer an input that is ignored because the device is not active."""

    def after_a_jolt(self) -> None:
        """Forget the loads that a drive has learned, after it was limp or its robot was moved."""

    def measure(self, world: WorldView) -> Any:
        """Give the sample that is due, or None to be asked for it again at the next boundary."""
        raise NotImplementedError(f"{type(self).__name__} has a rate_hz, but no measure()")
