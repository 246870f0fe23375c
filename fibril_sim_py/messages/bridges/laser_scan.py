"""Converts a planar lidar's scans to `sensor_msgs/LaserScan`."""

import struct

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import PLANAR_LIDAR, PlanarLidarSample
from ..bridge import OutputBridge
from ..cdr import Cdr


class LaserScanBridge(OutputBridge):
    """Publishes the ranges of each scan, with no intensities."""

    contract = PLANAR_LIDAR
    message_type = "sensor_msgs/msg/LaserScan"
    default_topic = "scan"
    has_no_memory = True

    def convert(self, sample: PlanarLidarSample, output: DeviceOutput) -> bytes:
        geometry = struct.pack(
            "<7f",
            sample.angle_min_rad,
            sample.angle_max_rad,
            sample.angle_increment_rad,
            sample.time_increment_s,
            sample.scan_time_s,
            sample.range_min_m,
            sample.range_max_m,
        )
        cdr = Cdr().header(self.stamp_ns(output), self.frame_id).words(geometry)
        return cdr.count(len(sample.ranges_f32) // 4).words(sample.ranges_f32).count(0).done()
