"""Measures a base's wheels from its model, in the base's own frame: X forward, Z up."""

import math
from typing import Any, NamedTuple

import mujoco
import numpy as np

from ...core.math import rotations
from ...core.physics.lookup import FrameId, subtree
from ...core.plugin.model_builder import ModelBuilder
from ...core.raycast.ray_fan import collides

_GEOM = mujoco.mjtGeom


class Wheel(NamedTuple):
    """Describes a wheel. It rolls along `heading_rad` when its joint turns positively."""

    joint: str
    x_m: float
    y_m: float
    heading_rad: float
    radius_m: float


class Pivot(NamedTuple):
    """Describes a steering joint. `sign` is 1 if it turns left when it turns positively."""

    joint: str
    x_m: float
    y_m: float
    sign: float
    lowest_rad: float
    highest_rad: float


class Chassis:
    """Measures the wheels and steering joints of a base, in the model's reference pose."""

    def __init__(self, builder: ModelBuilder, frame: str | None, joint: str, key: str) -> None:
        self.builder = builder
        self.model = builder.model
        self.data = mujoco.MjData(self.model)
        mujoco.mj_kinematics(self.model, self.data)
        self.root = int(self.model.body_rootid[self.body_of(joint, key)])
        self.frame = builder.names.frame(frame, "frame") if frame else FrameId(self.root)
        body, site = self.frame
        place = self.data.body(body) if site < 0 else self.data.site(site)
        self.origin = place.xpos
        self.axes = place.xmat.reshape(3, 3)
        self.up = self.axes[:, 2]
        self.mass_kg = float(self.model.body_subtreemass[self.root])
        self._solid = np.flatnonzero(collides(self.model)).tolist()

    def body_of(self, joint: str, key: str | None = None) -> int:
        return int(self.model.jnt_bodyid[self.builder.names.joint(joint, key).id])

    def solids(self, bodies: set[int]) -> list[int]:
        """Give the geoms of these bodies that collide."""
        return [geom for geom in self._solid if self.model.geom_bodyid[geom] in bodies]

    def tyre(self, joint: str) -> list[int]:
        """Give the colliding geoms that turn with a wheel's joint."""
        return self.solids(subtree(self.model, self.body_of(joint)))

    def hinge(self, joint: str, key: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Give a hinge's anchor and axis, in the world."""
        index = self.builder.names.joint(joint, key).id
        return self.data.xanchor[index], self.data.xaxis[index]

    def centre(self, joint: str) -> np.ndarray:
        """Give the point on a wheel's axle in the middle of its tyre, in the world."""
        anchor, axis = self.hinge(joint)
        if not (geoms := self.tyre(joint)):
            return anchor
        lowest = max(geoms, key=lambda geom: self.extent(geom, -self.up))
        middle = (self.extent(lowest, axis) - self.extent(lowest, -axis)) / 2
        return np.asarray(anchor + axis * (middle - anchor @ axis))

    def wheel(self, joint: str, radius_m: float | None, key: str) -> Wheel:
        anchor, axis = self.hinge(joint, key)
        axis_x, axis_y, _ = self.axes.T @ axis
        if radius_m is None:
            geoms = self.tyre(joint)
            radius_m = max(self.extent(geom, -self.up) for geom in geoms) + float(anchor @ self.up)
        x_m, y_m, _ = self.local(self.centre(joint))
        return Wheel(joint, x_m, y_m, math.atan2(-axis_x, axis_y), radius_m)

    def straight_wheel(self, joint: str, radius_m: float | None, key: str) -> Wheel:
        """Measure a wheel that rolls forwards or, with a mirrored axis, backwards."""
        wheel = self.wheel(joint, radius_m, key)
        return wheel._replace(heading_rad=0.0 if math.cos(wheel.heading_rad) > 0 else math.pi)

    def pivot(self, joint: str, key: str) -> Pivot:
        anchor, axis = self.hinge(joint, key)
        upwards = float(axis @ self.up)
        compiled = self.model.joint(self.builder.names.joint(joint).id)
        lowest, highest = compiled.range.tolist() if compiled.limited[0] else (-math.inf, math.inf)
        return Pivot(joint, *self.local(anchor)[:2], math.copysign(1, upwards), lowest, highest)

    def local(self, point: np.ndarray) -> rotations.Vec3:
        """Express a point of the world in the base's frame."""
        return rotations.vec3(self.axes.T @ (point - self.origin))

    def extent(self, geom: int, direction: np.ndarray) -> float:
        """Give how far a geom reaches along a direction of the world, from the world's origin."""
        local = self.data.geom_xmat[geom].reshape(3, 3).T @ direction
        return float(self.data.geom_xpos[geom] @ direction + _support(self.model, geom, local))


def _support(model: mujoco.MjModel, geom: int, direction: np.ndarray) -> Any:
    """Give how far a geom reaches from its centre, along a direction in its own frame."""
    kind = model.geom_type[geom]
    size = model.geom_size[geom]
    if kind == _GEOM.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        return (points @ direction).max()
    if kind == _GEOM.mjGEOM_SPHERE:
        return size[0]
    if kind == _GEOM.mjGEOM_ELLIPSOID:
        return np.linalg.norm(size * direction)
    if kind == _GEOM.mjGEOM_CAPSULE:
        return size[0] + size[1] * abs(direction[2])
    if kind == _GEOM.mjGEOM_CYLINDER:
        return size[0] * math.hypot(*direction[:2]) + size[1] * abs(direction[2])
    return size @ np.abs(direction)
