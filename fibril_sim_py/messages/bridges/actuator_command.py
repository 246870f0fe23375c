"""`std_msgs/Float64MultiArray` as the controls of an `actuator_drive`, in its order."""

from typing import Any

from ...core.data.commands import ACTUATOR_COMMAND, ActuatorCommand
from ...errors import InputRefusedError, counted
from ..bridge import InputBridge


class ActuatorCommandBridge(InputBridge):
    contract = ACTUATOR_COMMAND
    default_topic = "{id}/commands"
    message_types = ("std_msgs/msg/Float64MultiArray",)

    def convert(self, message: Any) -> ActuatorCommand:
        if len(values := message.data) != len(names := self.device_config.actuators):
            raise InputRefusedError(
                f"it has {counted(len(values), 'value')} for {counted(len(names), 'actuator')}"
            )
        return ActuatorCommand(dict(zip(names, values, strict=True)))
