"""`fibril_sim/upright` expects a frame's Z axis never to lean too far from the world's."""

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
    """Sets the frame, robot or group of objects, and the largest tilt that it may have."""

    frame: Name
    most_tilt_rad: Annotated[float, Meta(gt=0, lt=math.pi)] = math.radians(30)


class Upright(Invariant):
    """Fails once a watched frame tilts beyond the limit, and keeps the worst tilt."""

    config_type = UprightConfig

    def __init__(self, config: UprightConfig, names: NameResolver) -> None:
        self._config = config
        self._frames = frames_of(names, config.frame)
        self._worst_tilt_rad = 0.0
        self._worst_name = config.frame

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        for name, frame in self._frames.items():
            is_there = world.is_there(frame)
            self.note_presence(self._config.frame, is_there)
            x, y, z = rotations.rotate(world.pose(frame).quat_wxyz, (0, 0, 1))
            if not is_there:
                continue
            tilt_rad = math.atan2(math.hypot(x, y), z)
            if tilt_rad > self._worst_tilt_rad:
                self._worst_tilt_rad = tilt_rad
                self._worst_name = name
        return (False, "") if self._worst_tilt_rad > self._config.most_tilt_rad else None

    def margin_so_far(self) -> Margin | None:
        description = f"{self._worst_name} leaned by {math.degrees(self._worst_tilt_rad):.1f} deg"
        margin_rad = self._config.most_tilt_rad - self._worst_tilt_rad
        return None if self.awaited else Margin(margin_rad, "rad", description, (self._worst_name,))
