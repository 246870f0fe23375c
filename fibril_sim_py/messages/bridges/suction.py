"""Converts a suction cup's switch and its holding state from and to `std_msgs/Bool`."""

from typing import Any

from ...core.data.commands import SUCTION_COMMAND, SuctionCommand
from ..bridge import InputBridge
from .contact import ContactBridge


class HoldingBridge(ContactBridge):
    """Publishes whether a suction cup holds something."""

    default_topic = "{id}/holding"


class SuctionCommandBridge(InputBridge):
    """Takes the command that switches a suction cup on or off."""

    contract = SUCTION_COMMAND
    default_topic = "{id}/command"
    message_types = ("std_msgs/msg/Bool",)
    is_reliable = True

    def convert(self, message: Any) -> SuctionCommand:
        return SuctionCommand(bool(message.data))
