"""Defines the kinematics that each kind of base provides: from a twist to its joints, and back."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from ...core.math.linalg import least_squares
from ...core.math.rotations import vec3
from .wheel_geometry import Pivot, Wheel

Twist = tuple[float, float, float]
_NEGLIGIBLE = 1e-9


def rolling_row(x_m: float, y_m: float, heading_rad: float) -> list[float]:
    """Give the speed along a heading, at a point of the base, for each unit of vx, vy and wz."""
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)
    return [cos, sin, x_m * sin - y_m * cos]


def without_sideways(twist: Twist) -> tuple[Twist, str]:
    """Give the twist without its vy, and a reason if that changes it."""
    vx, vy, wz = twist
    reason = "it cannot move sideways" if abs(vy) > _NEGLIGIBLE else ""
    return (vx, 0.0, wz), reason


class Kinematics(Struct, frozen=True, kw_only=True):
    """Converts between the twist of a base and the motion of its joints.

    Angles and speeds are the joints' own, in the order of `wheels` and `pivots`.
    """

    wheels: tuple[Wheel, ...]
    pivots: tuple[Pivot, ...] = ()
    roller_headings_rad: tuple[float, ...] = ()  # For each wheel, the axis of its lowest roller.
    skids: bool = False  # Whether it turns only by dragging its wheels sideways.

    def feasible(self, twist: Twist) -> tuple[Twist, str]:
        """Give the nearest twist that this base can make, and the reason if it differs."""
        return twist, ""

    def inverse(self, twist: Twist, angles: Sequence[float]) -> tuple[list[float], list[float]]:
        """Give wheel speeds and steering angles for a feasible twist, from the present angles."""
        raise NotImplementedError

    def forward(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        """Give the move of the base's frame that best explains these turns of its wheels."""
        raise NotImplementedError


class WheelMatrix(Struct, frozen=True):
    """Maps a twist to wheel speeds, and back, for a base without steering.

    Each wheel's speed is its row times the twist.
    """

    rows: tuple[Twist, ...]
    columns_of_inverse: tuple[Twist, ...]

    @classmethod
    def of(cls, wheels: Sequence[Wheel], rim_rows: Sequence[Sequence[float]]) -> Self:
        """Build the matrix and its pseudo-inverse from rows that give each wheel's rim speed."""
        rows = [vec3(np.divide(row, w.radius_m)) for w, row in zip(wheels, rim_rows, strict=True)]
        return cls(tuple(rows), tuple(vec3(least_squares(rows, u)) for u in np.eye(len(rows))))


class LinearKinematics(Kinematics, frozen=True, kw_only=True):
    """Gives the kinematics of a base whose wheel speeds are linear in its twist."""

    matrix: WheelMatrix

    def inverse(self, twist: Twist, angles: Sequence[float]) -> tuple[list[float], list[float]]:
        vx, vy, wz = twist
        return [a * vx + b * vy + c * wz for a, b, c in self.matrix.rows], []

    def forward(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        dx = dy = turn = 0.0
        for (a, b, c), rad in zip(self.matrix.columns_of_inverse, turns_rad.tolist(), strict=True):
            dx += a * rad
            dy += b * rad
            turn += c * rad
        return dx, dy, turn


def best_fit(rows: Sequence[Sequence[float]], travel_m: Sequence[float]) -> Twist:
    """Give the move that fits the wheels' travel best, by least squares.

    Rows past the end of `travel_m` are directions in which nothing slips.
    """
    wanted = np.zeros(len(rows))
    wanted[: len(travel_m)] = travel_m
    return vec3(least_squares(rows, wanted))
