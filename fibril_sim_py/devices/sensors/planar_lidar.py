"""The `fibril_sim/planar_lidar` device is a spinning range finder that scans in a plane."""

import functools
import math
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from ...core.data.config import NonNegative, Positive
from ...core.data.samples import PLANAR_LIDAR, PlanarLidarSample
from ...core.data.time import NS_PER_S
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext, NotBefore
from ...errors import BadInputError
from .range_noise import check_range, noisy_ranges
from .ray_sensor import RaySensorConfig, make_rays


class PlanarLidarConfig(RaySensorConfig, frozen=True, kw_only=True):
    """Sets the beams, range and noise of a planar lidar. Both end angles are beams.

    With `rolling`, each beam is measured at its own time. Without it, all are measured at once.
    """

    beams: Annotated[int, Meta(ge=2, le=100_000)]
    angle_min_rad: float
    angle_max_rad: float
    range_min_m: NonNegative = 0.0
    range_max_m: Positive
    range_noise_m: NonNegative = 0.0
    rolling: bool = True
    housing_m: NonNegative = 0.0


def _check(config: PlanarLidarConfig) -> None:
    """Raise `BadInputError` if the angles or the range limits make no valid scan."""
    span_rad = config.angle_max_rad - config.angle_min_rad
    if span_rad <= 0:
        raise BadInputError("the last angle must be above the first", "angle_max_rad")
    if span_rad >= math.tau - 1e-9:
        end_rad = config.angle_min_rad + math.tau * (1 - 1 / config.beams)
        raise BadInputError(
            "both end angles are beams, so a whole turn would measure one direction twice; "
            f"use angle_max_deg: {math.degrees(end_rad):.9g} (angle_max_rad: {end_rad:.9g})",
            "angle_max_rad",
        )
    check_range(config.range_min_m, config.range_max_m)


@functools.lru_cache(maxsize=4)  # The robots of a fleet have the same.
def _directions(first_rad: float, last_rad: float, beams: int) -> NDArray[np.float64]:
    angles = np.linspace(first_rad, last_rad, beams).tolist()
    return np.array([(math.cos(angle), math.sin(angle), 0.0) for angle in angles])


class PlanarLidar(Device):
    """Casts each beam when its time comes, and gives a sample when the scan is complete."""

    config_type = PlanarLidarConfig
    outputs = (PLANAR_LIDAR,)

    def __init__(self, config: PlanarLidarConfig, context: DeviceContext) -> None:
        _check(config)
        directions = _directions(config.angle_min_rad, config.angle_max_rad, config.beams)
        increment_rad = (config.angle_max_rad - config.angle_min_rad) / (config.beams - 1)
        increment_s = increment_rad / (math.tau * config.rate_hz) if config.rolling else 0.0
        self._config = config
        self._increments = (increment_rad, increment_s)
        self._increment_ns = increment_s * NS_PER_S
        self._rays = make_rays(config, context, directions, config.range_max_m)
        if config.housing_m:
            self._rays.see_through_own(config.housing_m)
        self._random = context.random("range")

    def measure(self, world: WorldView) -> PlanarLidarSample | NotBefore:
        ends_ns = self._rays.roll(world.nominal_time_ns, world.time_ns, self._increment_ns, 1)
        return self._scan() if ends_ns is None else NotBefore(ends_ns)

    def _scan(self) -> PlanarLidarSample:
        """Make the sample from the finished scan."""
        config = self._config
        limits_m = config.range_min_m, config.range_max_m
        ranges32 = noisy_ranges(
            self._rays.distances_m, limits_m, config.range_noise_m, self._random
        )
        return PlanarLidarSample(
            config.angle_min_rad,
            config.angle_max_rad,
            *self._increments,
            1 / config.rate_hz,
            config.range_min_m,
            config.range_max_m,
            ranges32.tobytes(),
        )
