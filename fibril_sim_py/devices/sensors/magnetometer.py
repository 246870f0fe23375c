"""The `fibril_sim/magnetometer` device measures the Earth's field, in the sensor's axes."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...core.data.config import NonNegative, SensorConfig
from ...core.data.geodesy import turned
from ...core.data.samples import MAGNETOMETER, MagnetometerSample
from ...core.math import rotations
from ...core.math.rng import with_noise
from ...core.math.rotations import ZERO, Vec3
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder

_EQUATOR_T = 3e-5
_USUAL_LATITUDE_DEG = 45.0
_Tesla = Annotated[float, Meta(ge=-0.01, le=0.01)]  # More is meant as gauss or microtesla.


class MagnetometerConfig(SensorConfig, frozen=True, kw_only=True):
    """Sets the magnetic field, as east, north and up, and the sensor's noise and bias, in tesla."""

    field_t: tuple[_Tesla, _Tesla, _Tesla] | None = None
    noise_t: NonNegative = 0.0
    bias_t: Vec3 = ZERO


class Magnetometer(Device):
    """Rotates a constant field into the sensor's axes, and adds bias and noise."""

    config_type = MagnetometerConfig
    declared_type = Vec3
    outputs = (MAGNETOMETER,)

    @classmethod
    def declare(cls, config: MagnetometerConfig, builder: ModelBuilder) -> Vec3:
        """Give the field in the world's axes.

        By default it is a dipole's, along the Earth's axis.
        """
        place = builder.geodetic
        latitude = math.radians(place.latitude_deg if place else _USUAL_LATITUDE_DEG)
        north = math.cos(latitude)
        up = -2 * math.sin(latitude)
        east_t, north_t, up_t = config.field_t or (0.0, north * _EQUATOR_T, up * _EQUATOR_T)
        turn_rad = -place.heading_rad if place else 0.0
        return (*turned(east_t, north_t, turn_rad), up_t)

    def __init__(self, config: MagnetometerConfig, context: DeviceContext) -> None:
        self._frame = context.frame
        self._field_t = context.declared
        self._bias_t = config.bias_t
        self._noisy = with_noise(context.random("noise"), config.noise_t)

    def measure(self, world: WorldView) -> MagnetometerSample:
        to_frame = rotations.invert(world.pose(self._frame).quat_wxyz)
        field_t = np.add(rotations.rotate(to_frame, self._field_t), self._bias_t)
        return MagnetometerSample(self._noisy(rotations.vec3(field_t)))
