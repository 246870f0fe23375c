"""The `fibril_sim/swerve_drive` device drives a base whose wheels each steer."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...core.data.config import Config, Name
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError
from .kinematics import Kinematics, Twist, best_fit, rolling_row
from .mobile_base import BaseConfig, BaseLayout, MobileBase
from .wheel_geometry import Chassis, Pivot, Wheel


class Module(Config, frozen=True, kw_only=True):
    """Names the steering joint and the wheel joint of one swerve module."""

    steering: Name
    wheel: Name


class SwerveDriveConfig(BaseConfig, frozen=True, kw_only=True):
    """Sets the modules of a swerve base, which needs at least two."""

    modules: Annotated[tuple[Module, ...], Meta(min_length=2)]


def _offset_m(wheel: Wheel, pivot: Pivot) -> float:
    """Give how far to the left of its pivot a wheel stands."""
    ahead_m = wheel.x_m - pivot.x_m
    left_m = wheel.y_m - pivot.y_m
    return left_m * math.cos(wheel.heading_rad) - ahead_m * math.sin(wheel.heading_rad)


class SwerveKinematics(Kinematics, frozen=True, kw_only=True):
    """Relates the twist of a swerve base to the speed and steering angle of each module."""

    offsets_m: tuple[float, ...]

    def inverse(self, twist: Twist, angles: Sequence[float]) -> tuple[list[float], list[float]]:
        vx, vy, wz = twist
        speeds = []
        targets = []
        for index, (wheel, pivot) in enumerate(zip(self.wheels, self.pivots, strict=True)):
            x, y = vx - wz * pivot.y_m, vy + wz * pivot.x_m
            target = now = angles[index] if angles else 0.0
            if x or y:
                # Rolling backwards is as good as forwards, so never steer past a quarter turn.
                wanted = pivot.sign * (math.atan2(y, x) - wheel.heading_rad)
                target = now + math.remainder(wanted - now, math.pi)
                if not pivot.lowest_rad - 1e-3 <= target <= pivot.highest_rad + 1e-3:
                    target -= math.copysign(math.pi, target - pivot.highest_rad)
            steering = now if angles else target
            heading = wheel.heading_rad + pivot.sign * steering
            along = x * math.cos(heading) + y * math.sin(heading) - wz * self.offsets_m[index]
            speeds.append(along / wheel.radius_m)
            targets.append(target)
        return speeds, targets

    def forward(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        along = []
        across = []
        for w, p, offset_m, angle in zip(
            self.wheels, self.pivots, self.offsets_m, angles, strict=True
        ):
            heading = w.heading_rad + p.sign * angle
            a, b, c = rolling_row(p.x_m, p.y_m, heading)
            along.append([a, b, c - offset_m])
            across.append(rolling_row(p.x_m, p.y_m, heading + math.pi / 2))
        travel_m = [w.radius_m * turn for w, turn in zip(self.wheels, turns_rad, strict=True)]
        return best_fit(along + across, travel_m)


class SwerveDrive(MobileBase):
    """Drives a base that moves in any direction by steering each of its wheels."""

    config_type = SwerveDriveConfig
    declared_type = BaseLayout[SwerveKinematics]

    @classmethod
    def lay_out(
        cls, config: SwerveDriveConfig, builder: ModelBuilder
    ) -> tuple[Chassis, Kinematics]:
        chassis = Chassis(builder, config, config.modules[0].wheel, "modules")
        wheels = [chassis.wheel(m.wheel, config.wheel_radius_m, "modules") for m in config.modules]
        pivots = [chassis.pivot(module.steering, "modules") for module in config.modules]
        for pivot in pivots:
            if pivot.highest_rad - pivot.lowest_rad < math.pi - 2e-3:
                raise BadInputError(
                    f'"{pivot.joint}" steers through less than half a turn; use ackermann_drive',
                    "modules",
                )
        offsets_m = tuple(map(_offset_m, wheels, pivots))
        return chassis, SwerveKinematics(
            wheels=tuple(wheels), pivots=tuple(pivots), offsets_m=offsets_m
        )
