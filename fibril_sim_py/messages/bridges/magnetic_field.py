"""Converts a magnetometer's samples to `sensor_msgs/MagneticField`."""

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import MAGNETOMETER, MagnetometerSample
from ..bridge import OutputBridge
from ..cdr import Cdr, diagonal, packed

_MIN_NOISE_T = 1e-8  # Filters read a variance of zero as total trust.


class MagnetometerBridge(OutputBridge):
    """Publishes the magnetic field, with a covariance from the sensor's noise."""

    contract = MAGNETOMETER
    message_type = "sensor_msgs/msg/MagneticField"
    default_topic = "imu/mag"

    def convert(self, sample: MagnetometerSample, output: DeviceOutput) -> bytes:
        cdr = Cdr().header(self.stamp_ns(output), self.frame_id)
        noise_t = self.device_config.noise_t
        covariance = diagonal(*[(noise_t or _MIN_NOISE_T) ** 2] * 3)
        return cdr.doubles(packed(*sample.field_t) + covariance).done()
