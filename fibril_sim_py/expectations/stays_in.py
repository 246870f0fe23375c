"""`fibril_sim/stays_in`: a frame never leaves a region."""

import math

from ..core.config import Config, Name, Region
from ..core.expectation import Expectation, Margin
from ..core.names import Scope
from ..core.rotations import ZERO
from ..core.world import WorldView


class StaysInConfig(Config, frozen=True, kw_only=True):
    frame: Name
    region: Region


class StaysIn(Expectation):
    config_type = StaysInConfig

    def __init__(self, config: StaysInConfig, names: Scope) -> None:
        self._config, self._frame = config, names.frame(config.frame, "frame")
        self._depth_m, self._where = math.inf, ZERO

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        place = world.pose(self._frame).xyz_m
        if (depth_m := self._config.region.depth_m(place)) < self._depth_m:
            self._depth_m, self._where = depth_m, place
        return (False, "") if depth_m < 0 else None

    def margin_so_far(self) -> Margin | None:
        where = ", ".join(f"{value:.2f}" for value in self._where)
        words = f"{self._config.frame} was furthest out at {where}"
        return Margin(self._depth_m, "m", words) if self._depth_m < math.inf else None
