"""Converts a force-torque sensor's samples to `geometry_msgs/WrenchStamped`."""

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import FORCE_TORQUE, WrenchSample
from ..bridge import OutputBridge
from ..cdr import Cdr, packed


class WrenchBridge(OutputBridge):
    """Publishes a force and a torque."""

    contract = FORCE_TORQUE
    message_type = "geometry_msgs/msg/WrenchStamped"
    default_topic = "wrench"

    def convert(self, sample: WrenchSample, output: DeviceOutput) -> bytes:
        cdr = Cdr().header(self.stamp_ns(output), self.frame_id)
        return cdr.doubles(packed(*sample.force_n, *sample.torque_nm)).done()
