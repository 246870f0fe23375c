"""`fibril_sim/reaches`: a frame comes near a point in time, and perhaps stays there."""

import math

from ..core.data.config import Config, Name, NonNegative, Positive
from ..core.data.time import NS_PER_S, to_ns
from ..core.math.rotations import Vec3
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Expectation, Margin


class ReachesConfig(Config, frozen=True, kw_only=True):
    frame: Name
    xyz_m: Vec3
    within_m: Positive
    by_s: Positive
    hold_s: NonNegative = 0.0

    def __post_init__(self) -> None:
        if self.hold_s >= self.by_s:
            raise ValueError("the hold must be over by by_s, so hold_s must be less")


class Reaches(Expectation):
    config_type = ReachesConfig

    def __init__(self, config: ReachesConfig, names: NameResolver) -> None:
        self._config, self._deadline_ns = config, to_ns(config.by_s)
        self._frame = names.origin(config.frame, "frame")
        self._nearest_m, self._hold_ns = math.inf, to_ns(config.hold_s)
        self._since_ns: int | None = None
        self._longest_ns, self._spare_ns = -1, -1

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        config, time_ns = self._config, world.episode_time_ns
        if time_ns <= self._deadline_ns:
            distance_m = self._distance_m(world)
            self._nearest_m = min(self._nearest_m, distance_m)
            if distance_m > config.within_m:
                self._since_ns = None
            else:
                self._since_ns = time_ns if self._since_ns is None else self._since_ns
                self._longest_ns = max(self._longest_ns, time_ns - self._since_ns)
            if self._longest_ns >= self._hold_ns:
                self._spare_ns = self._deadline_ns - time_ns
                return True, f"{config.frame} is {distance_m:.3f} m from the goal"
        if time_ns < self._deadline_ns:
            return None
        if self._longest_ns >= 0:
            held = f"{self._longest_ns / NS_PER_S:g} s, and not for {config.hold_s:g} s"
            return False, f"{config.frame} stayed at the goal for {held}"
        if self._nearest_m == math.inf:
            return False, f"{config.frame} was never there"
        return False, (
            f"{config.frame} came no nearer than {self._nearest_m:.3f} m to the goal, "
            f"and not within {config.within_m:g} m"
        )

    def holds_at_start(self, world: WorldView) -> bool:
        return self._distance_m(world) <= self._config.within_m

    def _distance_m(self, world: WorldView) -> float:
        if not world.is_there(self._frame):
            return math.inf
        return math.dist(world.pose(self._frame).xyz_m, self._config.xyz_m)

    def margin_so_far(self) -> Margin | None:
        """The time that was left; or else the time or the distance that was lacking."""
        if self._spare_ns >= 0:
            return Margin(self._spare_ns / NS_PER_S, "s")
        if self._longest_ns >= 0:
            return Margin((self._longest_ns - self._hold_ns) / NS_PER_S, "s")
        lacking_m = self._config.within_m - self._nearest_m
        return Margin(lacking_m, "m") if math.isfinite(lacking_m) else None
