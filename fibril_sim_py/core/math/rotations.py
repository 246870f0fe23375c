"""Works with unit quaternions (w first, as in MuJoCo) and rigid transforms, as plain tuples."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike

Vec3 = tuple[float, float, float]
Quat = tuple[float, float, float, float]

ZERO: Vec3 = (0.0, 0.0, 0.0)
IDENTITY: Quat = (1.0, 0.0, 0.0, 0.0)


def vec3(values: ArrayLike) -> Vec3:
    x, y, z = np.asarray(values, dtype=float).tolist()
    return x, y, z


def quat(values: ArrayLike) -> Quat:
    w, x, y, z = np.asarray(values, dtype=float).tolist()
    return w, x, y, z


def unit(values: Sequence[float]) -> list[float]:
    """Scale a vector to length 1. Raise `ValueError` if it is zero or not finite."""
    length = math.hypot(*values)
    if not 0 < length < math.inf:
        raise ValueError(f"{list(values)} has no direction")
    return [value / length for value in values]


def from_axis_angle(axis: Sequence[float], angle_rad: float) -> Quat:
    result = np.empty(4)
    mujoco.mju_axisAngle2Quat(result, unit(axis), angle_rad)
    return quat(result)


def from_rpy(rpy_rad: Sequence[float]) -> Quat:
    """Give the rotation by roll, then pitch, then yaw, about the fixed axes, as in URDF."""
    result = np.empty(4)
    mujoco.mju_euler2Quat(result, rpy_rad, "XYZ")
    return quat(result)


def from_yaw(yaw_rad: float) -> Quat:
    return math.cos(yaw_rad / 2), 0.0, 0.0, math.sin(yaw_rad / 2)


def from_matrix(matrix: ArrayLike) -> Quat:
    result = np.empty(4)
    mujoco.mju_mat2Quat(result, np.ravel(matrix))
    return quat(result)


def to_matrix(rotation: Quat) -> np.ndarray:
    result = np.empty(9)
    mujoco.mju_quat2Mat(result, rotation)
    return result.reshape(3, 3)


def multiply(second: Quat, first: Quat) -> Quat:
    """Give the rotation `first` followed by `second`, both about the fixed axes."""
    result = np.empty(4)
    mujoco.mju_mulQuat(result, second, first)
    return quat(result)


def invert(rotation: Quat) -> Quat:
    w, x, y, z = rotation
    return w, -x, -y, -z


def rotate(rotation: Quat, vector: ArrayLike) -> Vec3:
    result = np.empty(3)
    mujoco.mju_rotVecQuat(result, vector, rotation)
    return vec3(result)


def difference(start: Quat, end: Quat) -> Vec3:
    """Give the shortest rotation from `start` to `end`, as a vector in the axes of `start`."""
    result = np.empty(3)
    mujoco.mju_subQuat(result, end, start)
    return vec3(result)


def turn(start: Quat, rotation_vector: ArrayLike, share: float = 1.0) -> Quat:
    """Rotate `start` by a `share` of a rotation vector that is given in its own axes."""
    result = np.array(start)
    mujoco.mju_quatIntegrate(result, rotation_vector, share)
    return quat(result)


def slerp(start: Quat, end: Quat, share: float) -> Quat:
    """Give the rotation that is a `share` of the short way from `start` to `end`."""
    return turn(start, difference(start, end), share)


def yaw_of(rotation: Quat) -> float:
    w, x, y, z = rotation
    return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


class Transform(NamedTuple):
    """Holds the pose of a child frame in its parent."""

    xyz_m: Vec3 = ZERO
    quat_wxyz: Quat = IDENTITY

    @property
    def yaw_rad(self) -> float:
        return yaw_of(self.quat_wxyz)

    def apply(self, point: ArrayLike) -> Vec3:
        """Convert a point from the child frame to the parent frame."""
        return vec3(np.add(self.xyz_m, rotate(self.quat_wxyz, point)))

    def __matmul__(self, child: "Transform") -> "Transform":
        return Transform(self.apply(child.xyz_m), multiply(self.quat_wxyz, child.quat_wxyz))

    def inverse(self) -> "Transform":
        back = invert(self.quat_wxyz)
        return Transform(rotate(back, np.negative(self.xyz_m)), back)

    def is_near(self, other: "Transform", tolerance: float = 1e-9) -> bool:
        angle_rad = math.hypot(*difference(self.quat_wxyz, other.quat_wxyz))
        return max(math.dist(self.xyz_m, other.xyz_m), angle_rad) <= tolerance


def between(parent: Transform, child: Transform) -> Transform:
    """Give `parent.inverse() @ child`, up to rounding, in a tenth of the time."""
    (px, py, pz), (w, x, y, z) = parent
    (cx, cy, cz), (s, i, j, k) = child
    dx, dy, dz = cx - px, cy - py, cz - pz
    tx, ty, tz = 2 * (z * dy - y * dz), 2 * (x * dz - z * dx), 2 * (y * dx - x * dy)
    return Transform(
        (
            dx + w * tx + z * ty - y * tz,
            dy + w * ty + x * tz - z * tx,
            dz + w * tz + y * tx - x * ty,
        ),
        (
            w * s + x * i + y * j + z * k,
            w * i - x * s - y * k + z * j,
            w * j + x * k - y * s - z * i,
            w * k - x * j + y * i - z * s,
        ),
    )
