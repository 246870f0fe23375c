"""The `fibril_sim/ahrs` device is an IMU that also measures its orientation."""

import math
from typing import Literal

from ...core.data.config import NonNegative
from ...core.data.samples import AHRS, AhrsSample
from ...core.math import rotations
from ...core.math.rng import normal_triples
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from .imu import ImuConfig, Inertial

# Each is the rotation of those axes in east, north and up.
_RPY_RAD = {"enu": (0, 0, 0), "nwu": (0, 0, math.pi / 2), "ned": (math.pi, 0, math.pi / 2)}


class AhrsConfig(ImuConfig, frozen=True, kw_only=True):
    """Sets the errors of an AHRS, and the axes in which it gives its orientation.

    Those are compass axes, the `world`'s own, or those that the sensor has at the `start`.
    """

    orientation_noise_rad: NonNegative = 0.0
    reference: Literal["enu", "nwu", "ned", "world", "start"] = "enu"


class Ahrs(Device):
    """Measures a frame's orientation, angular velocity and specific force."""

    config_type = AhrsConfig
    declared_type = rotations.Quat | None  # It turns the world's axes into the reference's.
    outputs = (AHRS,)

    @classmethod
    def declare(cls, config: AhrsConfig, builder: ModelBuilder) -> rotations.Quat | None:
        heading_rad = builder.geodetic.heading_rad if builder.geodetic else 0.0
        if config.reference not in _RPY_RAD or (config.reference == "enu" and not heading_rad):
            return None
        from_enu = rotations.invert(rotations.from_rpy(_RPY_RAD[config.reference]))
        return rotations.multiply(from_enu, rotations.from_yaw(heading_rad))

    def __init__(self, config: AhrsConfig, context: DeviceContext) -> None:
        self._inertial = Inertial(config, context)
        self._noise = normal_triples(context.random("orientation"), config.orientation_noise_rad)
        self._from_world: rotations.Quat | None = context.declared
        if config.reference == "start":
            self._from_world = rotations.invert(context.world.pose(context.frame).quat_wxyz)

    def measure(self, world: WorldView) -> AhrsSample:
        truth = world.pose(self._inertial.frame).quat_wxyz
        if self._from_world:
            truth = rotations.multiply(self._from_world, truth)
        return AhrsSample(rotations.turn(truth, next(self._noise)), *self._inertial.read(world))
