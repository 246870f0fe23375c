"""The `fibril_sim/ackermann_drive` device drives a car.

A car turns about a point in line with its fixed axle.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from ...core.data.config import Names
from ...core.math.linalg import product
from ...core.physics.lookup import HINGE, subtree
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError
from .kinematics import Kinematics, Twist, without_sideways
from .mobile_base import BaseConfig, BaseLayout, MobileBase
from .wheel_geometry import Chassis, Pivot, Wheel


class AckermannDriveConfig(BaseConfig, frozen=True, kw_only=True):
    """Sets a car's steering joints, its driven wheels, and its largest steering angle.

    With `steers_at_rest`, a command to turn at no speed steers the wheels to their lock.
    """

    steering: Names
    wheels: Names
    max_steering_rad: Annotated[float, Meta(gt=0, lt=math.pi / 2)] = math.radians(45)
    steers_at_rest: bool = False


def _min_radius_m(pivot: Pivot, axle_x_m: float, max_rad: float) -> float:
    """Give the radius of the turn in which this pivot is on the inside, and at its stop."""
    stop_rad = min(max_rad, pivot.highest_rad, -pivot.lowest_rad)
    return abs(pivot.x_m - axle_x_m) / math.tan(stop_rad) + abs(pivot.y_m)


class AckermannKinematics(Kinematics, frozen=True, kw_only=True):
    """Relates the twist of a car's fixed axle to its wheel speeds and steering angles."""

    axle_x_m: float
    max_curvature: float = msgspec.field(name="most_curvature")
    steers_at_rest: bool = False

    def feasible(self, twist: Twist) -> tuple[Twist, str]:
        (vx, _, wz), reason = without_sideways(twist)
        max_wz = self.max_curvature * abs(vx)
        if abs(wz) > max_wz + 1e-9 and (vx or not self.steers_at_rest):
            tight = f"its tightest turn has a radius of {1 / self.max_curvature:.3f} m"
            return (vx, 0.0, math.copysign(max_wz, wz)), "; ".join(filter(None, (reason, tight)))
        return (vx, 0.0, wz), reason

    def inverse(self, twist: Twist, angles: Sequence[float]) -> tuple[list[float], list[float]]:
        vx, _, wz = twist
        if not (vx or (wz and self.steers_at_rest)):
            return [0.0] * len(self.wheels), list(angles)
        curvature = wz / vx if vx else math.copysign(math.inf, wz)
        curvature = min(max(curvature, -self.max_curvature), self.max_curvature)
        speeds = [
            vx
            * math.hypot(*self._unit_velocity(w, curvature))
            * math.cos(w.heading_rad)
            / w.radius_m
            for w in self.wheels
        ]
        return speeds, [
            p.sign * math.atan2(*self._unit_velocity(p, curvature)) for p in self.pivots
        ]

    def forward(self, turns_rad: np.ndarray, angles: np.ndarray) -> Twist:
        """Give the base's move, with the curvature from steering and the distance from wheels."""
        curvatures = []
        for pivot, angle in zip(self.pivots, angles, strict=True):
            slope = math.tan(pivot.sign * angle)
            curvatures.append(slope / (pivot.x_m - self.axle_x_m + slope * pivot.y_m))
        curvature = fmean(curvatures)
        turns_per_m = self.inverse((1.0, 0.0, curvature), ())[0]
        distance_m = product(turns_per_m, turns_rad) / product(turns_per_m, turns_per_m)
        turn = distance_m * curvature
        return distance_m, 0.0 - turn * self.axle_x_m, turn

    def _unit_velocity(self, point: Wheel | Pivot, curvature: float) -> tuple[float, float]:
        """Give a point's velocity to the left and forwards, for each unit of vx."""
        return curvature * (point.x_m - self.axle_x_m), 1 - curvature * point.y_m


def _unsteered_axles_x_m(chassis: Chassis, steered: set[int]) -> list[float]:
    """Give the X of each unlimited hinge of the base that is about Y and is not steered."""
    model = chassis.model
    axles_x_m = []
    for joint, body in enumerate(model.jnt_bodyid):
        if model.body_rootid[body] != chassis.root or body in steered:
            continue
        spins_freely = model.jnt_type[joint] == HINGE and not model.jnt_limited[joint]
        if spins_freely and abs(product(chassis.data.xaxis[joint], chassis.axes[:, 1])) > 0.9:
            axles_x_m.append(chassis.local(chassis.data.xanchor[joint])[0])
    return axles_x_m


class AckermannDrive(MobileBase):
    """Drives a base that steers as a car does, and so cannot turn on the spot."""

    config_type = AckermannDriveConfig
    declared_type = BaseLayout[AckermannKinematics]

    @classmethod
    def lay_out(
        cls, config: AckermannDriveConfig, builder: ModelBuilder
    ) -> tuple[Chassis, Kinematics]:
        chassis = Chassis(builder, config, config.wheels[0], "wheels")
        model = builder.model
        wheels = [chassis.straight_wheel(j, config.wheel_radius_m, "wheels") for j in config.wheels]
        pivots = [chassis.pivot(joint, "steering") for joint in config.steering]
        steered = {b for joint in config.steering for b in subtree(model, chassis.body_of(joint))}
        fixed = [w.x_m for w in wheels if chassis.body_of(w.joint) not in steered]
        if not fixed:  # All driven wheels steer, so the fixed axle is that of the passive ones.
            fixed = _unsteered_axles_x_m(chassis, steered)
        if not fixed or any(abs(pivot.x_m - fmean(fixed)) < 1e-3 for pivot in pivots):
            raise BadInputError("a car needs a fixed axle, apart from its steering", "steering")
        if any(not pivot.lowest_rad < 0 < pivot.highest_rad for pivot in pivots):
            raise BadInputError("each steering joint must turn both ways from 0", "steering")
        axle_x_m = fmean(fixed)
        radius_m = max(_min_radius_m(p, axle_x_m, config.max_steering_rad) for p in pivots)
        return chassis, AckermannKinematics(
            wheels=tuple(wheels),
            pivots=tuple(pivots),
            axle_x_m=axle_x_m,
            max_curvature=1 / radius_m,
            steers_at_rest=config.steers_at_rest,
        )
