"""Defines the bridge of a device that also takes the goals of a ROS action. It needs no node."""

from typing import Any, ClassVar

from ..core.data.commands import GOAL_STATUS, GoalStatus
from ..core.data.contracts import DeviceOutput
from .bridge import InputBridge, OutputBridge
from .cdr import status_message

_LEVELS = {"accepted": 0, "succeeded": 0, "canceled": 1, "aborted": 2, "rejected": 2}


class GoalStatusBridge(OutputBridge):
    """Publishes each change in a goal's status as a `diagnostic_msgs/DiagnosticArray`."""

    contract = GOAL_STATUS
    message_type = "diagnostic_msgs/msg/DiagnosticArray"
    default_topic = "status"

    def convert(self, sample: GoalStatus, output: DeviceOutput) -> bytes:
        values = {"goal": str(sample.goal), "code": str(sample.code), "reason": sample.reason}
        labels = output.device, sample.state, output.device
        return status_message(self.stamp_ns(output), _LEVELS[sample.state], labels, values)


class ActionBridge(InputBridge):
    """Turns the goals of an action, as well as the messages of a topic, into a device's inputs.

    The action is in the same namespace as the topic. With several `action_types`, the server uses
    the one that its clients use.
    """

    answer = GoalStatusBridge
    action_name: ClassVar[str]
    action_types: tuple[str, ...]
    state_type: ClassVar[str] = ""  # The type of the topic `controller_state`, if there is one.

    def goal(self, request: Any, time_ns: int) -> Any:
        """Convert a goal request to the device's payload, which has no goal number yet.

        Raise `InputRefusedError` to reject the goal.
        """
        raise NotImplementedError

    def fill_result(self, result: Any, status: GoalStatus) -> None:
        """Fill in the action's result message from the goal's last status."""
        raise NotImplementedError

    def fill_feedback(self, feedback: Any, output: DeviceOutput) -> None:
        """Fill in a feedback message from an output that has a `goal` and is no `GoalStatus`."""

    def fill_state(self, message: Any, output: DeviceOutput) -> None:
        """Fill in a `controller_state` message from the same kind of output as feedback."""
