"""Converts true and wheel odometry to `nav_msgs/Odometry`, and to the `odom` transform."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from msgspec import Meta

from ...core.data.config import Name, NonNegative, Positive
from ...core.data.contracts import DeviceOutput, DeviceOutputContract
from ...core.data.samples import BODY_ODOMETRY, WHEEL_ODOMETRY, OdometrySample
from ...core.math.rotations import Transform
from ...core.plan import PlannedDevice
from ...core.plugin.model_builder import mount_name
from ...errors import BadInputError
from ..bridge import UNKNOWN_VARIANCE, OutputBridge, OutputBridgeConfig, Stream
from ..cdr import diagonal, packed, stamped, xyzw
from ..mounting import Mounting, TfSource
from ..tf_tree import TfTree, place_of_site

_MAX_WAITING = 1000  # One device's samples wait while the other's are delayed or lost.
_Variance = Positive | Annotated[tuple[NonNegative, ...], Meta(min_length=6, max_length=6)]
_INITIAL_COVARIANCE = diagonal(*[0.05**2] * 6)


class OdometryConfig(OutputBridgeConfig, frozen=True, kw_only=True):
    """Configures a bridge that publishes odometry.

    `child_frame_id` names the robot's frame. `variance` is the value of every diagonal entry of the
    covariances, or a list of the six. `twist_variance` replaces it for the twist. `tf_topic` is for
    a transform that is not to be on `tf`. With `initial_pose_topic`, the pose is also sent there
    shortly after the start, each reset and each new subscriber.
    """

    child_frame_id: Name | None = None
    variance: _Variance | None = None
    twist_variance: _Variance | None = None
    tf_topic: Name | None = None
    initial_pose_topic: Name | None = None


class WheelOdometryConfig(OdometryConfig, frozen=True, kw_only=True):
    """Configures a bridge that publishes wheel odometry.

    If `truth` names a `body_odometry` device, the bridge also sends the transform that a perfect
    localizer would, from `map_frame_id` to the odometry's frame.
    """

    truth: Name | None = None
    map_frame_id: Name = "map"


class _Localizer:
    """Computes the transform from the map to `odom`, from true and wheel odometry of one time."""

    def __init__(self, config: WheelOdometryConfig, base_in_truth: Transform) -> None:
        self._config = config
        self._base_in_truth = base_in_truth
        self._waiting: dict[tuple[str, int], Transform] = {}

    def transform(self, output: DeviceOutput) -> list[tuple[str, str, Transform]]:
        """Store a sample, and give the transform once both devices' samples of its time are in."""
        config = self._config
        time_ns = output.nominal_time_ns
        waiting = self._waiting
        waiting[output.device, time_ns] = _pose(output.sample)
        if len(waiting) > _MAX_WAITING:
            del waiting[next(iter(waiting))]
        pair = (str(config.truth), time_ns), (config.device, time_ns)
        if not all(key in waiting for key in pair):
            return []
        true_pose, odometry_pose = map(waiting.pop, pair)
        correction = true_pose @ self._base_in_truth @ odometry_pose.inverse()
        return [(config.map_frame_id, str(config.frame_id), correction)]


def _pose(sample: OdometrySample) -> Transform:
    return Transform(sample.position_m, sample.orientation_wxyz)


