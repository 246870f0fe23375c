"""The `fibril_sim/imu` device is a gyroscope and an accelerometer, with the errors of real ones."""

import math

from ...core.data.config import NonNegative, Positive, SensorConfig
from ...core.data.samples import IMU, ImuSample
from ...core.math.rng import normal_triples
from ...core.math.rotations import ZERO, Vec3
from ...core.physics.lookup import is_mocap
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from ...errors import BadInputError


class ImuConfig(SensorConfig, frozen=True, kw_only=True):
    """Sets the noise, bias, bias walk and range of the gyroscope and the accelerometer.

    A bias walk is the standard deviation of the bias's change after one second.
    """

    gyro_noise_radps: NonNegative = 0.0
    gyro_bias_radps: Vec3 = ZERO
    gyro_bias_walk_radps: NonNegative = 0.0
    gyro_range_radps: Positive | None = None
    accel_noise_mps2: NonNegative = 0.0
    accel_bias_mps2: Vec3 = ZERO
    accel_bias_walk_mps2: NonNegative = 0.0
    accel_range_mps2: Positive | None = None


class _Triad:
    """Adds a random-walk bias and white noise to three true values, and then saturates them."""

    def __init__(
        self,
        context: DeviceContext,
        name: str,
        noise: float,
        bias: Vec3,
        walk_per_sample: float,
        limit: float | None,
    ) -> None:
        self._noise = normal_triples(context.random(f"{name}/noise"), noise)
        self._walk = None
        if walk_per_sample:
            self._walk = normal_triples(context.random(f"{name}/walk"), walk_per_sample)
        self._bias = bias
        self._limit = limit

    def read(self, truth: Vec3) -> Vec3:
        x, y, z = truth
        bx, by, bz = self._bias
        nx, ny, nz = next(self._noise)
        if self._walk:
            dx, dy, dz = next(self._walk)
            bx += dx
            by += dy
            bz += dz
            self._bias = bx, by, bz
        x, y, z = x + bx + nx, y + by + ny, z + bz + nz
        if limit := self._limit:
            x, y, z = (min(max(value, -limit), limit) for value in (x, y, z))
        return x, y, z


class Inertial:
    """Does the measuring for an IMU, and for an AHRS too."""

    def __init__(self, config: ImuConfig, context: DeviceContext) -> None:
        self.frame = context.frame
        if is_mocap(context.model, self.frame.body):
            raise BadInputError(
                f'"{config.frame}" is on a mocap body, which has no velocity or acceleration; '
                "mount the sensor on a body with joints",
                "frame",
            )
        # The walk is given as the deviation after one second, whatever the rate.
        share = 1 / math.sqrt(config.rate_hz)
        gyro_walk = config.gyro_bias_walk_radps * share
        accel_walk = config.accel_bias_walk_mps2 * share
        self._gyro = _Triad(
            context,
            "gyro",
            config.gyro_noise_radps,
            config.gyro_bias_radps,
            gyro_walk,
            config.gyro_range_radps,
        )
        self._accel = _Triad(
            context,
            "accel",
            config.accel_noise_mps2,
            config.accel_bias_mps2,
            accel_walk,
            config.accel_range_mps2,
        )

    def read(self, world: WorldView) -> tuple[Vec3, Vec3]:
        """Give the measured angular velocity and specific force, in the frame's own axes."""
        return (
            self._gyro.read(world.velocity(self.frame)[1]),
            self._accel.read(world.specific_force(self.frame)),
        )


class Imu(Device):
    """Measures a frame's angular velocity and specific force."""

    config_type = ImuConfig
    outputs = (IMU,)

    def __init__(self, config: ImuConfig, context: DeviceContext) -> None:
        self._inertial = Inertial(config, context)

    def measure(self, world: WorldView) -> ImuSample:
        return ImuSample(*self._inertial.read(world))
