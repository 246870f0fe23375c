"""True and wheel odometry as `nav_msgs/Odometry`, and as the `odom` transform."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from msgspec import Meta

from ...core.data.config import Name, Positive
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

_MAX_WAITING = 1000  # Samples of one device, while those of the other are delayed or lost.
_INITIAL_COVARIANCE = diagonal(*[0.05**2] * 6)


class OdometryConfig(OutputBridgeConfig, frozen=True, kw_only=True):
    child_frame_id: Name | None = None
    variance: (
        Positive | Annotated[tuple[Positive, ...], Meta(min_length=6, max_length=6)] | None
    ) = None
    initial_pose_topic: Name | None = None


class WheelOdometryConfig(OdometryConfig, frozen=True, kw_only=True):
    """With `truth`, a `body_odometry` device, it sends what a perfect localizer would."""

    truth: Name | None = None
    map_frame_id: Name = "map"


class _Localizer:
    """The transform from the map to `odom`, at each time for which it has both samples."""

    def __init__(self, config: WheelOdometryConfig, base_in_truth: Transform) -> None:
        self._config, self._base_in_truth = config, base_in_truth
        self._waiting: dict[tuple[str, int], Transform] = {}

    def transform(self, output: DeviceOutput) -> tuple[str, str, Transform] | None:
        config, time_ns, waiting = self._config, output.nominal_time_ns, self._waiting
        waiting[output.device, time_ns] = _pose(output.sample)
        if len(waiting) > _MAX_WAITING:
            del waiting[next(iter(waiting))]
        pair = (str(config.truth), time_ns), (config.device, time_ns)
        if not all(key in waiting for key in pair):
            return None
        true, believed = map(waiting.pop, pair)
        correction = true @ self._base_in_truth @ believed.inverse()
        return config.map_frame_id, str(config.frame_id), correction


def _pose(sample: OdometrySample) -> Transform:
    return Transform(sample.position_m, sample.orientation_wxyz)


class OdometryMounting(Mounting):
    """Odometry is given in a frame of its own, and sends the transform from there to the robot.

    Where a robot has both kinds, its wheels have `odom`, and the truth gives way.
    """

    def defaults(self, given: OdometryConfig, topics: Mapping[str, object]) -> dict[str, Any]:
        theirs = [topics[wheels.id] or "odom" for wheels in self._rivals() if wheels.id in topics]
        topic = given.topic or ("ground_truth/odom" if "odom" in theirs else "odom")
        stands_in = not theirs or given.publish_tf or topic == "odom"
        return {"topic": topic, "frame_id": "odom" if stands_in else "world"}

    def add_to(self, tree: TfTree, config: OdometryConfig, tf_is_on: bool) -> dict[str, Any]:
        child, place = self.named_place(tree, self._mounted(self.device), config.child_frame_id)
        parent, sends = config.frame_id or "odom", config.publish_tf
        if sends is None:
            sends = tf_is_on and not self._rivals()
        if sends or (tf_is_on and not tree.has_consumer(child, place)):
            is_spare = config.child_frame_id and not tf_is_on
            (tree.add_spare_frame if is_spare else tree.add_frame)(child, place)
            tree.root_at(child, parent if sends else None)
        return {"frame_id": parent, "child_frame_id": child, "publish_tf": sends}

    def tf_sources(self, config: Any) -> list[TfSource]:
        def own(output: DeviceOutput) -> tuple[str, str, Transform]:
            return config.frame_id, config.child_frame_id, _pose(output.sample)

        contract = WHEEL_ODOMETRY if _counts_wheels(self.device) else BODY_ODOMETRY
        sources = [TfSource(self.device.id, contract.schema, own)] if config.publish_tf else []
        if isinstance(config, WheelOdometryConfig) and config.truth:
            both = _Localizer(config, self._base_in(self.plan.device(config.truth, "truth")))
            sources.append(TfSource(self.device.id, contract.schema, both.transform))
            sources.append(TfSource(config.truth, BODY_ODOMETRY.schema, both.transform))
        return sources

    def _base_in(self, truth: PlannedDevice) -> Transform:
        rate_hz = self.device.config.rate_hz
        if BODY_ODOMETRY in truth.kind.outputs and truth.config.rate_hz == rate_hz:
            mounts = (mount_name(device.id) for device in (truth, self._mounted(self.device)))
            theirs, own = (place_of_site(self.plan.model, name) for name in mounts)
            if theirs.body == own.body:
                return theirs.offset.inverse() @ own.offset
        raise BadInputError(
            f'"{truth.id}" must be a body_odometry on the base\'s own frame, at {rate_hz:g} Hz',
            "truth",
        )

    def _rivals(self) -> list[PlannedDevice]:
        """The wheel odometry of the same robot, if this is the truth."""
        robot = self.device.robot
        near = (d for d in self.plan.devices if d.robot == robot or not (robot and d.robot))
        wheeled = [] if _counts_wheels(self.device) else filter(_counts_wheels, near)
        return [device for device in wheeled if self._root(device) == self._root(self.device)]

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
    has_no_memory = True

    def __init__(self, config: OdometryConfig, device_config: Any) -> None:
        super().__init__(config, device_config)
        self.child_frame_id = config.child_frame_id or ""
        given = config.variance or self.default_variance
        self._covariance = diagonal(*given if isinstance(given, tuple) else [given] * 6)

    def streams(self) -> list[Stream]:
        if not (topic := self.config.initial_pose_topic):
            return super().streams()
        kind = "geometry_msgs/msg/PoseWithCovarianceStamped"
        return [*super().streams(), Stream(topic, kind, self._initial_pose, is_greeting=True)]

    def _initial_pose(self, sample: OdometrySample, output: DeviceOutput) -> bytes:
        pose = packed(*sample.position_m, *xyzw(sample.orientation_wxyz))
        return stamped(self.stamp_ns(output), (self.frame_id,), pose + _INITIAL_COVARIANCE)

    def convert(self, sample: OdometrySample, output: DeviceOutput) -> bytes:
        pose = packed(*sample.position_m, *xyzw(sample.orientation_wxyz))
        twist = packed(*sample.linear_velocity_mps, *sample.angular_velocity_radps)
        doubles = pose + self._covariance + twist + self._covariance
        return stamped(self.stamp_ns(output), (self.frame_id, self.child_frame_id), doubles)


class WheelOdometryBridge(OdometryBridge):
    config_type = WheelOdometryConfig
    contract = WHEEL_ODOMETRY
    default_variance = 1e-3
