"""`sensor_msgs/JointState` or numbers as a `JointCommand`, and the answers as diagnostics."""

from typing import Any, Literal

from ...core.contracts import DeviceOutput
from ...core.errors import InputRefusedError
from ...core.samples import JOINT_COMMAND, JOINT_DRIVE_STATUS, JointCommand, JointDriveStatus
from ..bridge import BridgeConfig, InputBridge, OutputBridge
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


class JointCommandConfig(BridgeConfig, frozen=True, kw_only=True):
    """A `Float64` goes to every joint. An array has a value for each, in the drive's order."""

    message: Literal["JointState", "Float64", "Float64MultiArray"] = "JointState"


class JointCommandBridge(InputBridge):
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
            return self._by_name(message)
        joints = self.device_config.joints
        values = [message.data] * len(joints) if self.config.message == "Float64" else message.data
        if len(values) != len(joints):
            raise InputRefusedError(f"there are {len(values)} values for {len(joints)} joints")
        return JointCommand(dict(zip(joints, values, strict=True)))

    def _by_name(self, message: Any) -> JointCommand:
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
