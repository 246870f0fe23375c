"""Defines the interface of a bridge, which converts between a device and a topic with no node."""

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
    """Give the variance for a standard deviation, or `UNKNOWN_VARIANCE` in place of zero."""
    return deviation**2 or UNKNOWN_VARIANCE


class Qos(Config, frozen=True, kw_only=True):
    """Sets the quality of service of a bridge's topic. A key that is left out keeps its default."""

    reliability: Literal["reliable", "best_effort"] | None = None
    durability: Literal["volatile", "transient_local"] = "volatile"
    depth: Annotated[int, Meta(ge=1, le=100_000)] | None = None


class BridgeConfig(Config, frozen=True, kw_only=True):
    """Names the `device` that a bridge serves, and optionally its `topic` and `qos`."""

    device: Name
    topic: Name | None = None
    qos: Qos = Qos()


class OutputBridgeConfig(BridgeConfig, frozen=True, kw_only=True):
    """Configures a bridge that publishes a device's outputs.

    `frame_id` is the frame in the header. `stamp` chooses between a sample's nominal time and the
    time of its acquisition, and `header_stamp_quantization_s` rounds the stamp down to a multiple
    of itself. `publish_tf` says whether this bridge sends its transform or its mounting.
    """

    frame_id: Name | None = None
    stamp: Literal["nominal", "acquisition"] = "nominal"
    header_stamp_quantization_s: Annotated[float, Meta(ge=1e-9, le=1e6)] | None = None
    publish_tf: bool | None = None


class Bridge:
    """Holds the configuration of a bridge and of its device. All bridges derive from it."""

    config_type: ClassVar[type[BridgeConfig]] = BridgeConfig
    contract: ClassVar[Contract[Any]]
    default_topic: ClassVar[str]  # `{id}`, or an empty string, stands for the device's id.

    def __init__(self, config: Any, device_config: Any) -> None:
        self.config = config
        self.device_config = device_config


class OutputBridge(Bridge):
    """Turns a device's outputs into messages.

    A device's default output bridge is the one that has the same type name as the device.
    """

    config_type = OutputBridgeConfig
    contract: ClassVar[DeviceOutputContract[Any]]
    message_type: ClassVar[str]
    mounting_type: ClassVar[type[Mounting]] = Mounting
    # Set this if `convert` keeps no state. No message is then made until the topic has a consumer.
    has_no_memory: ClassVar[bool] = False

    def __init__(self, config: Any, device_config: Any) -> None:
        """Set up the bridge from a `config` whose `topic` and `frame_id` are filled in."""
        super().__init__(config, device_config)
        self.frame_id: str = config.frame_id or ""
        self._stamp_grid_ns = to_ns(config.header_stamp_quantization_s or 1e-9)
        self._uses_nominal_time = config.stamp == "nominal"

    def stamp_ns(self, output: DeviceOutput) -> int:
        """Give the time for the header of an output's message."""
        time_ns = output.nominal_time_ns if self._uses_nominal_time else output.acquisition_time_ns
        return time_ns - time_ns % self._stamp_grid_ns

    def convert(self, sample: Any, output: DeviceOutput) -> Any:
        """Convert a sample to a message of `message_type`, or to its CDR bytes."""
        raise NotImplementedError

    def streams(self) -> "list[Stream]":
        """List the topics that the bridge publishes.

        A relative topic is put under the bridge's own topic. An empty one is the bridge's own.
        """
        return [Stream("", self.message_type, self.convert)]


class Stream(NamedTuple):
    """Describes one topic of an output bridge. `convert` may give None, to send no message.

    `needs` names the part of the device's samples that is made only while this topic has a
    consumer. With `is_greeting`, the topic is in the robot's namespace, and its message is sent
    only once in each episode and once for each new subscriber.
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
    # This is the default reliability. Set it for a command that is sent only once.
    is_reliable: ClassVar[bool] = False
    # This bridge publishes the device's replies, under the command's topic.
    answer: ClassVar[type[OutputBridge] | None] = None

    def convert(self, message: Any) -> Any:
        """Convert a message to the device's payload, or raise `InputRefusedError` if it is bad."""
        raise NotImplementedError
