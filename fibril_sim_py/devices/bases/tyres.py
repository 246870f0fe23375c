"""Gives a base the ground contact that its file leaves out: rollers, crowned tyres and skids."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from msgspec import Struct

from ...core.math import rotations
from ...core.math.linalg import product
from ...core.physics.lookup import NameResolver
from ...core.physics.world_view import Controls
from .wheel_geometry import Chassis, Wheel

_HUB = 0.9  # The share of a wheel's radius left to meet walls, clear of the floor.
_ROLLER = 0.3  # A roller's radius, as a share of the wheel's.
_SLICK = 0.05  # A caster with so little friction is meant to have none, and would hop.
_SKIDDING_FRICTION = 0.6
_USUAL_RADIUS_M = 0.08  # A tyre of another size yields in proportion to its radius.
# This is the overlap with four wheels. MuJoCo scales a contact's stiffness with the mass.
_SOFT_OVERLAP_M = 0.0028
_LOCKED_KGM2 = 1e6
_INVISIBLE = (0, 0, 0, 0)
_SURFACE = ("contype", "conaffinity", "condim", "priority", "friction", "solref", "solimp")
_GEOM = mujoco.mjtGeom


class Roller(Struct, frozen=True):
    """Names a wheel's joint, and the carrier hinge that must be kept at minus the wheel's angle."""

    wheel: str
    carrier: str


class RollerCarriers:
    """Turns the carriers of some rollers back against their wheels, before each step."""

    def __init__(self, rollers: Sequence[Roller], names: NameResolver) -> None:
        self._joints = [(names.joint(r.wheel).qpos, names.joint(r.carrier)) for r in rollers]

    def keep_at_the_bottom(self, controls: Controls) -> None:
        for wheel, carrier in self._joints:
            controls.qpos[carrier.qpos] = -controls.qpos.item(wheel)
            controls.qvel[carrier.dof] = 0.0


def _add_solid(chassis: Chassis, body: mujoco.MjsBody, like: int, **shape: Any) -> mujoco.MjsGeom:
    """Add an invisible, massless collision shape with the contact parameters of geom `like`."""
    model = chassis.model
    surface = {key: getattr(model, f"geom_{key}")[like] for key in _SURFACE}
    return body.add_geom(density=0, rgba=_INVISIBLE, group=3, **surface | shape)


def _has_own_friction(chassis: Chassis, geom: int) -> bool:
    """Tell whether a geom has a priority, or a friction other than the default."""
    model = chassis.model
    given = chassis.builder.given_friction
    default = 1.0 if given is None else given
    return bool(model.geom_priority[geom] or model.geom_friction[geom, 0] != default)


def _replace_tyre(
    chassis: Chassis, wheel: Wheel
) -> tuple[mujoco.MjsBody, int, np.ndarray, np.ndarray, float]:
    """Turn off the collisions of a wheel's shapes, so that they keep only their looks and mass.

    Give the wheel's body, its main geom, the rotation from the world into its axes, its centre and
    its half width.
    """
    geoms = chassis.tyre(wheel.joint)
    body_id = chassis.body_of(wheel.joint)
    _, axis = chassis.hinge(wheel.joint)
    main = max(geoms, key=lambda geom: chassis.extent(geom, -chassis.up))
    half_width_m = (chassis.extent(main, axis) + chassis.extent(main, -axis)) / 2
    for geom in geoms:
        element = chassis.builder.spec_geom(geom)
        element.contype = element.conaffinity = 0
    to_body = chassis.data.xmat[body_id].reshape(3, 3).T
    centre = product(to_body, chassis.centre(wheel.joint) - chassis.data.xpos[body_id])
    body = chassis.builder.spec_body(body_id)
    return body, main, to_body, centre, half_width_m


def _quat_along(axis: np.ndarray) -> rotations.Quat:
    """Give the rotation that takes Z to an axis."""
    result = np.empty(4)
    mujoco.mju_quatZ2Vec(result, axis)
    return rotations.quat(result)


def add_roller(chassis: Chassis, wheel: Wheel, roller_heading_rad: float) -> Roller:
    """Model the one roller that touches the ground, in place of a ring of them.

    It is a free-spinning ball on a carrier. The carrier moves with the wheel within each step,
    and is put back at the bottom before the next, so the ride has no bumps.
    """
    builder = chassis.builder
    radius_m = wheel.radius_m
    body, main, to_body, centre, half_width_m = _replace_tyre(chassis, wheel)
    axle = product(to_body, chassis.hinge(wheel.joint)[1])
    size = (_HUB * radius_m, half_width_m, 0)
    hub = {"type": _GEOM.mjGEOM_CYLINDER, "size": size, "pos": centre, "quat": _quat_along(axle)}
    _add_solid(chassis, body, main, condim=1, priority=1, **hub)

    name = builder.name(f"{wheel.joint}/roller")
    carrier = body.add_body(name=name, pos=centre, mass=1e-9, inertia=[1e-12] * 3, ipos=(0, 0, 0))
    carrier.explicitinertial = True
    bottom = product(to_body, chassis.up) * -(1 - _ROLLER) * radius_m
    heading = (math.cos(roller_heading_rad), math.sin(roller_heading_rad), 0)
    spin = product(to_body, chassis.axes, heading)
    free = {"limited": 0, "damping": [0, 0, 0], "stiffness": [0, 0, 0], "frictionloss": 0}
    free["type"] = mujoco.mjtJoint.mjJNT_HINGE
    carrier.add_joint(name=name, axis=axle, armature=_LOCKED_KGM2, **free)
    inertia = 0.01 * chassis.mass_kg * (_ROLLER * radius_m) ** 2
    carrier.add_joint(name=f"{name}/spin", axis=spin, pos=bottom, armature=inertia, **free)
    ball = {"type": _GEOM.mjGEOM_SPHERE, "size": (_ROLLER * radius_m, 0, 0), "pos": bottom}
    geom = _add_solid(chassis, carrier, main, condim=3, **ball)
    geom.solimp = (0.99, 0.999, 0.001, 0.5, 2)
    for other in {int(chassis.model.geom_bodyid[g]) for g in _own_solids(chassis)}:
        if other_name := chassis.model.body(other).name:
            builder.spec.add_exclude(bodyname1=name, bodyname2=other_name)
    return Roller(wheel.joint, name)


def _own_solids(chassis: Chassis) -> list[int]:
    """Give all the collision shapes of the base's robot."""
    return chassis.solids(set(np.flatnonzero(chassis.model.body_rootid == chassis.root).tolist()))


