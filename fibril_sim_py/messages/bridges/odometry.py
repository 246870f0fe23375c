"""True and wheel odometry as `nav_msgs/Odometry`, and as the `odom` transform."""

from typing import Any, ClassVar

from ...core.builder import mount_name
from ...core.config import Name, Positive
from ...core.contracts import DeviceOutput, DeviceOutputContract
from ...core.plan import PlannedDevice
from ...core.rotations import Transform
from ...core.samples import BODY_ODOMETRY, WHEEL_ODOMETRY, OdometrySample
from ..bridge import UNKNOWN_VARIANCE, OutputBridge, OutputBridgeConfig
from ..cdr import Cdr, diagonal, packed, xyzw
from ..mounting import Mounting
from ..tf_tree import TfTree


class OdometryConfig(OutputBridgeConfig, frozen=True, kw_only=True):
    child_frame_id: Name | None = None
    variance: Positive | None = None


class OdometryMounting(Mounting):
    """Odometry is given in a frame of its own, and sends the transform from there to the robot.

    Where a robot has both kinds, its wheels have `odom`, and the truth gives way.
    """

    def defaults(self) -> dict[str, Any]:
        return {"topic": "ground_truth/odom", "frame_id": "world"} if self._gives_way() else {}

    def add_to(self, tree: TfTree, config: OdometryConfig, tf_is_on: bool) -> dict[str, Any]:
        child, place = self.named_place(tree, self._mounted(self.device), config.child_frame_id)
        parent, sends = config.frame_id or "odom", config.publish_tf
        if sends is None:
            sends = tf_is_on and not self._gives_way()
        if sends or (tf_is_on and not tree.is_taken(child, place)):
            tree.add_frame(child, place)
            tree.root_at(child, parent if sends else None)
        return {"frame_id": parent, "child_frame_id": child, "publish_tf": sends}

    def sends_with_each_sample(self, config: OdometryConfig) -> bool:
        return bool(config.publish_tf)

    def transform(self, config: Any, sample: OdometrySample) -> tuple[str, str, Transform]:
        pose = Transform(sample.position_m, sample.orientation_wxyz)
        return config.frame_id, config.child_frame_id, pose

    def _gives_way(self) -> bool:
        wheeled = [self._root(d) for d in self.plan.devices if _counts_wheels(d)]
        return not _counts_wheels(self.device) and self._root(self.device) in wheeled

    def _mounted(self, device: PlannedDevice) -> PlannedDevice:
        """Wheel odometry has no mount of its own: it speaks of its base's frame."""
        return self.plan.device(device.config.base) if _counts_wheels(device) else device

    def _root(self, device: PlannedDevice) -> int:
        model = self.plan.model
        return int(model.body_rootid[model.site(mount_name(self._mounted(device).id)).bodyid[0]])


def _counts_wheels(device: PlannedDevice) -> bool:
    return WHEEL_ODOMETRY in device.kind.outputs


class OdometryBridge(OutputBridge):
    mounting_type = OdometryMounting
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


class WheelOdometryBridge(OdometryBridge):
    contract = WHEEL_ODOMETRY
    default_variance = 1e-3
