"""`fibril_sim/upright`: a frame's Z axis never leans too far from the world's."""

import math
from typing import Annotated

from msgspec import Meta

from ..core.data.config import Config, Name
from ..core.math import rotations
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Invariant, Margin
from .sides import frames_of


class UprightConfig(Config, frozen=True, kw_only=True):
    frame: Name
    most_tilt_rad: Annotated[float, Meta(gt=0, lt=math.pi)] = math.radians(30)


class Upright(Invariant):
    config_type = UprightConfig

    def __init__(self, config: UprightConfig, names: NameResolver) -> None:
        self._config, self._frames = config, frames_of(names, config.frame)
        self._tilt_rad, self._who = 0.0, config.frame

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        for name, frame in self._frames.items():
            self.note_presence(self._config.frame, is_there := world.is_there(frame))
            x, y, z = rotations.rotate(world.pose(frame).quat_wxyz, (0, 0, 1))
            if is_there and (tilt_rad := math.atan2(math.hypot(x, y), z)) > self._tilt_rad:
                self._tilt_rad, self._who = tilt_rad, name
        return (False, "") if self._tilt_rad > self._config.most_tilt_rad else None

    def margin_so_far(self) -> Margin | None:
        words = f"{self._who} leaned by {math.degrees(self._tilt_rad):.1f} deg"
        margin_rad = self._config.most_tilt_rad - self._tilt_rad
        return None if self.awaited else Margin(margin_rad, "rad", words, (self._who,))
