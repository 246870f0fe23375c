"""Measures a base's wheels from its model, in the base's own frame: X forward, Z up."""

import math

import numpy as np
from msgspec import Struct, structs

from ...core.data.config import Config, Name, Pose
from ...core.math import rotations
from ...core.math.linalg import product
from ...core.physics.geometry import extent_m
from ...core.physics.lookup import HINGE, FrameId, subtree
from ...core.plugin.model_builder import ModelBuilder
from ...core.raycast.ray_fan import collides
from ...errors import BadInputError

_ALIGNED = 0.9  # The cosine within which an axis counts as level or as upright.
_ALIGNED_BY_HAND = math.cos(math.radians(3))


class BaseFrame(Config, frozen=True, kw_only=True):
    """Sets the base's own frame: a site or a body, by default the root, offset by `pose`."""

    frame: Name | None = None
    pose: Pose | None = None


class Wheel(Struct, frozen=True):
    """Describes a wheel in the base's frame.

    `heading_rad` is the direction in which it rolls when its joint turns positively.
    """

    joint: str
    x_m: float
    y_m: float
    heading_rad: float
    radius_m: float


class Pivot(Struct, frozen=True):
    """Describes a steering joint. `sign` is 1 if it steers left when it turns positively."""

    joint: str
    x_m: float
    y_m: float
    sign: float
    lowest_rad: float
    highest_rad: float


