"""`fibril_sim/upright`: a frame's Z axis never leans too far from the world's."""

import math
from typing import Annotated

from msgspec import Meta

from ..core import rotations
from ..core.config import Config, Name
from ..core.expectation import Expectation, Margin
from ..core.names import Scope
from ..core.world import WorldView


class UprightConfig(Config, frozen=True, kw_only=True):
    frame: Name
    most_tilt_rad: Annotated[float, Meta(gt=0, lt=math.pi)] = math.radians(30)


class Upright(Expectation):
    config_type = UprightConfig

    def __init__(self, config: UprightConfig, names: Scope) -> None:
        self._config, self._frame, self._tilt_rad = config, names.frame(config.frame, "frame"), 0.0

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        x, y, z = rotations.rotate(world.pose(self._frame).quat_wxyz, (0, 0, 1))
        self._tilt_rad = max(self._tilt_rad, math.atan2(math.hypot(x, y), z))
        return (False, "") if self._tilt_rad > self._config.most_tilt_rad else None

    def margin_so_far(self) -> Margin:
        words = f"{self._config.frame} leaned by {math.degrees(self._tilt_rad):.1f} deg"
        return Margin(self._config.most_tilt_rad - self._tilt_rad, "rad", words)
