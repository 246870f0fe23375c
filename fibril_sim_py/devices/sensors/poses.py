"""The `fibril_sim/poses` device gives the true poses of some frames, each in a parent frame."""

from typing import Annotated

from msgspec import Meta

from ...core.data.config import Config, Name, PeriodicConfig, Pose
from ...core.data.samples import POSES, PosesSample
from ...core.math import rotations
from ...core.physics.lookup import FrameId
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext


class RelativePose(Config, frozen=True, kw_only=True):
    """Names a frame and its `parent`, which is the world by default. Each may have an offset.

    `frame_id` and `parent_id` are their names in ROS, if those are others.
    """

    frame: Name
    pose: Pose = Pose()
    frame_id: Name | None = None
    parent: Name | None = None
    parent_pose: Pose = Pose()
    parent_id: Name | None = None


class PosesConfig(PeriodicConfig, frozen=True, kw_only=True):
    """Lists the poses to measure."""

    poses: Annotated[tuple[RelativePose, ...], Meta(min_length=1, max_length=10_000)]


class Poses(Device):
    """Measures each pose without error."""

    config_type = PosesConfig
    outputs = (POSES,)

    def __init__(self, config: PosesConfig, context: DeviceContext) -> None:
        def place(name: str | None, pose: Pose) -> tuple[FrameId, rotations.Transform]:
            return context.names.origin(name, "poses") if name else FrameId(0), pose.transform()

        self._pairs = [
            (place(p.parent, p.parent_pose), place(p.frame, p.pose)) for p in config.poses
        ]

    def measure(self, world: WorldView) -> PosesSample:
        ends = ([world.pose(frame) @ offset for frame, offset in pair] for pair in self._pairs)
        return PosesSample(*zip(*(rotations.between(*pair) for pair in ends), strict=True))
