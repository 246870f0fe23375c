"""Compensates for skidding by reading the base's true motion, and tells when that is not enough."""

from msgspec import Struct, field

from ...core.data.time import NS_PER_S
from ...core.physics.world_view import WorldView
from ...core.plugin.device import DeviceContext
from ..actuation.servos import clip
from .kinematics import Twist


class SkidTuning(Struct, frozen=True):
    """Holds the period, time constants and thresholds of the skid correction."""

    period_ns: int = 10_000_000
    turn_response_s: float = 0.1
    creep_response_s: float = 0.3
    max_turn_boost: float = field(default=4, name="most_turn_boost")
    # A turn falls short when it is slower by this share and this rate, for this long.
    short_share: float = 0.04
    short_radps: float = 0.005
    short_ns: int = 1_500_000_000


class SkidCorrection:
    """Adds to a base's commanded twist until its true motion matches the command.

    Skidding loses part of each turn, and with an uneven load it also makes the base creep.
    """

    def __init__(self, tuning: SkidTuning, context: DeviceContext, arm_m: float) -> None:
        self._tuning = tuning
        self._frame = context.frame
        self._arm_m = arm_m
        self._observed_ns = self._kept_up_ns = context.world.time_ns
        self._turn_boost_radps = self._speed_boost_mps = 0.0
        self._actual_mps = self._actual_radps = 0.0  # These are low-pass filtered.

    def corrected(self, twist: Twist) -> Twist:
        vx, vy, wz = twist
        return vx + self._speed_boost_mps, vy, wz + self._turn_boost_radps

    def observe(self, world: WorldView, twist: Twist) -> bool:
        """Update the correction from the true velocity once a period, and tell whether it did."""
        tuning = self._tuning
        elapsed_ns = world.time_ns - self._observed_ns
        if elapsed_ns < tuning.period_ns:
            return False
        self._observed_ns = world.time_ns
        elapsed_s = elapsed_ns / NS_PER_S
        vx, _, wz = twist
        (actual_mps, _, _), (_, _, actual_radps) = world.velocity(self._frame)
        share = min(1.0, elapsed_s / tuning.turn_response_s)
        turn = self._turn_boost_radps + (wz - actual_radps) * share
        speed = self._speed_boost_mps + (vx - actual_mps) * elapsed_s / tuning.creep_response_s
        self._turn_boost_radps = clip(turn, tuning.max_turn_boost * abs(wz))
        self._speed_boost_mps = clip(speed, abs(self._turn_boost_radps) * self._arm_m)
        self._actual_mps += (actual_mps - self._actual_mps) * share
        self._actual_radps += (actual_radps - self._actual_radps) * share
        short_radps = wz - self._actual_radps if wz > 0 else self._actual_radps - wz
        if not wz or short_radps <= max(tuning.short_share * abs(wz), tuning.short_radps):
            self._kept_up_ns = world.time_ns
        return True

    def shortfall(self) -> Twist | None:
        """Give the twist that the base achieves, if its turn has long been too slow, or else None.

        Giving a twist restarts the wait.
        """
        if self._observed_ns - self._kept_up_ns < self._tuning.short_ns:
            return None
        self._kept_up_ns = self._observed_ns
        return self._actual_mps, 0.0, self._actual_radps
