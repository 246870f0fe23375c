"""`fibril_sim/reaches`: a frame comes near a point in time."""

import math

from ..core.config import Config, Name, Positive
from ..core.expectation import Expectation
from ..core.names import Scope
from ..core.rotations import Vec3
from ..core.time import to_ns
from ..core.world import WorldView


class ReachesConfig(Config, frozen=True, kw_only=True):
    frame: Name
    xyz_m: Vec3
    within_m: Positive
    by_s: Positive


class Reaches(Expectation):
    config_type = ReachesConfig

    def __init__(self, config: ReachesConfig, names: Scope) -> None:
        self._config, self._deadline_ns = config, to_ns(config.by_s)
        self._frame = names.frame(config.frame, "frame")
        self._nearest_m = math.inf

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        config, time_ns = self._config, world.episode_time_ns
        if time_ns <= self._deadline_ns:
            distance_m = math.dist(world.pose(self._frame).xyz_m, config.xyz_m)
            self._nearest_m = min(self._nearest_m, distance_m)
            if distance_m <= config.within_m:
                return True, f"{config.frame} is {distance_m:.3f} m from the goal"
        if time_ns < self._deadline_ns:
            return None
        return False, (
            f"{config.frame} came no nearer than {self._nearest_m:.3f} m to the goal, "
            f"and not within {config.within_m:g} m"
        )
