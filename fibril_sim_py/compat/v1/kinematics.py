"""Converts between a base's twist and the motion of its joints, for each kind of base."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from .chassis import Pivot, Wheel

Twist = tuple[float, float, float]
_NEGLIGIBLE = 1e-9


def rolling_row(x_m: float, y_m: float, heading_rad: float) -> list[float]:
    """Give the speed along a heading, at a point of the base, for each unit of vx, vy and wz."""
    cos, sin = math.cos(heading_rad), math.sin(heading_rad)
    return [cos, sin, x_m * sin - y_m * cos]


def without_sideways(twist: Twist) -> tuple[Twist, str]:
    """Give the twist with no sideways speed, and the reason if it had any."""
    vx, vy, wz = twist
    return (vx, 0.0, wz), "it cannot move sideways" if abs(vy) > _NEGLIGIBLE else ""


class Kinematics:
    """Converts between a base's twist and the motion of its joints. It is immutable.

    Angles and speeds are the joints' own, in the order of `wheels` and `pivots`.
    """

    wheels: Sequence[Wheel]
    pivots: Sequence[Pivot] = ()
    roller_headings_rad: Sequence[float] = ()  # For each wheel, the axis of its lowest roller.
    skids = False  # Whether it turns only by dragging its wheels sideways.

    def feasible(self, twist: Twist) -> tuple[Twist, str]:
        """Give the nearest twist that this base can make, and the reason if that differs."""
        return twist, ""

    def solve(self, twist: Twist, angles: Sequence[float]) -> tuple[list[float], list[float]]:
        """Give wheel speeds and steering angles for a feasible twist, from the present angles."""
        raise NotImplementedError

    def forward(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        """Give the move of the base's frame that best explains these turns of its wheels."""
        raise NotImplementedError


