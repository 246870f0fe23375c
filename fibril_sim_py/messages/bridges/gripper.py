"""Converts `std_msgs/Float64` and both gripper actions of `control_msgs` to gripper commands."""

from typing import Any, Literal

from ...core.data.commands import GRIPPER_COMMAND, GoalStatus, GripperCommand
from ...errors import InputRefusedError
from ..action_bridge import ActionBridge
from ..bridge import BridgeConfig

_ACTIONS = ("GripperCommand", "ParallelGripperCommand")


class GripperBridgeConfig(BridgeConfig, frozen=True, kw_only=True):
    """Chooses the type of a gripper's action. With `action: auto`, it follows its clients' type."""

    action: Literal["auto", "GripperCommand", "ParallelGripperCommand"] = "auto"


class GripperBridge(ActionBridge):
    """Takes a gripper's target position from a topic, or from the goal of an action."""

    config_type = GripperBridgeConfig
    contract = GRIPPER_COMMAND
    default_topic = "{id}/command"
    message_types = ("std_msgs/msg/Float64",)
    is_reliable = True
    action_name = "gripper_cmd"

    def __init__(self, config: GripperBridgeConfig, device_config: Any) -> None:
        super().__init__(config, device_config)
        names = _ACTIONS if config.action == "auto" else (config.action,)
        self.action_types = tuple(f"control_msgs/action/{name}" for name in names)

    def convert(self, message: Any) -> GripperCommand:
        return GripperCommand(message.data)

    def goal(self, request: Any, time_ns: int) -> GripperCommand:
        command = request.command
        if hasattr(command, "max_effort"):  # Only the action GripperCommand has it.
            return GripperCommand(command.position, command.max_effort)
        if len(command.position) != 1:
            raise InputRefusedError(f"it has {len(command.position)} positions, for one joint")
        effort = next(iter(command.effort), 0.0)
        speed = next(iter(command.velocity), 0.0)
        return GripperCommand(command.position[0], effort, speed)

    def fill_result(self, result: Any, status: GoalStatus) -> None:
        result.stalled = status.stalled
        result.reached_goal = status.reached_goal
        if state := getattr(result, "state", None):  # Only ParallelGripperCommand has it.
            state.name = [self.device_config.joint]
            state.position = [status.position]
            state.effort = [status.effort]
        else:
            result.position = status.position
            result.effort = status.effort
