"""Converts `sensor_msgs/JointState` or numbers to joint commands, and publishes their status."""

import math
from typing import Any, Literal

from msgspec import structs

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import JOINT_COMMAND, JOINT_DRIVE_STATUS, JointCommand, JointDriveStatus
from ...errors import InputRefusedError, counted
from ..bridge import BridgeConfig, InputBridge, OutputBridge
from ..cdr import status_message

_LEVELS = {"accepted": 0, "arrived": 0, "clamped": 1, "stalled": 1, "rejected": 2}


class JointStatusBridge(OutputBridge):
    """Publishes what a joint drive did with a target, as a `diagnostic_msgs/DiagnosticArray`."""

    contract = JOINT_DRIVE_STATUS
    message_type = "diagnostic_msgs/msg/DiagnosticArray"
    default_topic = "status"

    def convert(self, sample: JointDriveStatus, output: DeviceOutput) -> bytes:
        values = {"requested": repr(sample.requested), "target": repr(sample.target)}
        labels = (sample.joint, sample.state, output.device)
        level = _LEVELS[sample.state]
        return status_message(
            self.stamp_ns(output), level, labels, values | {"reason": sample.reason}
        )


class JointCommandConfig(BridgeConfig, frozen=True, kw_only=True):
    """Chooses the type of `message` that commands a joint drive.

    A `Float64` goes to every joint. An array has a value for each joint, in the drive's order. In
    impedance mode an array has five values for each: position, velocity, kp, kd and effort. With
    `skip_nan`, a NaN counts as a value that is not given.
    """

    message: Literal["JointState", "Float64", "Float64MultiArray"] = "JointState"
    skip_nan: bool = False


class JointCommandBridge(InputBridge):
    """Takes the targets of a joint drive, either by joint name or in the drive's order."""

    config_type = JointCommandConfig
    contract = JOINT_COMMAND
    default_topic = "joint_commands"
    answer = JointStatusBridge

    def __init__(self, config: JointCommandConfig, device_config: Any) -> None:
        super().__init__(config, device_config)
        package = "sensor_msgs" if config.message == "JointState" else "std_msgs"
        self.message_types = (f"{package}/msg/{config.message}",)

    def convert(self, message: Any) -> JointCommand:
        if self.config.message == "JointState":
            command = self._by_name(message)
        else:
            command = self._in_order(message)
        if not self.config.skip_nan:
            return command
        joints = [name for name, value in command.targets.items() if not math.isnan(value)]
        rows_without_nan = (
            {name: row[name] for name in joints if not math.isnan(row.get(name, math.nan))}
            for row in structs.astuple(command)
        )
        return JointCommand(*rows_without_nan)

    def _in_order(self, message: Any) -> JointCommand:
        """Convert a `Float64` or a `Float64MultiArray`."""
        joints = self.device_config.joints
        values = [message.data] * len(joints) if self.config.message == "Float64" else message.data
        if self.device_config.mode == "impedance" and len(values) == 5 * len(joints):
            # Each joint has position, velocity, kp, kd and effort; a command has the effort third.
            rows = (dict(zip(joints, values[first::5], strict=True)) for first in (0, 1, 4, 2, 3))
            return JointCommand(*rows)
        if len(values) != len(joints):
            raise InputRefusedError(
                f"it has {counted(len(values), 'value')} for {counted(len(joints), 'joint')}"
            )
        return JointCommand(dict(zip(joints, values, strict=True)))

    def _by_name(self, message: Any) -> JointCommand:
        """Convert a `JointState`."""
        mode = self.device_config.mode
        names = list(message.name)
        is_impedance = mode == "impedance"
        field = "position" if is_impedance else mode
        values = getattr(message, field)
        name_count = len(names)
        if len(values) < name_count:  # ros2_control names every joint, and has values for some.
            names = [name for name in names if name in self.device_config.joints]
        if len(values) != len(names) or (name_count and not names):
            raise InputRefusedError(
                f"in {mode} mode it needs one {field} for each name, or for each joint that it "
                f"drives, but there are {len(values)} for {name_count}"
            )
        targets = dict(zip(names, values, strict=True))
        if len(targets) != len(names):
            raise InputRefusedError("a joint is named twice")
        rows = (message.velocity, message.effort) if is_impedance else ()
        if any(len(row) not in (0, len(names)) for row in rows):
            raise InputRefusedError("its velocities or efforts are not as many as its positions")
        return JointCommand(targets, *(dict(zip(names, row, strict=False)) for row in rows))
