"""`fibril_sim/stays_in`: a frame never leaves a region."""

import math

from ..core.data.config import Config, Name, Region
from ..core.math.rotations import ZERO
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Invariant, Margin
from .sides import frames_of


class StaysInConfig(Config, frozen=True, kw_only=True):
    frame: Name
    region: Region


class StaysIn(Invariant):
    config_type = StaysInConfig

    def __init__(self, config: StaysInConfig, names: NameResolver) -> None:
        self._config, self._frames = config, frames_of(names, config.frame)
        self._depth_m, self._who, self._where = math.inf, "", ZERO

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        for name, frame in self._frames.items():
            self.note_presence(self._config.frame, is_there := world.is_there(frame))
            place = world.pose(frame).xyz_m
            if is_there and (depth_m := self._config.region.depth_m(place)) < self._depth_m:
                self._depth_m, self._who, self._where = depth_m, name, place
        return (False, "") if self._depth_m < 0 else None

    def margin_so_far(self) -> Margin | None:
        where = ", ".join(f"{value:.2f}" for value in self._where)
        words = f"{self._who} was furthest out at {where}"
        return Margin(self._depth_m, "m", words, (self._who,)) if self._who else None
