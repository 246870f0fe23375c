"""Converts the poses of a `poses` device to transforms, or to a message of poses."""

from typing import Any, Literal

from ...core.data.contracts import DeviceOutput
from ...core.data.samples import POSES, PosesSample
from ...core.math.rotations import Transform
from ..bridge import OutputBridge, OutputBridgeConfig, Stream
from ..cdr import Cdr, packed, stamped, xyzw
from ..mounting import Mounting, TfSource


class PosesBridgeConfig(OutputBridgeConfig, frozen=True, kw_only=True):
    """Chooses the type of message. A `Pose` or a `PoseStamped` has the first pose alone."""

    message: Literal["TFMessage", "PoseStamped", "Pose"] = "TFMessage"


def _parent_id(entry: Any) -> str:
    """Give the name in ROS of the frame that one of the device's poses is measured in."""
    return str(entry.parent_id or entry.parent or "world")


class _PosesMounting(Mounting):
    """Sends the poses as transforms, so that they can share a topic with others."""

    def tf_sources(self, config: PosesBridgeConfig) -> list[TfSource]:
        names = [
            (_parent_id(entry), entry.frame_id or entry.frame) for entry in self.device.config.poses
        ]

        def transforms(output: DeviceOutput) -> list[tuple[str, str, Transform]]:
            poses = map(Transform, output.sample.positions_m, output.sample.orientations_wxyz)
            return [(*pair, pose) for pair, pose in zip(names, poses, strict=True)]

        source = TfSource(self.device.id, POSES.schema, transforms, config.topic)
        return [source] if config.message == "TFMessage" else []


class PosesBridge(OutputBridge):
    """Publishes the true poses of frames."""

    config_type = PosesBridgeConfig
    contract = POSES
    default_topic = "{id}"
    mounting_type = _PosesMounting
    has_no_memory = True

    def streams(self) -> list[Stream]:
        kind = self.config.message
        return (
            [] if kind == "TFMessage" else [Stream("", f"geometry_msgs/msg/{kind}", self.convert)]
        )

    def convert(self, sample: PosesSample, output: DeviceOutput) -> bytes:
        pose = packed(*sample.positions_m[0], *xyzw(sample.orientations_wxyz[0]))
        if self.config.message == "Pose":
            return Cdr().done() + pose
        return stamped(self.stamp_ns(output), (_parent_id(self.device_config.poses[0]),), pose)
