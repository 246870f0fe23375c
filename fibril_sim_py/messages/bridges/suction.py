"""A suction cup's switch, and whether it holds something, each as `std_msgs/Bool`."""

from typing import Any

from ...core.data.commands import SUCTION_COMMAND, SuctionCommand
from ..bridge import InputBridge
from .contact import ContactBridge


class HoldingBridge(ContactBridge):
    default_topic = "{id}/holding"


class SuctionCommandBridge(InputBridge):
    contract = SUCTION_COMMAND
    default_topic = "{id}/command"
    message_types = ("std_msgs/msg/Bool",)
    is_reliable = True

    def convert(self, message: Any) -> SuctionCommand:
        return SuctionCommand(bool(message.data))
