"""The `fibril_sim/gnss` device gives a satellite fix, with white noise and a slow drift."""

import math

from ...core.data.config import NonNegative, Positive, SensorConfig
from ...core.data.geodesy import Geodetic
from ...core.data.samples import GNSS, GnssSample
from ...core.math import rotations
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError


class GnssConfig(SensorConfig, frozen=True, kw_only=True):
    """Sets the standard deviations of a fix's noise and drift, and the drift's correlation time."""

    horizontal_noise_m: NonNegative = 0.0
    vertical_noise_m: NonNegative = 0.0
    horizontal_drift_m: NonNegative = 0.0
    vertical_drift_m: NonNegative = 0.0
    drift_time_s: Positive = 60.0


class Gnss(Device):
    """Measures a frame's latitude, longitude and altitude, from the world's place on the Earth."""

    config_type = GnssConfig
    declared_type = Geodetic
    outputs = (GNSS,)

    @classmethod
    def declare(cls, config: GnssConfig, builder: ModelBuilder) -> Geodetic:
        if builder.geodetic is None:
            raise BadInputError(
                "it needs the world's place on the Earth, as in "
                "model: {geodetic: {latitude_deg: 48.1, longitude_deg: 11.6, altitude_m: 560}}"
            )
        return builder.geodetic

    def __init__(self, config: GnssConfig, context: DeviceContext) -> None:
        self._frame = context.frame
        self._origin = context.declared
        self._noise_m = (
            config.horizontal_noise_m,
            config.horizontal_noise_m,
            config.vertical_noise_m,
        )
        self._drift_m = (
            config.horizontal_drift_m,
            config.horizontal_drift_m,
            config.vertical_drift_m,
        )
        self._noise_random = context.random("noise")
        self._drift_random = context.random("drift")
        # The drift is a Gauss-Markov process, which has its full deviation from the first sample.
        self._correlation = math.exp(-1 / (config.rate_hz * config.drift_time_s))
        self._drift = self._drift_random.standard_normal(3)

    def measure(self, world: WorldView) -> GnssSample:
        innovation = math.sqrt(1 - self._correlation**2) * self._drift_random.standard_normal(3)
        self._drift = self._correlation * self._drift + innovation
        error_m = (
            self._drift * self._drift_m + self._noise_random.standard_normal(3) * self._noise_m
        )
        return GnssSample(*self._origin.of(rotations.vec3(error_m + world.pose(self._frame).xyz_m)))
