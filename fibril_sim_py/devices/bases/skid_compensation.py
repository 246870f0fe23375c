"""Makes up for skidding by reading the base's true motion, and tells when that is not enough."""

from msgspec import Struct

from ...core.data.time import NS_PER_S
from ...core.physics.world_view import WorldView
from ...core.plugin.device import DeviceContext
from ..actuation.servos import clip
from .kinematics import Twist


class SkidTuning(Struct, frozen=True):
    period_ns: int = 10_000_000
    turn_response_s: float = 0.1
    creep_response_s: float = 0.3
    most_turn_boost: float = 4
    # A turn falls short when it is slower by this share and this rate, for this long.
    short_share: float = 0.04
    short_radps: float = 0.005
    short_ns: int = 1_500_000_000


class SkidCorrection:
    """Skidding loses part of each turn, and with an uneven load it also creeps."""

    def __init__(self, tuning: SkidTuning, context: DeviceContext, arm_m: float) -> None:
        self._tuning, self._frame, self._arm_m = tuning, context.frame, arm_m
        self._observed_ns = self._kept_up_ns = context.world.time_ns
        self._turn_boost_radps = self._speed_boost_mps = 0.0
        self._made_mps = self._made_radps = 0.0  # Smoothed.

    def corrected(self, twist: Twist) -> Twist:
        vx, vy, wz = twist
        return vx + self._speed_boost_mps, vy, wz + self._turn_boost_radps

    def observe(self, world: WorldView, twist: Twist) -> bool:
        """Gives whether the correction has been renewed."""
        tuning, elapsed_ns = self._tuning, world.time_ns - self._observed_ns
        if elapsed_ns < tuning.period_ns:
            return False
        self._observed_ns, elapsed_s = world.time_ns, elapsed_ns / NS_PER_S
        (vx, _, wz), ((made_mps, _, _), (_, _, made_radps)) = twist, world.velocity(self._frame)
        share = min(1.0, elapsed_s / tuning.turn_response_s)
        turn = self._turn_boost_radps + (wz - made_radps) * share
        speed = self._speed_boost_mps + (vx - made_mps) * elapsed_s / tuning.creep_response_s
        self._turn_boost_radps = clip(turn, tuning.most_turn_boost * abs(wz))
        self._speed_boost_mps = clip(speed, abs(self._turn_boost_radps) * self._arm_m)
        self._made_mps += (made_mps - self._made_mps) * share
        self._made_radps += (made_radps - self._made_radps) * share
        short_radps = wz - self._made_radps if wz > 0 else self._made_radps - wz
        if not wz or short_radps <= max(tuning.short_share * abs(wz), tuning.short_radps):
            self._kept_up_ns = world.time_ns
        return True

    def shortfall(self) -> Twist | None:
        """What the base makes of a turn that it has long fallen short of. The wait restarts."""
        if self._observed_ns - self._kept_up_ns < self._tuning.short_ns:
            return None
        self._kept_up_ns = self._observed_ns
        return self._made_mps, 0.0, self._made_radps
