"""Shapes a joint's targets, so that they keep to its limits on acceleration and jerk."""

import math
from collections import deque

from ...core.data.model_source import RampLimits

_LONGEST_SMOOTHING_STEPS = 100_000
_CRUISE = 0.99  # A servo at its velocity limit could never make up a lag.


class Ramp:
    """Gives a target for each step that keeps to the limits, starting from rest.

    Its speed rises and falls at the limits. A moving average over the last steps then spreads each
    change of acceleration, which bounds the jerk and never overshoots.
    """

    def __init__(self, limits: RampLimits, max_speed: float, step_s: float, start: float) -> None:
        self._step_s = step_s
        self._max_speed = max_speed
        # With a limit on jerk alone, it takes the acceleration that suits a change to full speed.
        fallback = math.sqrt((limits.jerk or math.inf) * max_speed)
        self._acceleration = limits.acceleration or fallback
        self._deceleration = limits.deceleration or fallback
        swing = 2 * max(self._acceleration, self._deceleration)
        steps = swing / limits.jerk / step_s if limits.jerk and math.isfinite(swing) else 1
        self._recent = deque([start] * math.ceil(min(steps, _LONGEST_SMOOTHING_STEPS)))
        self._sum = math.fsum(self._recent)
        self._position = start
        self._speed = 0.0

    def restart(self, start: float, speed: float = 0.0) -> None:
        """Reset the ramp as though it had given `start` for a long time."""
        self._recent = deque([start] * len(self._recent))
        self._sum = math.fsum(self._recent)
        self._position = start
        self._speed = speed

    def speed_towards(self, target: float) -> float:
        """Advance one step towards a target speed, and give the speed for that step."""
        self._change_speed(target)
        return self._smoothed(self._speed)

    def position_towards(self, target: float) -> float:
        """Advance one step towards a target position, and give the position for that step."""
        distance = target - self._position
        drop = self._deceleration * self._step_s
        speed = abs(distance) / self._step_s
        if speed > drop:
            # From this speed, whole steps of braking cover exactly the distance.
            steps = math.floor((math.sqrt(1 + 8 * speed / drop) - 1) / 2)
            speed = speed / (steps + 1) + drop * steps / 2
        self._change_speed(math.copysign(min(speed, _CRUISE * self._max_speed), distance))
        self._position += self._speed * self._step_s
        return self._smoothed(self._position)

    def _change_speed(self, wanted: float) -> None:
        if wanted * self._speed < 0:
            wanted = 0.0
        max_change = (
            self._acceleration if abs(wanted) > abs(self._speed) else self._deceleration
        ) * self._step_s
        self._speed += min(max(wanted - self._speed, -max_change), max_change)

    def _smoothed(self, value: float) -> float:
        """Add a value to the moving average, and give that average."""
        self._sum += value - self._recent.popleft()
        self._recent.append(value)
        return self._sum / len(self._recent)