class LinearKinematics(Kinematics):
    """Models a base without steering, whose wheel speeds are a matrix times the twist."""

    def __init__(self, wheels: Sequence[Wheel], rows: Sequence[Sequence[float]]) -> None:
        self.wheels = tuple(wheels)
        self._rows = [[c / w.radius_m for c in row] for w, row in zip(wheels, rows, strict=True)]
        self._inverse = np.linalg.pinv(self._rows)

    def solve(self, twist: Twist, angles: Sequence[float]) -> tuple[list[float], list[float]]:
        vx, vy, wz = twist
        return [a * vx + b * vy + c * wz for a, b, c in self._rows], []

    def forward(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        dx, dy, turn = (self._inverse @ turns_rad).tolist()
        return dx, dy, turn


def best_fit(rows: Sequence[Sequence[float]], travel_m: Sequence[float]) -> Twist:
    """Fit a move by least squares.

    Rows past the end of `travel_m` are directions in which nothing slips.
    """
    wanted = [*travel_m, *[0.0] * (len(rows) - len(travel_m))]
    dx, dy, turn = np.linalg.lstsq(np.array(rows), np.array(wanted), rcond=None)[0].tolist()
    return dx, dy, turn


class DiffKinematics(LinearKinematics):
    """Models a differential or skid-steered base."""

    def __init__(self, left: Sequence[Wheel], right: Sequence[Wheel], separation_m: float) -> None:
        sides = [(w, -separation_m / 2) for w in left] + [(w, separation_m / 2) for w in right]
        rows = [[(sign := math.cos(w.heading_rad)), 0, sign * arm_m] for w, arm_m in sides]
        super().__init__([*left, *right], rows)
        along_m = [wheel.x_m for wheel in self.wheels]
        self._axle_x_m = fmean(along_m)
        self.skids = max(along_m) - min(along_m) > 0.1 * separation_m

    def feasible(self, twist: Twist) -> tuple[Twist, str]:
        return without_sideways(twist)

    def forward(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        dx, _, turn = super().forward(turns_rad, angles)
        return dx, 0.0 - turn * self._axle_x_m, turn


class RollerKinematics(LinearKinematics):
    """Models a base on omni or mecanum wheels.

    A wheel grips along the axis of its lowest roller, and is free across it.
    """

    def __init__(self, wheels: Sequence[Wheel], rollers: Sequence[float]) -> None:
        rows = [
            [c / math.cos(roller - w.heading_rad) for c in rolling_row(w.x_m, w.y_m, roller)]
            for w, roller in zip(wheels, rollers, strict=True)
        ]
        super().__init__(wheels, rows)
        self.roller_headings_rad = tuple(rollers)


class SwerveKinematics(Kinematics):
    """Models a base whose wheels each have a steering joint of their own."""

    def __init__(self, wheels: Sequence[Wheel], pivots: Sequence[Pivot]) -> None:
        self.wheels = tuple(wheels)
        self.pivots = tuple(pivots)
        # How far to the left of its pivot each wheel stands.
        self._offsets_m = [
            (w.y_m - p.y_m) * math.cos(w.heading_rad) - (w.x_m - p.x_m) * math.sin(w.heading_rad)
            for w, p in zip(wheels, pivots, strict=True)
        ]

    def solve(self, twist: Twist, angles: Sequence[float]) -> tuple[list[float], list[float]]:
        vx, vy, wz = twist
        speeds = []
        targets = []
        for index, (wheel, pivot) in enumerate(zip(self.wheels, self.pivots, strict=True)):
            x, y = vx - wz * pivot.y_m, vy + wz * pivot.x_m
            target = now = angles[index] if angles else 0.0
            if x or y:
                # Rolling backwards is as good as forwards, so never steer past a quarter turn.
                wanted = pivot.sign * (math.atan2(y, x) - wheel.heading_rad)
                target = now + math.remainder(wanted - now, math.pi)
                if not pivot.lowest_rad - 1e-3 <= target <= pivot.highest_rad + 1e-3:
                    target -= math.copysign(math.pi, target - pivot.highest_rad)
            heading = wheel.heading_rad + pivot.sign * (now if angles else target)
            along = x * math.cos(heading) + y * math.sin(heading) - wz * self._offsets_m[index]
            speeds.append(along / wheel.radius_m)
            targets.append(target)
        return speeds, targets

    def forward(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        along = []
        across = []
        for w, p, offset_m, angle in zip(
            self.wheels, self.pivots, self._offsets_m, angles, strict=True
        ):
            heading = w.heading_rad + p.sign * angle
            a, b, c = rolling_row(p.x_m, p.y_m, heading)
            along.append([a, b, c - offset_m])
            across.append(rolling_row(p.x_m, p.y_m, heading + math.pi / 2))
        travel_m = [w.radius_m * turn for w, turn in zip(self.wheels, turns_rad, strict=True)]
        return best_fit(along + across, travel_m)


class AckermannKinematics(Kinematics):
    """Models a base that steers like a car, about a point in line with its fixed axle."""

    def __init__(
        self, wheels: Sequence[Wheel], pivots: Sequence[Pivot], axle_x_m: float, max_rad: float
    ) -> None:
        self.wheels = tuple(wheels)
        self.pivots = tuple(pivots)
        self._axle_x_m = axle_x_m
        self._tightest = min(
            1
            / (
                abs(p.x_m - axle_x_m) / math.tan(min(max_rad, p.highest_rad, -p.lowest_rad))
                + abs(p.y_m)
            )
            for p in pivots
        )

    def feasible(self, twist: Twist) -> tuple[Twist, str]:
        (vx, _, wz), reason = without_sideways(twist)
        if abs(wz) > (most := self._tightest * abs(vx)) + 1e-9:
            tight = f"its tightest turn has a radius of {1 / self._tightest:.3f} m"
            return (vx, 0.0, math.copysign(most, wz)), "; ".join(filter(None, (reason, tight)))
        return (vx, 0.0, wz), reason

    def solve(self, twist: Twist, angles: Sequence[float]) -> tuple[list[float], list[float]]:
        vx, _, wz = twist
        if not vx:
            return [0.0] * len(self.wheels), list(angles)
        curvature = min(max(wz / vx, -self._tightest), self._tightest)
        speeds = [
            vx * math.hypot(*self._course(w, curvature)) * math.cos(w.heading_rad) / w.radius_m
            for w in self.wheels
        ]
        return speeds, [p.sign * math.atan2(*self._course(p, curvature)) for p in self.pivots]

    def forward(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        """Give the move, with its curvature from the steering and its distance from the wheels."""
        curvature = fmean(
            (slope := math.tan(p.sign * angle)) / (p.x_m - self._axle_x_m + slope * p.y_m)
            for p, angle in zip(self.pivots, angles, strict=True)
        )
        per_m = np.array(self.solve((1.0, 0.0, curvature), ())[0])
        distance_m = float(per_m @ turns_rad / (per_m @ per_m))
        turn = distance_m * curvature
        return distance_m, 0.0 - turn * self._axle_x_m, turn

    def _course(self, point: Wheel | Pivot, curvature: float) -> tuple[float, float]:
        """Give a point's velocity to the left and forwards, for each unit of vx."""
        return curvature * (point.x_m - self._axle_x_m), 1 - curvature * point.y_m
