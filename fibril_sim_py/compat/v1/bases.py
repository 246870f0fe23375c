"""Implements revision 1 of each kind of wheeled base."""

import math
from collections.abc import Sequence
from statistics import fmean

from ...core.physics.lookup import HINGE, subtree
from ...core.plugin.model_builder import ModelBuilder
from ...devices.bases.ackermann_drive import AckermannDriveConfig
from ...devices.bases.diff_drive import DiffDriveConfig
from ...devices.bases.omni_mecanum import RollerDriveConfig
from ...devices.bases.swerve_drive import SwerveDriveConfig
from .chassis import Chassis, Wheel
from .drive import Base
from .kinematics import (
    AckermannKinematics,
    DiffKinematics,
    Kinematics,
    RollerKinematics,
    SwerveKinematics,
)


class DiffDrive(Base):
    """Drives a base that turns by the difference between its left and right wheels."""

    config_type = DiffDriveConfig

    @classmethod
    def lay_out(cls, config: DiffDriveConfig, builder: ModelBuilder) -> tuple[Chassis, Kinematics]:
        chassis = Chassis(builder, config.frame, config.left[0], "left")
        left = [chassis.straight_wheel(j, config.wheel_radius_m, "left") for j in config.left]
        right = [chassis.straight_wheel(j, config.wheel_radius_m, "right") for j in config.right]
        measured_m = fmean(w.y_m for w in left) - fmean(w.y_m for w in right)
        return chassis, DiffKinematics(left, right, config.wheel_separation_m or measured_m)


class OmniDrive(Base):
    """Drives a base on omni wheels."""

    config_type = RollerDriveConfig

    @classmethod
    def lay_out(
        cls, config: RollerDriveConfig, builder: ModelBuilder
    ) -> tuple[Chassis, Kinematics]:
        chassis = Chassis(builder, config.frame, config.wheels[0], "wheels")
        wheels = [chassis.wheel(j, config.wheel_radius_m, "wheels") for j in config.wheels]
        return chassis, RollerKinematics(wheels, cls.roller_headings_rad(wheels))

    @staticmethod
    def roller_headings_rad(wheels: Sequence[Wheel]) -> list[float]:
        return [wheel.heading_rad for wheel in wheels]


class MecanumDrive(OmniDrive):
    """Drives a base on mecanum wheels."""

    @staticmethod
    def roller_headings_rad(wheels: Sequence[Wheel]) -> list[float]:
        """Give the usual layout: the rollers form an X from above, and a diamond on the ground."""
        x_m, y_m = fmean(w.x_m for w in wheels), fmean(w.y_m for w in wheels)
        return [-math.copysign(math.pi / 4, (w.x_m - x_m) * (w.y_m - y_m)) for w in wheels]


class SwerveDrive(Base):
    """Drives a base whose wheels are each steered and driven."""

    config_type = SwerveDriveConfig

    @classmethod
    def lay_out(
        cls, config: SwerveDriveConfig, builder: ModelBuilder
    ) -> tuple[Chassis, Kinematics]:
        chassis = Chassis(builder, config.frame, config.modules[0].wheel, "modules")
        wheels = [chassis.wheel(m.wheel, config.wheel_radius_m, "modules") for m in config.modules]
        pivots = [chassis.pivot(module.steering, "modules") for module in config.modules]
        return chassis, SwerveKinematics(wheels, pivots)


class AckermannDrive(Base):
    """Drives a base that steers like a car."""

    config_type = AckermannDriveConfig

    @classmethod
    def lay_out(
        cls, config: AckermannDriveConfig, builder: ModelBuilder
    ) -> tuple[Chassis, Kinematics]:
        chassis = Chassis(builder, config.frame, config.wheels[0], "wheels")
        model = builder.model
        wheels = [chassis.straight_wheel(j, config.wheel_radius_m, "wheels") for j in config.wheels]
        pivots = [chassis.pivot(joint, "steering") for joint in config.steering]
        steered = {b for joint in config.steering for b in subtree(model, chassis.body_of(joint))}
        fixed = [w.x_m for w in wheels if chassis.body_of(w.joint) not in steered] or [
            chassis.local(chassis.data.xanchor[joint])[0]
            for joint, body in enumerate(model.jnt_bodyid)
            if model.body_rootid[body] == chassis.root and body not in steered
            if model.jnt_type[joint] == HINGE and not model.jnt_limited[joint]
            if abs(chassis.data.xaxis[joint] @ chassis.axes[:, 1]) > 0.9
        ]
        return chassis, AckermannKinematics(wheels, pivots, fmean(fixed), config.max_steering_rad)
