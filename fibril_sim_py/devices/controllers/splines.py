"""Interpolates between the points of a trajectory."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from ...core.data.time import NS_PER_S

_Row = Sequence[float]


class Knot(NamedTuple):
    """A knot is the state of all joints at one time. Velocities and accelerations may be empty."""

    time_ns: int
    positions: _Row
    velocities: _Row = ()
    accelerations: _Row = ()


Setpoint = tuple[float, float, float]  # A joint's position, velocity and acceleration.


def _polynomials(start: Knot, end: Knot) -> list[tuple[float, ...]]:
    """Give each joint's six coefficients for a segment, with the constant term first.

    The polynomial has the lowest degree that matches all that both knots give: linear, cubic or
    quintic.
    """
    span = (end.time_ns - start.time_ns) / NS_PER_S
    polynomials: list[tuple[float, ...]] = []
    for joint, (first, last) in enumerate(zip(start.positions, end.positions, strict=True)):
        mean_speed = (last - first) / span
        if not (start.velocities and end.velocities):
            polynomials.append((first, mean_speed, 0, 0, 0, 0))
            continue
        v0 = start.velocities[joint]
        v1 = end.velocities[joint]
        square = span * span
        if not (start.accelerations and end.accelerations):
            higher = (3 * mean_speed - 2 * v0 - v1) / span, (v0 + v1 - 2 * mean_speed) / square
            polynomials.append((first, v0, *higher, 0, 0))
            continue
        a0, a1 = start.accelerations[joint], end.accelerations[joint]
        # A constant acceleration of a0 would miss the end by these gaps, each scaled to a speed.
        position_gap = mean_speed - v0 - a0 * span / 2
        velocity_gap = v1 - v0 - a0 * span
        acceleration_gap = (a1 - a0) * span
        third = (10 * position_gap - 4 * velocity_gap + acceleration_gap / 2) / square
        fourth = (7 * velocity_gap - 15 * position_gap - acceleration_gap) / (square * span)
        fifth = (6 * position_gap - 3 * velocity_gap + acceleration_gap / 2) / (square * square)
        polynomials.append((first, v0, a0 / 2, third, fourth, fifth))
    return polynomials


def integrated(before: Knot, knot: Knot) -> Knot:
    """Fill in a knot's positions, and velocities, from their derivatives by the trapezoid rule."""
    if knot.positions:
        return knot
    half_s = (knot.time_ns - before.time_ns) / NS_PER_S / 2
    zeros = [0.0] * len(before.positions)

    def summed(start: _Row, first_rates: _Row, last_rates: _Row) -> list[float]:
        rows = zip(start or zeros, first_rates or zeros, last_rates, strict=True)
        return [value + (first + last) * half_s for value, first, last in rows]

    speeds = knot.velocities or summed(before.velocities, before.accelerations, knot.accelerations)
    positions = summed(before.positions, before.velocities, speeds)
    return knot._replace(positions=positions, velocities=speeds)


class Spline:
    """Gives the joints' setpoints at any time from the first knot on.

    After the last knot it stands still there. With `in_steps` it does not interpolate, but gives
    each knot's positions from the time of the knot before it. The first segment is the exception:
    it waits at the first knot.
    """

    def __init__(self, knots: Sequence[Knot], in_steps: bool = False) -> None:
        self.end_ns = knots[-1].time_ns
        self._knots = knots
        self._in_steps = in_steps
        self._times_ns = [knot.time_ns for knot in knots]
        self._until_ns = -1
        self._from_ns = 0
        self._segment: list[tuple[float, ...]] = []

    def at(self, time_ns: int) -> list[Setpoint]:
        if time_ns >= self.end_ns:
            return [(position, 0.0, 0.0) for position in self._knots[-1].positions]
        if not self._from_ns <= time_ns < self._until_ns:
            index = bisect.bisect_right(self._times_ns, time_ns)
            start, end = self._knots[index - 1 : index + 1]
            self._from_ns = start.time_ns
            self._until_ns = end.time_ns
            if self._in_steps:
                held = end if index > 1 else start
                self._segment = [(position, 0, 0, 0, 0, 0) for position in held.positions]
            else:
                self._segment = _polynomials(start, end)
        t = (time_ns - self._from_ns) / NS_PER_S
        return [
            (
                a + t * (b + t * (c + t * (d + t * (e + t * f)))),
                b + t * (2 * c + t * (3 * d + t * (4 * e + t * 5 * f))),
                2 * c + t * (6 * d + t * (12 * e + t * 20 * f)),
            )
            for a, b, c, d, e, f in self._segment
        ]
