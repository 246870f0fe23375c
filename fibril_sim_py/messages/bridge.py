"""The interface of a bridge: a converter between a device and a topic, which knows no node."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from msgspec import Meta

from ..core.data.config import Config, Name
from ..core.data.contracts import (
    Contract,
    DeviceOutput,
    DeviceOutputContract,
    ExternalInputContract,
)
from ..core.data.time import to_ns
from .mounting import Mounting

UNKNOWN_VARIANCE = 1e-6  # Filters read zero as total trust, so a noiseless sensor reports this.


def variance(deviation: float) -> float:
    return deviation**2 or UNKNOWN_VARIANCE


class Qos(Config, frozen=True, kw_only=True):
    reliability: Literal["reliable", "best_effort"] | None = None
    durability: Literal["volatile", "transient_local"] = "volatile"
    depth: Annotated[int, Meta(ge=1, le=100_000)] | None = None


class BridgeConfig(Config, frozen=True, kw_only=True):
    device: Name
    topic: Name | None = None
    qos: Qos = Qos()


class OutputBridgeConfig(BridgeConfig, frozen=True, kw_only=True):
    frame_id: Name | None = None
    stamp: Literal["nominal", "acquisition"] = "nominal"
    header_stamp_quantization_s: Annotated[float, Meta(ge=1e-9, le=1e6)] | None = None
    publish_tf: bool | None = None


class Bridge:
    config_type: ClassVar[type[BridgeConfig]] = BridgeConfig
    contract: ClassVar[Contract[Any]]
    default_topic: ClassVar[str]  # `{id}`, or nothing at all, is the id of its device.

    def __init__(self, config: Any, device_config: Any) -> None:
        self.config, self.device_config = config, device_config


class OutputBridge(Bridge):
    """Turns a device's outputs into messages. Its type name is that of its device."""

    config_type = OutputBridgeConfig
    contract: ClassVar[DeviceOutputContract[Any]]
    message_type: ClassVar[str]
    mounting_type: ClassVar[type[Mounting]] = Mounting
    has_no_memory: ClassVar[bool] = False  # Then no message is made until somebody takes one.

    def __init__(self, config: Any, device_config: Any) -> None:
        """`config` comes with its `topic` and `frame_id` filled in."""
        super().__init__(config, device_config)
        self.frame_id: str = config.frame_id or ""
        self._grid_ns = to_ns(config.header_stamp_quantization_s or 1e-9)
        self._is_nominal = config.stamp == "nominal"

    def stamp_ns(self, output: DeviceOutput) -> int:
        time_ns = output.nominal_time_ns if self._is_nominal else output.acquisition_time_ns
        return time_ns - time_ns % self._grid_ns

    def convert(self, sample: Any, output: DeviceOutput) -> Any:
        """A message of `message_type`, or its CDR bytes."""
        raise NotImplementedError

    def streams(self) -> "list[Stream]":
        """A topic that is not absolute is put under the bridge's own; an empty one is that."""
        return [Stream("", self.message_type, self.convert)]


class Stream(NamedTuple):
    """One topic of a bridge that has several. `convert` may give None, for no message.

    `needs` is the part of the device's samples that is made only while somebody takes this topic.
    A greeting is in the robot's namespace. It is sent once in each episode, and to each newcomer.
    """

    topic: str
    message_type: str
    convert: Callable[[Any, DeviceOutput], Any]
    needs: str = ""
    is_latched: bool = False
    is_greeting: bool = False


class InputBridge(Bridge):
    """Turns messages into a device's inputs."""

    contract: ClassVar[ExternalInputContract[Any]]
    message_types: tuple[str, ...]  # With several, the subscription follows the publisher's.
    is_reliable: ClassVar[bool] = False  # By default. For a command that is sent only once.
    answer: ClassVar[type[OutputBridge] | None] = None  # Published under the command's topic.

    def convert(self, message: Any) -> Any:
        """The payload. Raise `InputRefusedError` for a message that makes none."""
        raise NotImplementedError
