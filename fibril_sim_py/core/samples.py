"""The payloads of the standard devices. Units are SI, and quaternions are w first."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from .contracts import DeviceOutputContract, ExternalInputContract
from .rotations import Quat, Vec3


class ImuSample(Struct, frozen=True):
    """Angular velocity and specific force, in the sensor's axes. At rest it reads +g upwards."""

    angular_velocity_radps: Vec3
    linear_acceleration_mps2: Vec3


class AhrsSample(Struct, frozen=True):
    """An IMU reading with the sensor's orientation in the world."""

    orientation_wxyz: Quat
    angular_velocity_radps: Vec3
    linear_acceleration_mps2: Vec3


class PlanarLidarSample(Struct, frozen=True):
    """One scan. A range is +inf with no hit within the limit, and -inf with one too near."""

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
        """The little-endian floats of `ranges_f32`, as a read-only array."""
        return np.frombuffer(self.ranges_f32, dtype="<f4")


class OdometrySample(Struct, frozen=True):
    """A frame's pose, and its twist in its own axes."""

    position_m: Vec3
    orientation_wxyz: Quat
    linear_velocity_mps: Vec3
    angular_velocity_radps: Vec3


class JointStateSample(Struct, frozen=True):
    """Joint positions (rad or m), velocities and actuator efforts, in the order of `names`."""

    names: tuple[str, ...]
    positions: tuple[float, ...]
    velocities: tuple[float, ...]
    efforts: tuple[float, ...]


class TwistCommand(Struct, frozen=True, forbid_unknown_fields=True):
    """A velocity for a base, in its own axes."""

    vx_mps: float = 0.0
    vy_mps: float = 0.0
    wz_radps: float = 0.0


class TwistLimited(Struct, frozen=True):
    """A command that a base cannot follow, what it does in its place, and why."""

    requested: TwistCommand
    applied: TwistCommand
    reason: str


class JointCommand(Struct, frozen=True, forbid_unknown_fields=True):
    """Targets by joint name, in the SI unit of the drive's mode."""

    targets: Mapping[str, float]


class JointDriveStatus(Struct, frozen=True):
    """What became of one joint's target. `target` is the one that the drive now follows."""

    joint: str
    state: Literal["accepted", "rejected", "clamped", "arrived", "stalled"]
    requested: float
    target: float
    reason: str = ""


IMU = DeviceOutputContract("fibril_sim/imu/v1", ImuSample)
AHRS = DeviceOutputContract("fibril_sim/ahrs/v1", AhrsSample)
PLANAR_LIDAR = DeviceOutputContract("fibril_sim/planar_lidar/v1", PlanarLidarSample)
BODY_ODOMETRY = DeviceOutputContract("fibril_sim/body_odometry/v1", OdometrySample)
WHEEL_ODOMETRY = DeviceOutputContract("fibril_sim/wheel_odometry/v1", OdometrySample)
JOINT_STATE = DeviceOutputContract("fibril_sim/joint_state/v1", JointStateSample)
TWIST_LIMITED = DeviceOutputContract("fibril_sim/twist_limited/v1", TwistLimited)
JOINT_DRIVE_STATUS = DeviceOutputContract("fibril_sim/joint_drive_status/v1", JointDriveStatus)
TWIST_COMMAND = ExternalInputContract("fibril_sim/twist_command/v1", TwistCommand)
JOINT_COMMAND = ExternalInputContract("fibril_sim/joint_command/v1", JointCommand)
