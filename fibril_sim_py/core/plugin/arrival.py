"""Decides when a joint has arrived, from what is observed and never from what was commanded."""

from ..data.config import Config, NonNegative
from ..data.time import to_ns

_ROUNDING = 1e-12  # 0.25 - 0.245 is a little over 0.005 in floating point.


class ArrivalConfig(Config, frozen=True, kw_only=True):
    """Sets when a joint counts as having arrived at its target.

    It must stay within both tolerances for `hold_s`. Each bound is inclusive, and the tolerances
    are in the joint's SI unit.
    """

    tolerance: NonNegative = 0.005
    speed_tolerance: NonNegative = 0.01
    hold_s: NonNegative = 0.2


class Arrival:
    """Watches one joint approach one target."""

    def __init__(self, config: ArrivalConfig, target: float) -> None:
        self.target = target
        self._config = config
        self._hold_ns = to_ns(config.hold_s)
        self._inside_since_ns: int | None = None

    def is_within_bounds(self, position: float, speed: float) -> bool:
        return (
            abs(position - self.target) <= self._config.tolerance + _ROUNDING
            and abs(speed) <= self._config.speed_tolerance + _ROUNDING
        )

    def observe(self, position: float, speed: float, time_ns: int) -> bool:
        """Tell whether every observation for `hold_s` up to this one was within the bounds."""
        if not self.is_within_bounds(position, speed):
            self._inside_since_ns = None
            return False
        if self._inside_since_ns is None:
            self._inside_since_ns = time_ns
        return time_ns - self._inside_since_ns >= self._hold_ns
