"""Converts a satellite fix to `sensor_msgs/NavSatFix`."""

import math

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import GNSS, GnssSample
from ..bridge import OutputBridge, variance
from ..cdr import Cdr, diagonal, packed

_HAS_A_FIX = 0
_GPS = 1
_DIAGONAL_IS_KNOWN = 2


class GnssBridge(OutputBridge):
    """Publishes each fix, with a covariance from the receiver's noise and drift."""

    contract = GNSS
    message_type = "sensor_msgs/msg/NavSatFix"
    default_topic = "gps/fix"

    def convert(self, sample: GnssSample, output: DeviceOutput) -> bytes:
        config = self.device_config
        cdr = Cdr().header(self.stamp_ns(output), self.frame_id)
        horizontal = variance(math.hypot(config.horizontal_noise_m, config.horizontal_drift_m))
        vertical = variance(math.hypot(config.vertical_noise_m, config.vertical_drift_m))
        position = packed(sample.latitude_deg, sample.longitude_deg, sample.altitude_m)
        cdr.octet(_HAS_A_FIX).short(_GPS).doubles(
            position + diagonal(horizontal, horizontal, vertical)
        )
        return cdr.octet(_DIAGONAL_IS_KNOWN).done()