def _soften(tyre: mujoco.MjsGeom, radius_m: float) -> None:
    """Let a skidding tyre yield a little, as rubber does. A rigid one that slides would hop.

    It rolls on the middle of its overlap with the ground, so it is made larger by half of that.
    """
    scale = radius_m / _USUAL_RADIUS_M
    tyre.solref = (0.02 * math.sqrt(scale), 1)
    tyre.solimp = (0, 0.95, 0.01 * scale, 0.5, 2)
    tyre.size[:2] += _SOFT_OVERLAP_M * scale / 2


def crown_tyres(chassis: Chassis, wheels: Sequence[Wheel], skids: bool) -> None:
    """Replace each tyre's collision shapes with an ellipsoid, which is soft if the base skids.

    A rigid cylinder rolls on one rim or the other, which changes the track by its width.
    """
    for wheel in wheels:
        if not chassis.tyre(wheel.joint):
            continue
        body, main, to_body, centre, half_width_m = _replace_tyre(chassis, wheel)
        anchor, axis = chassis.hinge(wheel.joint)
        radius_m = chassis.extent(main, -chassis.up) + product(anchor, chassis.up)
        shape = {"type": _GEOM.mjGEOM_ELLIPSOID, "size": (radius_m, radius_m, half_width_m)}
        geom = _add_solid(
            chassis, body, main, pos=centre, quat=_quat_along(product(to_body, axis)), **shape
        )
        if skids:
            _soften(geom, radius_m)
            if chassis.builder.given_friction is None and not _has_own_friction(chassis, main):
                geom.friction[0] = _SKIDDING_FRICTION
    if skids and chassis.model.opt.cone != mujoco.mjtCone.mjCONE_ELLIPTIC:
        chassis.builder.spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
        chassis.builder.note("it skids, so friction cones are made elliptic; else it would hop")


def free_skids(chassis: Chassis, wheels: Sequence[Wheel]) -> None:
    """Remove the friction of the fixed shapes that reach the floor, so that they act as casters.

    URDF has no friction, so a caster that is drawn as a fixed shape would drag like rubber.
    """
    model = chassis.model
    down = -chassis.up
    ground = product(chassis.centre(wheels[0].joint), down) + wheels[0].radius_m
    welded = set(np.flatnonzero(model.body_weldid == model.body_weldid[chassis.root]).tolist())
    heights = {geom: ground - chassis.extent(geom, down) for geom in chassis.solids(welded)}
    lowest_m = min(heights.values(), default=math.inf)
    for geom, height_m in heights.items():
        is_skid = height_m <= min(lowest_m + 0.003, wheels[0].radius_m / 4)
        is_slick = 0 < model.geom_friction[geom, 0] <= _SLICK
        if is_skid and (is_slick or not _has_own_friction(chassis, geom)):
            element = chassis.builder.spec_geom(geom)
            element.condim = 1
            element.priority = 1
            link = model.body(model.geom_bodyid[geom]).name.partition("/")[2]
            chassis.builder.note(f'"{link}" reaches the floor, so it slides freely, as a caster')
