"""A bridge whose device also takes the goals of a ROS action. It knows no node."""

from typing import Any, ClassVar

from ..core.data.commands import GOAL_STATUS, GoalStatus
from ..core.data.contracts import DeviceOutput
from .bridge import InputBridge, OutputBridge
from .cdr import status_message

_LEVELS = {"accepted": 0, "succeeded": 0, "canceled": 1, "aborted": 2, "rejected": 2}


class GoalStatusBridge(OutputBridge):
    contract = GOAL_STATUS
    message_type = "diagnostic_msgs/msg/DiagnosticArray"
    default_topic = "status"

    def convert(self, sample: GoalStatus, output: DeviceOutput) -> bytes:
        values = {"goal": str(sample.goal), "code": str(sample.code), "reason": sample.reason}
        words = output.device, sample.state, output.device
        return status_message(self.stamp_ns(output), _LEVELS[sample.state], words, values)


class ActionBridge(InputBridge):
    """The action is beside its topic. With several types, it follows its clients'."""

    answer = GoalStatusBridge
    action_name: ClassVar[str]
    action_types: tuple[str, ...]
    state_type: ClassVar[str] = ""  # Of the topic `controller_state`, if it has one.

    def goal(self, request: Any, time_ns: int) -> Any:
        """The payload, with no number yet. Raise `InputRefusedError` to reject the goal."""
        raise NotImplementedError

    def fill_result(self, result: Any, status: GoalStatus) -> None:
        raise NotImplementedError

    def fill_feedback(self, feedback: Any, output: DeviceOutput) -> None:
        """From an output that is no `GoalStatus`, and has a `goal`."""

    def fill_state(self, message: Any, output: DeviceOutput) -> None:
        """From such an output too."""
