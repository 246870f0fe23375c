"""The `fibril_sim/wheel_odometry` device estimates a base's pose from its encoders alone."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...core.data.config import Name, PeriodicConfig, Positive
from ...core.data.samples import WHEEL_ODOMETRY, OdometrySample
from ...core.data.time import NS_PER_S
from ...core.math import rotations
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from ...errors import BadInputError
from ..bases.wheeled import WheeledBase


class WheelOdometryConfig(PeriodicConfig, frozen=True, kw_only=True):
    """Sets the base whose wheels are read, by its device id, and the errors of the estimate.

    `ticks_per_turn` is the encoders' resolution, and `radius_scale` multiplies the assumed wheel
    radius.
    """

    base: Name
    ticks_per_turn: Annotated[int, Meta(ge=1)] | None = None
    radius_scale: Positive = 1.0


class WheelOdometry(Device):
    """Integrates a base's wheel turns and steering angles into a planar pose and a twist."""

    config_type = WheelOdometryConfig
    outputs = (WHEEL_ODOMETRY,)
    peer_keys = ("base",)

    def __init__(self, config: WheelOdometryConfig, context: DeviceContext) -> None:
        base = context.peer(config.base, "base")
        if not isinstance(base, WheeledBase):
            raise BadInputError(f'device "{config.base}" is not a wheeled base', "base")
        self._forward = base.kinematics.forward
        self._wheels = [servo.joint.qpos for servo in base.wheels]
        self._steering = [servo.joint.qpos for servo in base.steering]
        self._tick_rad = math.tau / config.ticks_per_turn if config.ticks_per_turn else 0.0
        self._radius_scale = config.radius_scale
        self._x_m = self._y_m = self._yaw_rad = 0.0
        self._last = self._read_encoders(context.world)

    def measure(self, world: WorldView) -> OdometrySample:
        then_ns, wheels_then, steering_then = self._last
        self._last = self._read_encoders(world)
        now_ns, wheels, steering = self._last
        turns_rad = (wheels - wheels_then) * self._radius_scale
        dx, dy, turn = self._forward(turns_rad, (steering + steering_then) / 2)
        # A steady twist moves along an arc, whose chord points half way through the turn.
        chord = math.sin(turn / 2) / (turn / 2) if turn else 1.0
        cos, sin = math.cos(self._yaw_rad + turn / 2), math.sin(self._yaw_rad + turn / 2)
        self._x_m += chord * (dx * cos - dy * sin)
        self._y_m += chord * (dx * sin + dy * cos)
        self._yaw_rad += turn
        per_s = NS_PER_S / (now_ns - then_ns)
        return OdometrySample(
            (self._x_m, self._y_m, 0.0),
            rotations.from_yaw(self._yaw_rad),
            (dx * per_s, dy * per_s, 0.0),
            (0.0, 0.0, turn * per_s),
        )

    def _read_encoders(self, world: WorldView) -> tuple[int, np.ndarray, np.ndarray]:
        """Give the time, the wheel angles rounded to whole ticks, and the steering angles."""
        wheels = world.qpos[self._wheels]
        if self._tick_rad:
            wheels = np.round(wheels / self._tick_rad) * self._tick_rad
        return world.time_ns, wheels, world.qpos[self._steering]