class OdometryMounting(Mounting):
    """Gives odometry a frame of its own, and sends the transform from there to the robot.

    Where a robot has both kinds of odometry, the wheels get `odom`, and the ground truth gives way.
    """

    def defaults(self, given: OdometryConfig, topics: Mapping[str, object]) -> dict[str, Any]:
        wheel_topics = [
            topics[wheels.id] or "odom"
            for wheels in self._wheel_odometries()
            if wheels.id in topics
        ]
        topic = given.topic or ("ground_truth/odom" if "odom" in wheel_topics else "odom")
        is_main_odometry = not wheel_topics or given.publish_tf or topic == "odom"
        return {"topic": topic, "frame_id": "odom" if is_main_odometry else "world"}

    def add_to(self, tree: TfTree, config: OdometryConfig, tf_is_on: bool) -> dict[str, Any]:
        child, place = self.named_place(tree, self._mounted(self.device), config.child_frame_id)
        parent = config.frame_id or "odom"
        sends = config.publish_tf
        if sends is None:
            sends = tf_is_on and not self._wheel_odometries()
        if config.tf_topic:  # That transform is no part of the robot's tree.
            sends = config.publish_tf is not False
        elif sends or (tf_is_on and not tree.is_name_taken(child, place)):
            if config.child_frame_id and not tf_is_on:
                tree.add_spare_frame(child, place)
            else:
                tree.add_frame(child, place)
            tree.root_at(child, parent if sends else None)
        return {"frame_id": parent, "child_frame_id": child, "publish_tf": sends}

    def tf_sources(self, config: Any) -> list[TfSource]:
        def odom_to_base(output: DeviceOutput) -> list[tuple[str, str, Transform]]:
            return [(config.frame_id, config.child_frame_id, _pose(output.sample))]

        contract = WHEEL_ODOMETRY if _is_wheel_odometry(self.device) else BODY_ODOMETRY
        own = TfSource(self.device.id, contract.schema, odom_to_base, config.tf_topic)
        sources = [own] if config.publish_tf else []
        if isinstance(config, WheelOdometryConfig) and config.truth:
            truth = self.plan.device(config.truth, "truth")
            localizer = _Localizer(config, self._base_pose_in(truth))
            sources.append(TfSource(self.device.id, contract.schema, localizer.transform))
            sources.append(TfSource(config.truth, BODY_ODOMETRY.schema, localizer.transform))
        return sources

    def _base_pose_in(self, truth: PlannedDevice) -> Transform:
        """Give the base's pose in the frame of `truth`, which must share its body and rate."""
        rate_hz = self.device.config.rate_hz
        if BODY_ODOMETRY in truth.kind.outputs and truth.config.rate_hz == rate_hz:
            mounts = (mount_name(device.id) for device in (truth, self._mounted(self.device)))
            truth_place, base_place = (place_of_site(self.plan.model, name) for name in mounts)
            if truth_place.body == base_place.body:
                return truth_place.offset.inverse() @ base_place.offset
        raise BadInputError(
            f'"{truth.id}" must be a body_odometry on the base\'s own frame, at {rate_hz:g} Hz',
            "truth",
        )

    def _wheel_odometries(self) -> list[PlannedDevice]:
        """List the wheel odometry devices of the same robot, if this device is ground truth."""
        if _is_wheel_odometry(self.device):
            return []
        robot = self.device.robot
        candidates = (d for d in self.plan.devices if d.robot == robot or not (robot and d.robot))
        wheeled = filter(_is_wheel_odometry, candidates)
        return [
            device for device in wheeled if self._root_body(device) == self._root_body(self.device)
        ]

    def _mounted(self, device: PlannedDevice) -> PlannedDevice:
        """Give the device whose mount to use. Wheel odometry has none, and uses its base's."""
        return self.plan.device(device.config.base) if _is_wheel_odometry(device) else device

    def _root_body(self, device: PlannedDevice) -> int:
        model = self.plan.model
        site = model.site(mount_name(self._mounted(device).id))
        return int(model.body_rootid[site.bodyid[0]])


def _is_wheel_odometry(device: PlannedDevice) -> bool:
    return WHEEL_ODOMETRY in device.kind.outputs


class OdometryBridge(OutputBridge):
    """Publishes a body's true pose and twist."""

    mounting_type = OdometryMounting
    config_type = OdometryConfig
    contract: ClassVar[DeviceOutputContract[Any]] = BODY_ODOMETRY
    message_type = "nav_msgs/msg/Odometry"
    default_topic = "odom"
    default_variance = UNKNOWN_VARIANCE
    has_no_memory = True

    def __init__(self, config: OdometryConfig, device_config: Any) -> None:
        super().__init__(config, device_config)
        self.child_frame_id = config.child_frame_id or ""
        given = config.variance or self.default_variance
        self._pose_covariance, self._twist_covariance = (
            diagonal(*value if isinstance(value, tuple) else [value] * 6)
            for value in (given, config.twist_variance or given)
        )

    def streams(self) -> list[Stream]:
        topic = self.config.initial_pose_topic
        if not topic:
            return super().streams()
        kind = "geometry_msgs/msg/PoseWithCovarianceStamped"
        return [*super().streams(), Stream(topic, kind, self._initial_pose, is_greeting=True)]

    def _initial_pose(self, sample: OdometrySample, output: DeviceOutput) -> bytes:
        pose = packed(*sample.position_m, *xyzw(sample.orientation_wxyz))
        return stamped(self.stamp_ns(output), (self.frame_id,), pose + _INITIAL_COVARIANCE)

    def convert(self, sample: OdometrySample, output: DeviceOutput) -> bytes:
        pose = packed(*sample.position_m, *xyzw(sample.orientation_wxyz))
        twist = packed(*sample.linear_velocity_mps, *sample.angular_velocity_radps)
        doubles = pose + self._pose_covariance + twist + self._twist_covariance
        return stamped(self.stamp_ns(output), (self.frame_id, self.child_frame_id), doubles)


class WheelOdometryBridge(OdometryBridge):
    """Publishes the pose and twist that are estimated from the wheels."""

    config_type = WheelOdometryConfig
    contract = WHEEL_ODOMETRY
    default_variance = 1e-3
