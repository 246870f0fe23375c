"""The `fibril_sim/range` device measures one distance, as a sonar or an infrared sensor does."""

import math
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from ...core.data.config import NonNegative, Positive
from ...core.data.samples import RANGE, RangeSample
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from .range_noise import check_range, noisy_ranges
from .ray_sensor import RaySensorConfig, make_rays

_WINDOW_M = 0.02
_SPACING_RAD = math.radians(1.5)
_MAX_CIRCLES = 12


class RangeConfig(RaySensorConfig, frozen=True, kw_only=True):
    """Sets the cone, range and noise of a range finder.

    The cone is round unless `fov_vertical_rad` is given.
    """

    fov_rad: Annotated[float, Meta(ge=0, le=math.pi)]
    fov_vertical_rad: Annotated[float, Meta(ge=0, le=math.pi)] | None = None
    range_min_m: NonNegative = 0.0
    range_max_m: Positive
    range_noise_m: NonNegative = 0.0
    radiation: Literal["ultrasound", "infrared"] = "ultrasound"


def _cone(left_rad: float, up_rad: float) -> list[tuple[float, float, float]]:
    """Give unit vectors that fill a cone about X in circles, from its two half angles."""
    circles = min(math.ceil(max(left_rad, up_rad) / _SPACING_RAD), _MAX_CIRCLES)
    directions = [(1.0, 0.0, 0.0)]
    for circle in range(1, circles + 1):
        for around in (math.tau * ray / (8 * circle) for ray in range(8 * circle)):
            left = left_rad * math.cos(around)
            up = up_rad * math.sin(around)
            off_rad = math.hypot(left, up) * circle / circles
            side_rad = math.atan2(up, left)
            across = math.sin(off_rad)
            y, z = across * math.cos(side_rad), across * math.sin(side_rad)
            directions.append((math.cos(off_rad), y, z))
    return directions


class Range(Device):
    """Measures the distance to the nearest thing within a cone."""

    config_type = RangeConfig
    outputs = (RANGE,)

    def __init__(self, config: RangeConfig, context: DeviceContext) -> None:
        check_range(config.range_min_m, config.range_max_m)
        vertical_rad = (
            config.fov_rad if config.fov_vertical_rad is None else config.fov_vertical_rad
        )
        directions = _cone(config.fov_rad / 2, vertical_rad / 2)
        self._config = config
        self._random = context.random("range")
        self._rays = make_rays(config, context, np.array(directions), config.range_max_m)
        self._rays.see_through_own(max(config.range_min_m, _WINDOW_M))

    def measure(self, world: WorldView) -> RangeSample:
        config = self._config
        distances_m = self._rays.distances_m
        self._rays.cast(0, len(distances_m))
        nearest_m = distances_m.min(initial=math.inf, where=distances_m >= 0, keepdims=True)
        limits_m = config.range_min_m, config.range_max_m
        return RangeSample(
            noisy_ranges(nearest_m, limits_m, config.range_noise_m, self._random).item()
        )
