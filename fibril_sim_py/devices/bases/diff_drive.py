"""The `fibril_sim/diff_drive` device drives left and right wheels, with or without skidding."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Self

import numpy as np

from ...core.data.config import Names, Positive
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError
from .kinematics import Kinematics, LinearKinematics, Twist, WheelMatrix, without_sideways
from .mobile_base import BaseConfig, BaseLayout, MobileBase
from .wheel_geometry import Chassis, Wheel


class DiffDriveConfig(BaseConfig, frozen=True, kw_only=True):
    """Sets the left and the right wheel joints of a differential or skid-steered base.

    `wheel_separation_m` replaces the track that is measured from the model. With `open_loop`
    off, a base makes up for its skidding by reading its true motion.
    """

    left: Names
    right: Names
    wheel_separation_m: Positive | None = None
    open_loop: bool = True


class DiffKinematics(LinearKinematics, frozen=True, kw_only=True):
    """Relates the twist of a differential base to the speeds of its left and right wheels."""

    axle_x_m: float

    @classmethod
    def of(cls, left: Sequence[Wheel], right: Sequence[Wheel], separation_m: float) -> Self:
        """Build the kinematics for wheels that are taken to be `separation_m` apart.

        The base skids if its wheels are spread along X by more than a tenth of that.
        """
        rows = []
        middle_m = (fmean(w.y_m for w in left) + fmean(w.y_m for w in right)) / 2
        for side, y_m in (
            (left, middle_m + separation_m / 2),
            (right, middle_m - separation_m / 2),
        ):
            signs = [math.cos(wheel.heading_rad) for wheel in side]
            rows += [[sign, 0, -sign * y_m] for sign in signs]
        wheels = (*left, *right)
        along_m = [wheel.x_m for wheel in wheels]
        return cls(
            wheels=wheels,
            skids=max(along_m) - min(along_m) > 0.1 * separation_m,
            matrix=WheelMatrix.of(wheels, rows),
            axle_x_m=fmean(along_m),
        )

    def feasible(self, twist: Twist) -> tuple[Twist, str]:
        return without_sideways(twist)

    def forward(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        dx, _, turn = super().forward(turns_rad, angles)
        return dx, 0.0 - turn * self.axle_x_m, turn


class DiffDrive(MobileBase):
    """Drives a base that turns by the difference in speed between its two sides."""

    config_type = DiffDriveConfig
    declared_type = BaseLayout[DiffKinematics]

    @classmethod
    def lay_out(cls, config: DiffDriveConfig, builder: ModelBuilder) -> tuple[Chassis, Kinematics]:
        chassis = Chassis(builder, config, config.left[0], "left")
        left = [chassis.straight_wheel(j, config.wheel_radius_m, "left") for j in config.left]
        right = [chassis.straight_wheel(j, config.wheel_radius_m, "right") for j in config.right]
        measured_m = fmean(w.y_m for w in left) - fmean(w.y_m for w in right)
        if measured_m <= 0:
            raise BadInputError(
                "with X forwards these wheels are not on the left (+Y); swap left and right, "
                f"or {chassis.advice_to_turn(math.pi)}",
                "left",
            )
        return chassis, DiffKinematics.of(left, right, config.wheel_separation_m or measured_m)
