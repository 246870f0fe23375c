"""Converts a coupling's commands and its state."""

from typing import Any

from ...core.data.commands import COUPLING_COMMAND, CouplingCommand
from ...core.data.contracts import DeviceOutput
from ...core.data.samples import CONTACT, ContactSample
from ..bridge import BridgeConfig, InputBridge, OutputBridge
from ..cdr import Cdr


class CouplingStateBridge(OutputBridge):
    """Publishes `attached` or `detached` at each change."""

    contract = CONTACT
    message_type = "std_msgs/msg/String"
    default_topic = "{id}/state"

    def convert(self, sample: ContactSample, output: DeviceOutput) -> bytes:
        return Cdr().string("attached" if sample.touching else "detached").done()


class CouplingCommandConfig(BridgeConfig, frozen=True, kw_only=True):
    """With `attached`, the topic takes `std_msgs/Empty`, and each message means that value."""

    attached: bool | None = None


class CouplingCommandBridge(InputBridge):
    """Takes the command that closes or opens a coupling."""

    config_type = CouplingCommandConfig
    contract = COUPLING_COMMAND
    default_topic = "{id}/command"
    is_reliable = True

    def __init__(self, config: CouplingCommandConfig, device_config: Any) -> None:
        super().__init__(config, device_config)
        self.message_types = (f"std_msgs/msg/{'Bool' if config.attached is None else 'Empty'}",)

    def convert(self, message: Any) -> CouplingCommand:
        attached = self.config.attached
        return CouplingCommand(bool(message.data) if attached is None else attached)