class Chassis:
    """Measures the wheels and steering joints of one base, in the pose that the model is drawn in.

    `joint` is any joint of the base. Each `key` is the config key to name in an error.
    """

    def __init__(self, builder: ModelBuilder, config: BaseFrame, joint: str, key: str) -> None:
        self.builder = builder
        self.model = builder.model
        self.data = builder.posed_data
        self.root = int(self.model.body_rootid[self.body_of(joint, key)])
        self.frame = (
            builder.names.frame(config.frame, "frame") if config.frame else FrameId(self.root)
        )
        self.offset = config.pose.transform() if config.pose else rotations.Transform()
        body, site = self.frame
        place = self.data.body(body) if site < 0 else self.data.site(site)
        axes = place.xmat.reshape(3, 3)
        self.origin = place.xpos + product(axes, self.offset.xyz_m)
        self.axes = product(axes, rotations.to_matrix(self.offset.quat_wxyz))
        self.up = self.axes[:, 2]
        self.mass_kg = float(self.model.body_subtreemass[self.root])
        self._solid = collides(self.model)

    def body_of(self, joint: str, key: str | None = None) -> int:
        return int(self.model.jnt_bodyid[self.builder.names.joint(joint, key).id])

    def turning_inertia(self) -> float:
        """Give the robot's moment of inertia about the upright through its centre of mass."""
        own = self.model.body_rootid == self.root
        arms = np.cross(self.data.xipos[own] - self.data.subtree_com[self.root], self.up)
        ups = (self.data.ximat[own].reshape(-1, 3, 3) * self.up[:, np.newaxis]).sum(axis=1)
        of_masses = (self.model.body_mass[own] * (arms**2).sum(axis=1)).sum()
        return float(of_masses + (self.model.body_inertia[own] * ups**2).sum())

    def solids(self, bodies: set[int]) -> list[int]:
        """Give the collision shapes of some bodies."""
        first = self.model.body_geomadr
        count = self.model.body_geomnum
        geoms = (g for b in sorted(bodies) for g in range(first[b], first[b] + count[b]))
        return [geom for geom in geoms if self._solid[geom]]

    def tyre(self, joint: str) -> list[int]:
        """Give the collision shapes that turn with a wheel's joint."""
        return self.solids(subtree(self.model, self.body_of(joint)))

    def hinge(self, joint: str, key: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Give a hinge's anchor and axis, in the world."""
        index = self.builder.names.joint(joint, key).id
        if self.model.jnt_type[index] != HINGE:
            raise BadInputError(f'joint "{joint}" is not a hinge', key)
        return self.data.xanchor[index], self.data.xaxis[index]

    def centre(self, joint: str) -> np.ndarray:
        """Give the point on a wheel's axle in the middle of its tyre, in the world."""
        anchor, axis = self.hinge(joint)
        if not (geoms := self.tyre(joint)):
            return anchor
        lowest = max(geoms, key=lambda geom: self.extent(geom, -self.up))
        middle = (self.extent(lowest, axis) - self.extent(lowest, -axis)) / 2
        return np.asarray(anchor + axis * (middle - product(anchor, axis)))

    def wheel(self, joint: str, radius_m: float | None, key: str) -> Wheel:
        """Measure a wheel. Without `radius_m`, the radius is that of its collision shapes."""
        anchor, axis = self.hinge(joint, key)
        axis_x, axis_y, _ = product(self.axes.T, axis)
        if math.hypot(axis_x, axis_y) < _ALIGNED:
            raise BadInputError(
                f'the axis of "{joint}" is not level; for a base whose own Z is not up, '
                "name an upright frame, or turn it with pose",
                key,
            )
        if geoms := self.tyre(joint):
            measured_m = max(self.extent(g, -self.up) for g in geoms) + product(anchor, self.up)
            radius_m = radius_m or measured_m
            if not 0.85 < measured_m / radius_m < 1.15:
                self.builder.note(
                    f"its wheel_radius_m is {radius_m:g}, but the wheels have {measured_m:.3g}, so "
                    f"it drives at {measured_m / radius_m:.2g} times the speed that it is told"
                )
        elif radius_m is None:
            raise BadInputError(f'wheel "{joint}" has no collision shape', key)
        x_m, y_m, _ = self.local(self.centre(joint))
        return Wheel(joint, x_m, y_m, math.atan2(-axis_x, axis_y), radius_m)

    def straight_wheel(self, joint: str, radius_m: float | None, key: str) -> Wheel:
        """Measure a wheel that must roll forwards or, with a mirrored axis, backwards."""
        wheel = self.wheel(joint, radius_m, key)
        is_turned = self.offset.quat_wxyz != rotations.IDENTITY
        min_cosine = _ALIGNED_BY_HAND if is_turned else _ALIGNED
        if abs(math.cos(wheel.heading_rad)) < min_cosine:
            advice = self.advice_to_turn(math.remainder(wheel.heading_rad, math.pi))
            raise BadInputError(f'"{joint}" does not roll along X; {advice}', key)
        return structs.replace(
            wheel, heading_rad=0.0 if math.cos(wheel.heading_rad) > 0 else math.pi
        )

    def advice_to_turn(self, by_rad: float) -> str:
        """Give the advice, for an error message, to turn the base's frame by a further angle."""
        yaw_rad = math.remainder(rotations.yaw_of(self.offset.quat_wxyz) + by_rad, math.tau)
        return (
            "turn the base so that X is forwards, as in "
            f"pose: {{rpy_deg: [0, 0, {round(math.degrees(yaw_rad))}]}}"
        )

    def pivot(self, joint: str, key: str) -> Pivot:
        """Measure a steering joint, whose axis must be upright."""
        anchor, axis = self.hinge(joint, key)
        upwards = product(axis, self.up)
        if abs(upwards) < _ALIGNED:
            raise BadInputError(f'the axis of steering joint "{joint}" is not upright', key)
        compiled = self.model.joint(self.builder.names.joint(joint).id)
        lowest, highest = compiled.range.tolist() if compiled.limited[0] else (-math.inf, math.inf)
        return Pivot(joint, *self.local(anchor)[:2], math.copysign(1, upwards), lowest, highest)

    def local(self, point: np.ndarray) -> rotations.Vec3:
        """Convert a point from the world to the base's frame."""
        return rotations.vec3(product(self.axes.T, point - self.origin))

    def extent(self, geom: int, direction: np.ndarray) -> float:
        """Give how far along a direction a geom reaches, from the world's origin."""
        return extent_m(self.model, self.data, geom, direction)
