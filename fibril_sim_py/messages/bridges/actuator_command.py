"""Converts `std_msgs/Float64MultiArray` to the controls of an `actuator_drive`."""

from typing import Any

from ...core.data.commands import ACTUATOR_COMMAND, ActuatorCommand
from ...errors import InputRefusedError, counted
from ..bridge import InputBridge


class ActuatorCommandBridge(InputBridge):
    """Takes an array with one value for each of the drive's actuators, in the drive's order."""

    contract = ACTUATOR_COMMAND
    default_topic = "{id}/commands"
    message_types = ("std_msgs/msg/Float64MultiArray",)

    def convert(self, message: Any) -> ActuatorCommand:
        values = message.data
        names = self.device_config.actuators
        if len(values) != len(names):
            raise InputRefusedError(
                f"it has {counted(len(values), 'value')} for {counted(len(names), 'actuator')}"
            )
        return ActuatorCommand(dict(zip(names, values, strict=True)))
