"""IMU and AHRS samples as `sensor_msgs/Imu`, by REP 145."""

from typing import Any, ClassVar

from ...core.data.contracts import DeviceOutput, DeviceOutputContract
from ...core.data.samples import AHRS, IMU, AhrsSample, ImuSample
from ..bridge import OutputBridge, variance
from ..cdr import diagonal, packed, stamped, xyzw

_NO_ORIENTATION = packed(0, 0, 0, 1) + diagonal(-1, 0, 0)


class ImuBridge(OutputBridge):
    contract: ClassVar[DeviceOutputContract[Any]] = IMU
    message_type = "sensor_msgs/msg/Imu"
    default_topic = "imu/data_raw"
    has_no_memory = True

    def __init__(self, config: Any, device_config: Any) -> None:
        super().__init__(config, device_config)
        self._gyro = diagonal(*[variance(device_config.gyro_noise_radps)] * 3)
        self._accel = diagonal(*[variance(device_config.accel_noise_mps2)] * 3)

    def convert(self, sample: ImuSample | AhrsSample, output: DeviceOutput) -> bytes:
        fields = (
            self._orientation(sample),
            packed(*sample.angular_velocity_radps),
            self._gyro,
            packed(*sample.linear_acceleration_mps2),
            self._accel,
        )
        return stamped(self.stamp_ns(output), (self.frame_id,), b"".join(fields))

    def _orientation(self, sample: Any) -> bytes:
        return _NO_ORIENTATION


class AhrsBridge(ImuBridge):
    contract = AHRS
    default_topic = "imu/data"

    def __init__(self, config: Any, device_config: Any) -> None:
        super().__init__(config, device_config)
        self._attitude = diagonal(*[variance(device_config.orientation_noise_rad)] * 3)

    def _orientation(self, sample: AhrsSample) -> bytes:
        return packed(*xyzw(sample.orientation_wxyz)) + self._attitude
