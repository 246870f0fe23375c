"""`fibril_sim/stays_in` expects a frame never to leave a region."""

import math

from ..core.data.config import Config, Name, Region
from ..core.math.rotations import ZERO
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Invariant, Margin
from .sides import frames_of


class StaysInConfig(Config, frozen=True, kw_only=True):
    """Sets the frame, robot or group of objects, and the region in which it must stay."""

    frame: Name
    region: Region


class StaysIn(Invariant):
    """Fails once a watched frame is outside the region, and keeps the worst position."""

    config_type = StaysInConfig

    def __init__(self, config: StaysInConfig, names: NameResolver) -> None:
        self._config = config
        self._frames = frames_of(names, config.frame)
        self._min_depth_m = math.inf
        self._worst_name = ""
        self._worst_position = ZERO

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        for name, frame in self._frames.items():
            is_there = world.is_there(frame)
            self.note_presence(self._config.frame, is_there)
            position = world.pose(frame).xyz_m
            if not is_there:
                continue
            depth_m = self._config.region.depth_m(position)
            if depth_m < self._min_depth_m:
                self._min_depth_m = depth_m
                self._worst_name = name
                self._worst_position = position
        return (False, "") if self._min_depth_m < 0 else None

    def margin_so_far(self) -> Margin | None:
        where = ", ".join(f"{value:.2f}" for value in self._worst_position)
        description = f"{self._worst_name} was furthest out at {where}"
        return (
            Margin(self._min_depth_m, "m", description, (self._worst_name,))
            if self._worst_name
            else None
        )
