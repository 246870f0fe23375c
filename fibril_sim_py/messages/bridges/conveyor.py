"""Converts `std_msgs/Float64` to the speed of a conveyor's belt."""

from typing import Any

from ...core.data.commands import BELT_COMMAND, BeltCommand
from ..bridge import InputBridge


class BeltCommandBridge(InputBridge):
    """Takes a belt's speed, in m/s."""

    contract = BELT_COMMAND
    default_topic = "{id}/speed"
    message_types = ("std_msgs/msg/Float64",)
    is_reliable = True

    def convert(self, message: Any) -> BeltCommand:
        return BeltCommand(message.data)
