"""Converts a range finder's samples to `sensor_msgs/Range`."""

import struct

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import RANGE, RangeSample
from ..bridge import OutputBridge, variance
from ..cdr import Cdr


class RangeBridge(OutputBridge):
    """Publishes each range, with the sensor's field of view, limits and variance."""

    contract = RANGE
    message_type = "sensor_msgs/msg/Range"
    default_topic = "range"

    def convert(self, sample: RangeSample, output: DeviceOutput) -> bytes:
        config = self.device_config
        cdr = Cdr().header(self.stamp_ns(output), self.frame_id)
        limits = config.fov_rad, config.range_min_m, config.range_max_m
        numbers = struct.pack("<5f", *limits, sample.range_m, variance(config.range_noise_m))
        return cdr.octet(config.radiation == "infrared").words(numbers).done()
