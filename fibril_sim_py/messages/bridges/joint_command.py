"""`sensor_msgs/JointState` as a `JointCommand`, and the drive's answers as diagnostics."""

from typing import Any

from ...core.contracts import DeviceOutput
from ...core.errors import InputRefusedError
from ...core.samples import JOINT_COMMAND, JOINT_DRIVE_STATUS, JointCommand, JointDriveStatus
from ..bridge import InputBridge, OutputBridge
from ..cdr import Cdr

_LEVELS = {"accepted": 0, "arrived": 0, "clamped": 1, "stalled": 1, "rejected": 2}


class JointStatusBridge(OutputBridge):
    contract = JOINT_DRIVE_STATUS
    message_type = "diagnostic_msgs/msg/DiagnosticArray"
    default_topic = "status"

    def convert(self, sample: JointDriveStatus, output: DeviceOutput) -> bytes:
        cdr = Cdr().header(self.stamp_ns(output), "").count(1).octet(_LEVELS[sample.state])
        cdr.string(sample.joint).string(sample.state).string(output.device).count(3)
        cdr.string("requested").string(repr(sample.requested))
        cdr.string("target").string(repr(sample.target))
        return cdr.string("reason").string(sample.reason).done()


class JointCommandBridge(InputBridge):
    contract = JOINT_COMMAND
    message_types = ("sensor_msgs/msg/JointState",)
    default_topic = "joint_commands"
    answer = JointStatusBridge

    def convert(self, message: Any) -> JointCommand:
        mode, names = self.device_config.mode, list(message.name)
        values, named = getattr(message, mode), len(names)
        if len(values) < named:  # ros2_control names every joint, and has values for some.
            names = [name for name in names if name in self.device_config.joints]
        if len(values) != len(names) or (named and not names):
            raise InputRefusedError(
                f"a {mode} drive needs one {mode} for each name, or for each joint that it drives, "
                f"but there are {len(values)} for {named}"
            )
        if len(targets := dict(zip(names, values, strict=True))) != len(names):
            raise InputRefusedError("a joint is named twice")
        return JointCommand(targets)
