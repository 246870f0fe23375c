"""Defines the payloads of the standard devices. Units are SI, and quaternions are w first."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from ..math.rotations import Quat, Vec3
from .contracts import DeviceOutputContract, ExternalInputContract


class ImuSample(Struct, frozen=True):
    """Holds angular velocity and specific force, in the sensor's axes.

    At rest it reads +g upwards.
    """

    angular_velocity_radps: Vec3
    linear_acceleration_mps2: Vec3


class AhrsSample(Struct, frozen=True):
    """Holds an IMU reading and the sensor's orientation in the world."""

    orientation_wxyz: Quat
    angular_velocity_radps: Vec3
    linear_acceleration_mps2: Vec3


class PlanarLidarSample(Struct, frozen=True):
    """Holds one scan. A range is +inf with no hit within the limit, and -inf with one too near."""

    angle_min_rad: float
    angle_max_rad: float
    angle_increment_rad: float
    time_increment_s: float
    scan_time_s: float
    range_min_m: float
    range_max_m: float
    ranges_f32: bytes

    @property
    def ranges_m(self) -> NDArray[np.float32]:
        """Give the little-endian floats of `ranges_f32` as a read-only array."""
        return np.frombuffer(self.ranges_f32, dtype="<f4")


POINT = np.dtype(
    {
        "names": ["x", "y", "z", "intensity", "ring", "time"],
        "formats": ["<f4", "<f4", "<f4", "<f4", "<u2", "<f4"],
        "offsets": [0, 4, 8, 12, 16, 20],
    }
)


class Lidar3dSample(Struct, frozen=True):
    """Holds the hits of one scan, in order of time.

    Each is in the sensor's frame as it was at the time of that hit.
    """

    data: bytes

    @property
    def points(self) -> NDArray[Any]:
        """Give `x`, `y`, `z`, `intensity`, `ring` and `time` as a read-only structured array."""
        return np.frombuffer(self.data, dtype=POINT)


class CameraInfo(Struct, frozen=True):
    """Holds a calibration as `sensor_msgs/CameraInfo` does.

    It has 5 or 8 distortion coefficients, and its matrices are stored row by row.
    """

    width: int
    height: int
    k: tuple[float, ...]
    d: tuple[float, ...]
    r: tuple[float, ...]
    p: tuple[float, ...]


COLORED_POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("rgb", "<u4")])
Pixels = Annotated[bytes, Meta(extra={"rendered": True})]  # No digest covers them.


class CameraSample(Struct, frozen=True):
    """Holds the images of one instant.

    An image that is not configured, or that has no consumer, is None.
    """

    info: CameraInfo
    labels: tuple[str, ...] = ()
    color_data: Pixels = b""
    depth_data: Pixels = b""
    segmentation_data: Pixels = b""
    points_data: Pixels = b""

    @property
    def color(self) -> NDArray[np.uint8] | None:
        return self._image(self.color_data, np.uint8, 3)

    @property
    def depth_m(self) -> NDArray[np.float32] | None:
        """Give the depth along the optical axis: +inf beyond the range, and -inf before it."""
        return self._image(self.depth_data, "<f4")

    @property
    def segmentation(self) -> NDArray[np.uint16] | None:
        """Give each pixel's index into `labels`, where 0 stands for nothing."""
        return self._image(self.segmentation_data, "<u2")

    @property
    def points(self) -> NDArray[Any] | None:
        """Give each pixel's `rgb`, and its `x`, `y` and `z` in the optical frame.

        The coordinates are NaN where there is no depth.
        """
        return self._image(self.points_data, COLORED_POINT)

    def _image(self, data: bytes, kind: Any, *channels: int) -> NDArray[Any] | None:
        shape = (self.info.height, self.info.width, *channels)
        return np.frombuffer(data, kind).reshape(shape) if data else None


class PosesSample(Struct, frozen=True):
    """Holds a position and an orientation for each entry of a `poses` device."""

    positions_m: tuple[Vec3, ...]
    orientations_wxyz: tuple[Quat, ...]


class WrenchSample(Struct, frozen=True):
    """Holds the force and torque that the parent exerts on a body.

    They are taken at the sensor's frame, and in its axes.
    """

    force_n: Vec3
    torque_nm: Vec3


