"""The `fibril_sim/ahrs` device is an IMU that also measures its orientation."""

from ...core.data.config import NonNegative
from ...core.data.samples import AHRS, AhrsSample
from ...core.math import rotations
from ...core.math.rng import normal_triples
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from .imu import ImuConfig, Inertial


class AhrsConfig(ImuConfig, frozen=True, kw_only=True):
    """Sets the errors of an AHRS: those of an IMU, and the noise of its orientation."""

    orientation_noise_rad: NonNegative = 0.0


class Ahrs(Device):
    """Measures a frame's orientation, angular velocity and specific force."""

    config_type = AhrsConfig
    outputs = (AHRS,)

    def __init__(self, config: AhrsConfig, context: DeviceContext) -> None:
        self._inertial = Inertial(config, context)
        self._noise = normal_triples(context.random("orientation"), config.orientation_noise_rad)

    def measure(self, world: WorldView) -> AhrsSample:
        truth = world.pose(self._inertial.frame).quat_wxyz
        return AhrsSample(rotations.turn(truth, next(self._noise)), *self._inertial.read(world))
