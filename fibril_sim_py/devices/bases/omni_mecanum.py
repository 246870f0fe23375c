"""The `fibril_sim/omni_drive` and `fibril_sim/mecanum_drive` devices drive wheels with rollers.

Such a base can move in any direction.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...core.data.config import Name
from ...core.math.linalg import principal_axes, product
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError
from .kinematics import Kinematics, LinearKinematics, WheelMatrix, rolling_row
from .mobile_base import BaseConfig, BaseLayout, MobileBase
from .wheel_geometry import Chassis, Wheel

_MIN_GRIP = 1e-3


class RollerDriveConfig(BaseConfig, frozen=True, kw_only=True):
    """Sets the wheel joints of an omni or mecanum base, which needs at least three."""

    wheels: Annotated[tuple[Name, ...], Meta(min_length=3)]


def _kinematics(chassis: Chassis, wheels: Sequence[Wheel], rollers: Sequence[float]) -> Kinematics:
    """Build the kinematics of wheels with rollers, and check that they can move in any direction.

    A wheel grips along the axis of its lowest roller, and is free across it.
    """
    rows = [
        [c / math.cos(roller - w.heading_rad) for c in rolling_row(w.x_m, w.y_m, roller)]
        for w, roller in zip(wheels, rollers, strict=True)
    ]
    grips, _ = principal_axes(product(np.transpose(rows), rows))
    if math.sqrt(max(grips[0], 0)) <= _MIN_GRIP:
        raise BadInputError("placed so, these wheels cannot move it in every direction", "wheels")
    for wheel in wheels:
        if not chassis.tyre(wheel.joint):
            raise BadInputError(f'wheel "{wheel.joint}" has no collision shape', "wheels")
    matrix = WheelMatrix.of(wheels, rows)
    return LinearKinematics(wheels=tuple(wheels), roller_headings_rad=tuple(rollers), matrix=matrix)


class OmniDrive(MobileBase):
    """Drives a base on omni wheels, which roll freely along their axles."""

    config_type = RollerDriveConfig
    declared_type = BaseLayout[LinearKinematics]

    @classmethod
    def lay_out(
        cls, config: RollerDriveConfig, builder: ModelBuilder
    ) -> tuple[Chassis, Kinematics]:
        chassis = Chassis(builder, config, config.wheels[0], "wheels")
        wheels = [chassis.wheel(j, config.wheel_radius_m, "wheels") for j in config.wheels]
        return chassis, _kinematics(chassis, wheels, cls.roller_headings_rad(wheels))

    @staticmethod
    def roller_headings_rad(wheels: Sequence[Wheel]) -> list[float]:
        """Give the heading of the axis of each wheel's lowest roller."""
        return [wheel.heading_rad for wheel in wheels]


class MecanumDrive(OmniDrive):
    """Drives a base on mecanum wheels, whose rollers are at 45 degrees."""

    @staticmethod
    def roller_headings_rad(wheels: Sequence[Wheel]) -> list[float]:
        """Give the usual headings, which form an X seen from above and a diamond on the ground."""
        if any(abs(math.sin(wheel.heading_rad)) > 0.1 for wheel in wheels):
            advice = "turn the base with pose, so that X is forwards"
            raise BadInputError(f"each wheel must roll along X; {advice}", "wheels")
        x_m, y_m = fmean(w.x_m for w in wheels), fmean(w.y_m for w in wheels)
        return [-math.copysign(math.pi / 4, (w.x_m - x_m) * (w.y_m - y_m)) for w in wheels]
