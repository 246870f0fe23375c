"""The curve through a trajectory's points."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from ...core.data.time import NS_PER_S

_Row = Sequence[float]


class Knot(NamedTuple):
    """Velocities and accelerations may be empty."""

    time_ns: int
    positions: _Row
    velocities: _Row = ()
    accelerations: _Row = ()


Setpoint = tuple[float, float, float]  # A joint's position, velocity and acceleration.


def _polynomials(start: Knot, end: Knot) -> list[tuple[float, ...]]:
    """For each joint, of the least degree that meets all that both ends give."""
    span, found = (end.time_ns - start.time_ns) / NS_PER_S, list[tuple[float, ...]]()
    for joint, (first, last) in enumerate(zip(start.positions, end.positions, strict=True)):
        mean = (last - first) / span
        if not (start.velocities and end.velocities):
            found.append((first, mean, 0, 0, 0, 0))
            continue
        v0, v1, square = start.velocities[joint], end.velocities[joint], span * span
        if not (start.accelerations and end.accelerations):
            higher = (3 * mean - 2 * v0 - v1) / span, (v0 + v1 - 2 * mean) / square
            found.append((first, v0, *higher, 0, 0))
            continue
        a0, a1 = start.accelerations[joint], end.accelerations[joint]
        # What a constant acceleration of a0 would lack at the end, each as a speed.
        far, fast, hard = mean - v0 - a0 * span / 2, v1 - v0 - a0 * span, (a1 - a0) * span
        third = (10 * far - 4 * fast + hard / 2) / square
        fourth = (7 * fast - 15 * far - hard) / (square * span)
        fifth = (6 * far - 3 * fast + hard / 2) / (square * square)
        found.append((first, v0, a0 / 2, third, fourth, fifth))
    return found


def integrated(before: Knot, knot: Knot) -> Knot:
    """Fills in positions, and velocities, from their derivatives, by the trapezoid rule."""
    if knot.positions:
        return knot
    half_s, zeros = (knot.time_ns - before.time_ns) / NS_PER_S / 2, [0.0] * len(before.positions)

    def summed(start: _Row, first_rates: _Row, last_rates: _Row) -> list[float]:
        rows = zip(start or zeros, first_rates or zeros, last_rates, strict=True)
        return [value + (first + last) * half_s for value, first, last in rows]

    speeds = knot.velocities or summed(before.velocities, before.accelerations, knot.accelerations)
    positions = summed(before.positions, before.velocities, speeds)
    return knot._replace(positions=positions, velocities=speeds)


class Spline:
    """From the first knot on. After the last it stands still there.

    `in_steps` gives each knot's positions outright, from the time of the knot before it. The way to
    the second knot is then spent waiting.
    """

    def __init__(self, knots: Sequence[Knot], in_steps: bool = False) -> None:
        self.end_ns, self._knots, self._in_steps = knots[-1].time_ns, knots, in_steps
        self._times_ns = [knot.time_ns for knot in knots]
        self._until_ns, self._from_ns = -1, 0
        self._segment: list[tuple[float, ...]] = []

    def at(self, time_ns: int) -> list[Setpoint]:
        if time_ns >= self.end_ns:
            return [(position, 0.0, 0.0) for position in self._knots[-1].positions]
        if not self._from_ns <= time_ns < self._until_ns:
            index = bisect.bisect_right(self._times_ns, time_ns)
            start, end = self._knots[index - 1 : index + 1]
            self._from_ns, self._until_ns = start.time_ns, end.time_ns
            if self._in_steps:
                self._segment = [
                    (p, 0, 0, 0, 0, 0) for p in (end if index > 1 else start).positions
                ]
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