class ContactSample(Struct, frozen=True):
    """Says whether a contact sensor is touching something."""

    touching: bool


class RangeSample(Struct, frozen=True):
    """Holds one range. It is +inf with no hit within the limit, and -inf with one too near."""

    range_m: float


class GnssSample(Struct, frozen=True):
    """Holds a position on WGS 84, with the altitude above its ellipsoid."""

    latitude_deg: float
    longitude_deg: float
    altitude_m: float


class MagnetometerSample(Struct, frozen=True):
    """Holds the magnetic field in tesla, in the sensor's axes."""

    field_t: Vec3


class OdometrySample(Struct, frozen=True):
    """Holds a frame's pose, and its twist in its own axes."""

    position_m: Vec3
    orientation_wxyz: Quat
    linear_velocity_mps: Vec3
    angular_velocity_radps: Vec3


class JointStateSample(Struct, frozen=True):
    """Holds joint positions (rad or m), velocities and actuator efforts, ordered as `names`."""

    names: tuple[str, ...]
    positions: tuple[float, ...]
    velocities: tuple[float, ...]
    efforts: tuple[float, ...]


class TwistCommand(Struct, frozen=True, forbid_unknown_fields=True):
    """Commands a velocity for a base, in the base's own axes."""

    vx_mps: float = 0.0
    vy_mps: float = 0.0
    wz_radps: float = 0.0


class TwistLimited(Struct, frozen=True):
    """Reports a command that a base cannot follow, what the base does instead, and why."""

    requested: TwistCommand
    applied: TwistCommand
    reason: str


class JointCommand(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Sets targets by joint name, in the SI unit of the drive's mode.

    In impedance mode the targets are positions, and the other fields may be given for any of those
    joints.
    """

    targets: Mapping[str, float]
    velocities: Mapping[str, float] = {}
    efforts: Mapping[str, float] = {}
    kp: Mapping[str, float] = {}
    kd: Mapping[str, float] = {}


class JointDriveStatus(Struct, frozen=True):
    """Reports what became of one joint's target. `target` is the one that the drive now follows."""

    joint: str
    state: Literal["accepted", "rejected", "clamped", "arrived", "stalled"]
    requested: float
    target: float
    reason: str = ""


IMU = DeviceOutputContract("fibril_sim/imu/v1", ImuSample)
AHRS = DeviceOutputContract("fibril_sim/ahrs/v1", AhrsSample)
PLANAR_LIDAR = DeviceOutputContract("fibril_sim/planar_lidar/v1", PlanarLidarSample)
LIDAR_3D = DeviceOutputContract("fibril_sim/lidar_3d/v1", Lidar3dSample)
CAMERA = DeviceOutputContract("fibril_sim/camera/v1", CameraSample)
FORCE_TORQUE = DeviceOutputContract("fibril_sim/force_torque/v1", WrenchSample)
POSES = DeviceOutputContract("fibril_sim/poses/v1", PosesSample)
CONTACT = DeviceOutputContract("fibril_sim/contact/v1", ContactSample)
RANGE = DeviceOutputContract("fibril_sim/range/v1", RangeSample)
GNSS = DeviceOutputContract("fibril_sim/gnss/v1", GnssSample)
MAGNETOMETER = DeviceOutputContract("fibril_sim/magnetometer/v1", MagnetometerSample)
BODY_ODOMETRY = DeviceOutputContract("fibril_sim/body_odometry/v1", OdometrySample)
WHEEL_ODOMETRY = DeviceOutputContract("fibril_sim/wheel_odometry/v1", OdometrySample)
JOINT_STATE = DeviceOutputContract("fibril_sim/joint_state/v1", JointStateSample)
TWIST_LIMITED = DeviceOutputContract("fibril_sim/twist_limited/v1", TwistLimited)
JOINT_DRIVE_STATUS = DeviceOutputContract("fibril_sim/joint_drive_status/v1", JointDriveStatus)
TWIST_COMMAND = ExternalInputContract("fibril_sim/twist_command/v1", TwistCommand)
JOINT_COMMAND = ExternalInputContract("fibril_sim/joint_command/v1", JointCommand)
