"""Gives a base the ground contact that its file leaves out: rollers, crowned tyres and skids."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from ...core.math import rotations
from .chassis import Chassis, Wheel

_HUB = 0.9  # The share of a wheel's radius left to meet walls, clear of the floor.
_ROLLER = 0.3  # A roller's radius, as a share of the wheel's.
_SKIDDING_FRICTION = 0.6
_LOCKED_KGM2 = 1e6
_INVISIBLE = (0, 0, 0, 0)
_GEOM = mujoco.mjtGeom


class Roller(NamedTuple):
    """Names a wheel's joint, and the carrier's hinge that must be kept at minus its angle."""

    wheel: str
    carrier: str


def _add_solid(chassis: Chassis, body: mujoco.MjsBody, like: int, **shape: Any) -> mujoco.MjsGeom:
    """Add an invisible, massless geom that has the collision masks of the geom `like`."""
    model = chassis.model
    masks = {"contype": model.geom_contype[like], "conaffinity": model.geom_conaffinity[like]}
    return body.add_geom(density=0, rgba=_INVISIBLE, group=3, **masks, **shape)


def _replace_tyre(
    chassis: Chassis, wheel: Wheel
) -> tuple[mujoco.MjsBody, int, np.ndarray, np.ndarray, float]:
    """Turn off the collisions of a wheel's geoms, and leave their looks and mass alone.

    Give the wheel's body, its main geom, the rotation from the world into the body's axes, its
    centre and its half width.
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
    centre = to_body @ (chassis.centre(wheel.joint) - chassis.data.xpos[body_id])
    body = chassis.builder.spec_body(body_id)
    return body, main, to_body, centre, half_width_m


def _along(axis: np.ndarray) -> rotations.Quat:
    """Give the rotation that turns Z onto an axis."""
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
    axle = to_body @ chassis.hinge(wheel.joint)[1]
    size = (_HUB * radius_m, half_width_m, 0)
    hub = {"type": _GEOM.mjGEOM_CYLINDER, "size": size, "pos": centre, "quat": _along(axle)}
    _add_solid(chassis, body, main, condim=1, priority=1, **hub)

    name = builder.name(f"{wheel.joint}/roller")
    carrier = body.add_body(name=name, pos=centre, mass=1e-9, inertia=[1e-12] * 3, ipos=(0, 0, 0))
    carrier.explicitinertial = True
    bottom = to_body @ chassis.up * -(1 - _ROLLER) * radius_m
    spin = to_body @ chassis.axes @ (math.cos(roller_heading_rad), math.sin(roller_heading_rad), 0)
    free = {"limited": 0, "damping": [0, 0, 0], "stiffness": [0, 0, 0], "frictionloss": 0}
    free["type"] = mujoco.mjtJoint.mjJNT_HINGE
    carrier.add_joint(name=name, axis=axle, armature=_LOCKED_KGM2, **free)
    inertia = 0.01 * chassis.mass_kg * (_ROLLER * radius_m) ** 2
    carrier.add_joint(name=f"{name}/spin", axis=spin, pos=bottom, armature=inertia, **free)
    ball = {"type": _GEOM.mjGEOM_SPHERE, "size": (_ROLLER * radius_m, 0, 0), "pos": bottom}
    geom = _add_solid(chassis, carrier, main, condim=3, priority=1, **ball)
    geom.friction = chassis.model.geom_friction[main]
    geom.solimp = (0.99, 0.999, 0.001, 0.5, 2)
    for other in {int(chassis.model.geom_bodyid[g]) for g in _own_solids(chassis)}:
        if other_name := chassis.model.body(other).name:
            builder.spec.add_exclude(bodyname1=name, bodyname2=other_name)
    return Roller(wheel.joint, name)


def _own_solids(chassis: Chassis) -> list[int]:
    return chassis.solids(set(np.flatnonzero(chassis.model.body_rootid == chassis.root).tolist()))


def crown_tyres(chassis: Chassis, wheels: Sequence[Wheel], skids: bool) -> None:
    """Replace each tyre with an ellipsoid, which touches the ground at its middle.

    A rigid cylinder rolls on one rim or the other, which changes the track by its width.
    """
    for wheel in wheels:
        if not chassis.tyre(wheel.joint):
            continue
        body, main, to_body, centre, half_width_m = _replace_tyre(chassis, wheel)
        anchor, axis = chassis.hinge(wheel.joint)
        radius_m = chassis.extent(main, -chassis.up) + float(anchor @ chassis.up)
        shape = {"type": _GEOM.mjGEOM_ELLIPSOID, "size": (radius_m, radius_m, half_width_m)}
        geom = _add_solid(chassis, body, main, pos=centre, quat=_along(to_body @ axis), **shape)
        geom.friction = chassis.model.geom_friction[main]
        geom.priority = 1
        if skids and not chassis.model.geom_priority[main]:
            geom.friction[0] = _SKIDDING_FRICTION
    if skids and chassis.model.opt.cone != mujoco.mjtCone.mjCONE_ELLIPTIC:
        chassis.builder.spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC


def free_skids(chassis: Chassis, wheels: Sequence[Wheel]) -> None:
    """Make the lowest fixed shapes of the chassis frictionless.

    URDF has no friction, so a caster that is drawn as a fixed shape would drag like rubber.
    """
    model = chassis.model
    down = -chassis.up
    ground = float(chassis.centre(wheels[0].joint) @ down) + wheels[0].radius_m
    welded = set(np.flatnonzero(model.body_weldid == model.body_weldid[chassis.root]).tolist())
    heights = {geom: ground - chassis.extent(geom, down) for geom in chassis.solids(welded)}
    lowest_m = min(heights.values(), default=math.inf)
    for geom, height_m in heights.items():
        is_skid = height_m <= min(lowest_m + 0.003, wheels[0].radius_m / 4)
        if is_skid and not model.geom_priority[geom]:
            element = chassis.builder.spec_geom(geom)
            element.condim = 1
            element.priority = 1
