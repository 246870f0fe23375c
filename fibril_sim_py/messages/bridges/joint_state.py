"""Converts joint states to `sensor_msgs/JointState`."""

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import JOINT_STATE, JointStateSample
from ..bridge import OutputBridge
from ..cdr import Cdr, packed


class JointStateBridge(OutputBridge):
    """Publishes the names, positions, velocities and efforts of joints."""

    contract = JOINT_STATE
    message_type = "sensor_msgs/msg/JointState"
    default_topic = "joint_states"
    has_no_memory = True

    def convert(self, sample: JointStateSample, output: DeviceOutput) -> bytes:
        cdr = Cdr().header(self.stamp_ns(output), self.frame_id).count(len(sample.names))
        for name in sample.names:
            cdr.string(name)
        for values in (sample.positions, sample.velocities, sample.efforts):
            cdr.count(len(values)).doubles(packed(*values))
        return cdr.done()
