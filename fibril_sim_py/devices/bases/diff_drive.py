"""`fibril_sim/diff_drive`: wheels on the left and on the right, with or without skidding."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ...core.builder import ModelBuilder
from ...core.config import Names, Positive
from ...core.errors import BadInputError
from .chassis import Chassis, Wheel
from .drive import Base, BaseConfig
from .kinematics import Kinematics, LinearKinematics, Twist, without_sideways


class DiffDriveConfig(BaseConfig, frozen=True, kw_only=True):
    left: Names
    right: Names
    wheel_separation_m: Positive | None = None


class DiffKinematics(LinearKinematics):
    def __init__(self, left: Sequence[Wheel], right: Sequence[Wheel], separation_m: float) -> None:
        sides = [(w, -separation_m / 2) for w in left] + [(w, separation_m / 2) for w in right]
        rows = [[(sign := math.cos(w.heading_rad)), 0, sign * arm_m] for w, arm_m in sides]
        super().__init__([*left, *right], rows)
        along_m = [wheel.x_m for wheel in self.wheels]
        self._axle_x_m = fmean(along_m)
        self.skids = max(along_m) - min(along_m) > 0.1 * separation_m

    def feasible(self, twist: Twist) -> tuple[Twist, str]:
        return without_sideways(twist)

    def motion(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        dx, _, turn = super().motion(turns_rad, angles)
        return dx, 0.0 - turn * self._axle_x_m, turn


class DiffDrive(Base):
    config_type = DiffDriveConfig

    @classmethod
    def lay_out(cls, config: DiffDriveConfig, builder: ModelBuilder) -> tuple[Chassis, Kinematics]:
        chassis = Chassis(builder, config.frame, config.left[0], "left")
        left = [chassis.straight_wheel(j, config.wheel_radius_m, "left") for j in config.left]
        right = [chassis.straight_wheel(j, config.wheel_radius_m, "right") for j in config.right]
        measured_m = fmean(w.y_m for w in left) - fmean(w.y_m for w in right)
        if measured_m <= 0:
            raise BadInputError(
                "with X forwards these wheels are not on the left (+Y); swap left and right, "
                "or name a frame whose X points forwards",
                "left",
            )
        return chassis, DiffKinematics(left, right, config.wheel_separation_m or measured_m)
