"""A satellite fix as `sensor_msgs/NavSatFix`."""

import math

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import GNSS, GnssSample
from ..bridge import OutputBridge, variance
from ..cdr import Cdr, diagonal, packed

_HAS_A_FIX, _GPS, _DIAGONAL_IS_KNOWN = 0, 1, 2


class GnssBridge(OutputBridge):
    contract = GNSS
    message_type = "sensor_msgs/msg/NavSatFix"
    default_topic = "gps/fix"

    def convert(self, sample: GnssSample, output: DeviceOutput) -> bytes:
        config, cdr = self.device_config, Cdr().header(self.stamp_ns(output), self.frame_id)
        level = variance(math.hypot(config.horizontal_noise_m, config.horizontal_drift_m))
        upright = variance(math.hypot(config.vertical_noise_m, config.vertical_drift_m))
        place = packed(sample.latitude_deg, sample.longitude_deg, sample.altitude_m)
        cdr.octet(_HAS_A_FIX).short(_GPS).doubles(place + diagonal(level, level, upright))
        return cdr.octet(_DIAGONAL_IS_KNOWN).done()
