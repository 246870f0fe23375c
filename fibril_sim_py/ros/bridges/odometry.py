"""True and wheel odometry as `nav_msgs/Odometry`, and as the `odom` transform."""

from typing import Any, ClassVar

from ...core.config import Name, Positive
from ...core.contracts import DeviceOutput, DeviceOutputContract
from ...core.rotations import Transform
from ...core.samples import BODY_ODOMETRY, WHEEL_ODOMETRY, OdometrySample
from ..bridge import UNKNOWN_VARIANCE, OutputBridge, OutputBridgeConfig
from ..cdr import Cdr, diagonal, packed, tf_message, xyzw


class OdometryConfig(OutputBridgeConfig, frozen=True, kw_only=True):
    child_frame_id: Name | None = None
    variance: Positive | None = None


class OdometryBridge(OutputBridge):
    config_type = OdometryConfig
    contract: ClassVar[DeviceOutputContract[Any]] = BODY_ODOMETRY
    message_type = "nav_msgs/msg/Odometry"
    default_topic = "odom"
    default_variance = UNKNOWN_VARIANCE

    def __init__(self, config: OdometryConfig, device_config: Any) -> None:
        super().__init__(config, device_config)
        self.child_frame_id = config.child_frame_id or ""
        self._covariance = diagonal(*[config.variance or self.default_variance] * 6)

    def convert(self, sample: OdometrySample, output: DeviceOutput) -> bytes:
        pose = packed(*sample.position_m, *xyzw(sample.orientation_wxyz))
        twist = packed(*sample.linear_velocity_mps, *sample.angular_velocity_radps)
        cdr = Cdr().header(self.stamp_ns(output), self.frame_id).string(self.child_frame_id)
        return cdr.doubles(pose + self._covariance + twist + self._covariance).done()

    def transform(self, sample: OdometrySample, output: DeviceOutput) -> bytes:
        pose = Transform(sample.position_m, sample.orientation_wxyz)
        return tf_message(self.stamp_ns(output), [(self.frame_id, self.child_frame_id, pose)])


class WheelOdometryBridge(OdometryBridge):
    contract = WHEEL_ODOMETRY
    default_variance = 1e-3
