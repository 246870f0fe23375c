"""Provides the building blocks for the `config` of a device, an expectation or a bridge."""

from typing import Annotated

from msgspec import Meta, Struct

from ..math import rotations
from ..math.rotations import ZERO, Quat, Transform, Vec3

LONGEST_DELAY_S = 60  # This limits both a transport's delay and a fault's.
Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]
Name = Annotated[str, Meta(min_length=1, max_length=1024)]
ID_PATTERN = r"^[^/\x00-\x1f]{1,64}$"
Id = Annotated[str, Meta(pattern=ID_PATTERN)]
Names = Annotated[tuple[Name, ...], Meta(min_length=1)]
Duration = Annotated[float, Meta(gt=0, le=1e9)]
# A point's height may be left out.
Point = Annotated[tuple[float, ...], Meta(min_length=2, max_length=3)]
_ROS_NAME = r"^/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*$"
_TOPICS = r"^[A-Za-z0-9_/*]+$"
_FIELD_PATH = r"^[A-Za-z]\w*(\[-?\d{1,9}\])?(\.[A-Za-z]\w*(\[-?\d{1,9}\])?)*$"
RosName = Annotated[str, Meta(pattern=_ROS_NAME, max_length=200)]
TopicPattern = Annotated[str, Meta(pattern=_TOPICS, max_length=200)]
FieldPath = Annotated[str, Meta(pattern=_FIELD_PATH, max_length=1024)]
PATTERN_NAMES = {
    _ROS_NAME: 'a ROS name; use letters, digits, "_" and "/"',
    _TOPICS: 'a topic; use letters, digits, "_", "/" and "*"',
    _FIELD_PATH: "a field, such as linear.x or ranges[0]",
}


class Config(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Holds the keys of a YAML mapping. A field `x_rad` may also be written as `x_deg`."""


class Pose(Config, frozen=True, kw_only=True):
    """Gives a position, and a rotation in at most one of its forms."""

    xyz_m: Vec3 = ZERO
    rpy_rad: Vec3 | None = None
    quat_wxyz: Quat | None = None
    quat_xyzw: Quat | None = None
    axis: Vec3 | None = None
    angle_rad: float | None = None

    def __post_init__(self) -> None:
        given = (self.rpy_rad, self.quat_wxyz, self.quat_xyzw, self.axis)
        if sum(form is not None for form in given) > 1:
            raise ValueError("give only one of rpy_deg, rpy_rad, quat_wxyz, quat_xyzw and axis")
        if (self.axis is None) != (self.angle_rad is None):
            raise ValueError("axis goes together with angle_deg or angle_rad")
        self.transform()

    def transform(self) -> Transform:
        if self.axis is not None and self.angle_rad is not None:
            return Transform(self.xyz_m, rotations.from_axis_angle(self.axis, self.angle_rad))
        if self.rpy_rad is not None:
            return Transform(self.xyz_m, rotations.from_rpy(self.rpy_rad))
        w_first = self.quat_wxyz or rotations.IDENTITY
        if self.quat_xyzw is not None:
            w_first = (self.quat_xyzw[3], *self.quat_xyzw[:3])
        return Transform(self.xyz_m, rotations.quat(rotations.unit(w_first)))


class Region(Config, frozen=True, kw_only=True):
    """Describes a box along the world's axes.

    With two numbers for each corner, its height is unlimited.
    """

    min_m: Point
    max_m: Point

    def __post_init__(self) -> None:
        if len(self.min_m) != len(self.max_m):
            raise ValueError("min_m and max_m need the same number of values")
        if any(low > high for low, high in zip(self.min_m, self.max_m, strict=True)):
            raise ValueError("each value of min_m must be at most that of max_m")

    def depth_m(self, point: Vec3) -> float:
        """Give a point's distance inside the nearest side, which is negative if it is outside."""
        sides = zip(self.min_m, point, self.max_m, strict=False)
        return min(min(value - low, high - value) for low, value, high in sides)


class PeriodicConfig(Config, frozen=True, kw_only=True):
    """Configures a device that measures `rate_hz` times a second."""

    rate_hz: Positive


class SensorConfig(PeriodicConfig, frozen=True, kw_only=True):
    """Configures a periodic device that is mounted on a site or a body, offset by `pose`."""

    frame: Name
    pose: Pose | None = None


class StackSettings(Config, frozen=True, kw_only=True):
    """Sets what is required of the nodes that a run launches, and where their map lies.

    `map_pose` is the pose of `map_frame` in the world.
    """

    expect_commands: bool = True
    server_timeout_s: Duration = 60.0
    map_frame: Name = "map"
    map_pose: Pose = Pose()
