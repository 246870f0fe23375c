"""`fibril_sim/reaches` expects a frame to come near a point in time, and perhaps to stay there."""

import math

from ..core.data.config import Config, Name, NonNegative, Point, Positive
from ..core.data.time import NS_PER_S, to_ns
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Expectation, Margin


class ReachesConfig(Config, frozen=True, kw_only=True):
    """Sets the point that a frame must reach, how near, by when, and for how long it must stay.

    With two numbers, its height does not count. With a yaw, it must also face that way.
    """

    frame: Name
    xyz_m: Point
    within_m: Positive
    yaw_rad: float | None = None
    within_rad: Positive = 0.25
    by_s: Positive
    hold_s: NonNegative = 0.0

    def __post_init__(self) -> None:
        if self.hold_s >= self.by_s:
            raise ValueError("the hold must be over by by_s, so hold_s must be less")


class Reaches(Expectation):
    """Is met when the frame has stayed near the point for `hold_s`, by the deadline."""

    config_type = ReachesConfig

    def __init__(self, config: ReachesConfig, names: NameResolver) -> None:
        self._config = config
        self._deadline_ns = to_ns(config.by_s)
        self._frame = names.origin(config.frame, "frame")
        self._nearest_m = math.inf
        self._least_turn_rad = math.inf  # This is measured only near the point.
        self._hold_ns = to_ns(config.hold_s)
        self._entered_ns: int | None = None
        self._longest_stay_ns = -1
        self._spare_ns = -1

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        config = self._config
        time_ns = world.episode_time_ns
        if time_ns <= self._deadline_ns:
            distance_m = self._distance_m(world)
            self._nearest_m = min(self._nearest_m, distance_m)
            turn_rad = self._turn_rad(world) if distance_m <= config.within_m else math.inf
            self._least_turn_rad = min(self._least_turn_rad, turn_rad)
            if turn_rad > config.within_rad:
                self._entered_ns = None
            else:
                if self._entered_ns is None:
                    self._entered_ns = time_ns
                self._longest_stay_ns = max(self._longest_stay_ns, time_ns - self._entered_ns)
            if self._longest_stay_ns >= self._hold_ns:
                self._spare_ns = self._deadline_ns - time_ns
                return True, f"{config.frame} is {distance_m:.3f} m from the goal"
        if time_ns < self._deadline_ns:
            return None
        if self._longest_stay_ns >= 0:
            held = f"{self._longest_stay_ns / NS_PER_S:g} s, and not for {config.hold_s:g} s"
            return False, f"{config.frame} stayed at the goal for {held}"
        if self._least_turn_rad < math.inf:
            turn_deg = math.degrees(self._least_turn_rad)
            return (
                False,
                f"{config.frame} was at the goal, but faced {turn_deg:.1f} deg off at best",
            )
        if self._nearest_m == math.inf:
            return False, f"{config.frame} was never there"
        return False, (
            f"{config.frame} came no nearer than {self._nearest_m:.3f} m to the goal, "
            f"and not within {config.within_m:g} m"
        )

    def holds_at_start(self, world: WorldView) -> bool:
        is_near = self._distance_m(world) <= self._config.within_m
        return is_near and self._turn_rad(world) <= self._config.within_rad

    def _distance_m(self, world: WorldView) -> float:
        if not world.is_there(self._frame):
            return math.inf
        goal_m = self._config.xyz_m
        return math.dist(world.pose(self._frame).xyz_m[: len(goal_m)], goal_m)

    def _turn_rad(self, world: WorldView) -> float:
        if (yaw_rad := self._config.yaw_rad) is None:
            return 0.0
        return abs(math.remainder(world.pose(self._frame).yaw_rad - yaw_rad, math.tau))

    def margin_so_far(self) -> Margin | None:
        """Give the time that was left, or else the time, angle or distance that was lacking."""
        if self._spare_ns >= 0:
            return Margin(self._spare_ns / NS_PER_S, "s")
        if self._longest_stay_ns >= 0:
            return Margin((self._longest_stay_ns - self._hold_ns) / NS_PER_S, "s")
        if self._least_turn_rad < math.inf:
            return Margin(self._config.within_rad - self._least_turn_rad, "rad")
        lacking_m = self._config.within_m - self._nearest_m
        return Margin(lacking_m, "m") if math.isfinite(lacking_m) else None
