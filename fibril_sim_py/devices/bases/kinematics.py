"""What each kind of base has to say: from a twist to its joints, and back."""

import math
from collections.abc import Sequence

import numpy as np

from .chassis import Pivot, Wheel

Twist = tuple[float, float, float]
_NEGLIGIBLE = 1e-9


def rolling_row(x_m: float, y_m: float, heading_rad: float) -> list[float]:
    """The speed along a heading, at a point of the base, for each unit of vx, vy and wz."""
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)
    return [cos, sin, x_m * sin - y_m * cos]


def without_sideways(twist: Twist) -> tuple[Twist, str]:
    vx, vy, wz = twist
    return (vx, 0.0, wz), "it cannot move sideways" if abs(vy) > _NEGLIGIBLE else ""


class Kinematics:
    """Immutable. Angles and speeds are the joints' own, in the order of `wheels` and `pivots`."""

    wheels: Sequence[Wheel]
    pivots: Sequence[Pivot] = ()
    roller_headings_rad: Sequence[float] = ()  # For each wheel, the axis of its lowest roller.
    skids = False  # Whether it turns only by dragging its wheels sideways.

    def feasible(self, twist: Twist) -> tuple[Twist, str]:
        """The nearest twist that this base can make, and why, if it is another."""
        return twist, ""

    def solve(self, twist: Twist, angles: Sequence[float]) -> tuple[list[float], list[float]]:
        """Wheel speeds and steering angles for a feasible twist, given the present angles."""
        raise NotImplementedError

    def motion(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        """The move of the base's frame that best explains these turns of its wheels."""
        raise NotImplementedError


class LinearKinematics(Kinematics):
    """A base without steering, whose wheel speeds are a matrix times the twist."""

    def __init__(self, wheels: Sequence[Wheel], rows: Sequence[Sequence[float]]) -> None:
        self.wheels = tuple(wheels)
        self._rows = [[c / w.radius_m for c in row] for w, row in zip(wheels, rows, strict=True)]
        self._inverse = np.linalg.pinv(self._rows)

    def solve(self, twist: Twist, angles: Sequence[float]) -> tuple[list[float], list[float]]:
        vx, vy, wz = twist
        return [a * vx + b * vy + c * wz for a, b, c in self._rows], []

    def motion(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        dx, dy, turn = (self._inverse @ turns_rad).tolist()
        return dx, dy, turn


def best_fit(rows: Sequence[Sequence[float]], travel_m: Sequence[float]) -> Twist:
    """Least squares. Rows past the end of `travel_m` are directions in which nothing slips."""
    wanted = [*travel_m, *[0.0] * (len(rows) - len(travel_m))]
    dx, dy, turn = np.linalg.lstsq(np.array(rows), np.array(wanted), rcond=None)[0].tolist()
    return dx, dy, turn
