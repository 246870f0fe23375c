"""Converts IMU and AHRS samples to `sensor_msgs/Imu`, as REP 145 specifies."""

from typing import Any, ClassVar

from ...core.data.contracts import DeviceOutput, DeviceOutputContract
from ...core.data.samples import AHRS, IMU, AhrsSample, ImuSample
from ..bridge import OutputBridge, variance
from ..cdr import diagonal, packed, stamped, xyzw

_NO_ORIENTATION = packed(0, 0, 0, 1) + diagonal(-1, 0, 0)


class ImuBridge(OutputBridge):
    """Publishes angular velocity and linear acceleration, and marks the orientation as absent."""

    contract: ClassVar[DeviceOutputContract[Any]] = IMU
    message_type = "sensor_msgs/msg/Imu"
    default_topic = "imu/data_raw"
    has_no_memory = True

    def __init__(self, config: Any, device_config: Any) -> None:
        super().__init__(config, device_config)
        self._gyro_covariance = diagonal(*[variance(device_config.gyro_noise_radps)] * 3)
        self._accel_covariance = diagonal(*[variance(device_config.accel_noise_mps2)] * 3)

    def convert(self, sample: ImuSample | AhrsSample, output: DeviceOutput) -> bytes:
        fields = (
            self._orientation(sample),
            packed(*sample.angular_velocity_radps),
            self._gyro_covariance,
            packed(*sample.linear_acceleration_mps2),
            self._accel_covariance,
        )
        return stamped(self.stamp_ns(output), (self.frame_id,), b"".join(fields))

    def _orientation(self, sample: Any) -> bytes:
        """Pack the orientation and its covariance."""
        return _NO_ORIENTATION


class AhrsBridge(ImuBridge):
    """Publishes the orientation as well as the angular velocity and linear acceleration."""

    contract = AHRS
    default_topic = "imu/data"

    def __init__(self, config: Any, device_config: Any) -> None:
        super().__init__(config, device_config)
        self._orientation_covariance = diagonal(
            *[variance(device_config.orientation_noise_rad)] * 3
        )

    def _orientation(self, sample: AhrsSample) -> bytes:
        return packed(*xyzw(sample.orientation_wxyz)) + self._orientation_covariance
