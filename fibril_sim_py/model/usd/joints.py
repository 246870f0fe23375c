"""Reads one USD Physics joint, between two links whose poses are known."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from pxr import Usd, UsdPhysics

from ...core.math import rotations
from ...core.math.linalg import product
from ...core.math.rotations import Transform, Vec3
from ...errors import BadInputError
from ..description import Description, Drive, Joint, Link
from .shapes import Space, to_quat

_AXES: dict[str, Vec3] = {"X": (1.0, 0.0, 0.0), "Y": (0.0, 1.0, 0.0), "Z": (0.0, 0.0, 1.0)}
_GAP_M = 1e-4
_GAP_RAD = 1e-3
_Kind = Literal["hinge", "slide", "ball"]


def bodies_of(prim: Usd.Prim) -> list[Usd.Prim]:
    """Give the prims that a joint's `body0` and `body1` name. None stands for the world."""
    prims = []
    for end in ("body0", "body1"):
        targets = prim.GetRelationship(f"physics:{end}").GetTargets()
        prims.append(prim.GetStage().GetPrimAtPath(targets[0]) if targets else None)
        if targets and not prims[-1]:
            raise BadInputError(f'joint "{prim.GetPath()}": {end} "{targets[0]}" does not exist')
    return prims


class UsdJoint:
    """Converts a joint prim into the `Joint` of its child link."""

    def __init__(
        self, prim: Usd.Prim, names: Mapping[str, str], space: Space, description: Description
    ) -> None:
        """Wrap a joint prim. `names` maps the path of each joint of the stage to its name."""
        self._prim = prim
        self._names = names
        self._space = space
        self._description = description
        self._name = names[str(prim.GetPath())]
        self._label = f'joint "{prim.GetPath()}"'

    def attach(self, child: Link, pose: Transform, child_end: int, to_world: bool) -> Transform:
        """Give `child` its joint, and return its pose in the world once the two frames meet."""
        kind, token, instance = self._freedom()
        frames = [
            self._space.frame(
                body, self._get(f"physics:localPos{i}"), to_quat(self._get(f"physics:localRot{i}"))
            )
            for i, body in enumerate(bodies_of(self._prim))
        ]
        on_parent = frames[1 - child_end]
        on_child = frames[child_end]
        if token not in _AXES:
            raise BadInputError(f'{self._label}: its axis is "{token}"; write X, Y or Z')
        # The coordinate measures body1 from body0, so it turns round when body0 is the child.
        axis = rotations.vec3(np.multiply(_AXES[token], 1 if child_end else -1) + 0.0)
        authored = on_parent.inverse() @ on_child
        position, motion = _allowed_motion(kind, axis, authored)
        self._report_gap(motion, authored, kept=kind is None and to_world)
        in_child = pose.inverse() @ on_child
        if kind is not None:
            child.joint = Joint(self._name, kind, rotations.rotate(in_child.quat_wxyz, axis))
            child.joint.anchor_m = in_child.xyz_m
            child.joint.joint_frame_axis = axis
            child.joint.reference = position
            if kind != "ball":
                self._limit_and_drive(child.joint, instance)
                self._read_extensions(child.joint)
        if any(self._get(f"physics:break{what}") < 1e37 for what in ("Force", "Torque")):
            self._description.warn(f"left out: the break force of {self._label}; it never breaks")
        return pose if kind is None and to_world else on_parent @ motion @ in_child.inverse()

    def _get(self, name: str, default: Any = None) -> Any:
        value = self._prim.GetAttribute(name).Get()
        return default if value is None else value

    def _freedom(self) -> tuple[_Kind | None, str, str]:
        """Give the kind of motion, its axis, and the name under which its drive is stored."""
        prim = self._prim
        listed = prim.GetMetadata("apiSchemas")
        for schema in listed.ApplyOperations([]) if listed else ():
            if "Mimic" in schema and not schema.startswith("PhysxMimicJointAPI:rot"):
                raise BadInputError(f"{self._label} has the {schema}; only PhysX's mimic is read")
        if prim.IsA(UsdPhysics.FixedJoint):
            return None, "X", ""
        if prim.IsA(UsdPhysics.RevoluteJoint):
            return "hinge", self._get("physics:axis"), "angular"
        if prim.IsA(UsdPhysics.PrismaticJoint):
            return "slide", self._get("physics:axis"), "linear"
        if prim.IsA(UsdPhysics.SphericalJoint):
            if max(self._get(f"physics:coneAngle{i}Limit") for i in (0, 1)) >= 0:
                raise BadInputError(f"{self._label} has cone limits, which cannot be represented")
            return "ball", self._get("physics:axis"), ""
        if prim.GetTypeName() != "PhysicsJoint":
            raise BadInputError(f"{self._label} is a {prim.GetTypeName()}, which is not supported")
        names = [motion + axis for motion in ("trans", "rot") for axis in "XYZ"]
        limits = {name: self._d6_limits(name) for name in names}
        free = [name for name, (lower, upper) in limits.items() if lower < upper]
        if len(free) > 1:
            raise BadInputError(
                f"{self._label} is a D6 joint that is free in {', '.join(free)}; "
                "only one free axis can be represented, so split it into several joints"
            )
        if not free:
            return None, "X", ""
        return "hinge" if free[0].startswith("rot") else "slide", free[0][-1], free[0]

    def _d6_limits(self, instance: str) -> tuple[float, float]:
        key = f"limit:{instance}:physics:"
        return self._get(key + "low", -math.inf), self._get(key + "high", math.inf)

    def _limit_and_drive(self, joint: Joint, instance: str) -> None:
        metres = self._space.metres
        kilograms = self._space.kilograms
        is_hinge = joint.kind == "hinge"
        unit = math.pi / 180 if is_hinge else metres
        effort_unit = kilograms * metres * (metres if is_hinge else 1)
        lower, upper = self._d6_limits(instance)
        lower = self._get("physics:lowerLimit", lower)
        upper = self._get("physics:upperLimit", upper)
        joint.limits = (lower * unit, upper * unit)
        if is_hinge and 0 < max(abs(lower), abs(upper)) <= 2 * math.pi:
            self._description.warn(
                f"{self._label}: its limits, {lower:g} to {upper:g}, are in degrees, "
                "but look like radians"
            )
        speed = self._get("physxJoint:maxJointVelocity", 0)
        if 0 < speed < 1e6:
            joint.velocity = speed * unit
        key = f"drive:{instance}:physics:"
        effort = self._get(key + "maxForce", 0)
        if 0 < effort < 1e37:
            joint.effort = effort * effort_unit
        per_inertia = self._get(key + "type") == "acceleration"
        gain_unit = 1.0 if per_inertia else effort_unit / unit
        gains = [self._get(key + name, 0) * gain_unit for name in ("stiffness", "damping")]
        targets = [self._get(key + name, 0) * unit for name in ("targetPosition", "targetVelocity")]
        if any(gains):
            joint.drive = Drive(gains[0], gains[1], targets[0], targets[1], per_inertia)

    def _read_extensions(self, joint: Joint) -> None:
        """Read what the PhysX and MuJoCo schemas add to a joint."""
        is_hinge = joint.kind == "hinge"
        space = self._space
        inertia_unit = space.kilograms * (space.metres**2 if is_hinge else 1)
        joint.armature = self._get(
            "mjc:armature", self._get("physxJoint:armature", 0) * inertia_unit
        )
        joint.damping = self._get("mjc:damping", 0)
        joint.friction = self._get("mjc:frictionloss", 0)
        for name in ("physxJoint:jointFriction", "mjc:stiffness"):
            if self._get(name):
                self._description.warn(f"left out: the {name} of {self._label}")
        for axis in ("rotX", "rotY", "rotZ"):
            key = f"physxMimicJoint:{axis}:"
            relation = self._prim.GetRelationship(key + "referenceJoint")
            if not relation or not (targets := relation.GetTargets()):
                continue
            # PhysX keeps position + gearing * leader + offset at zero, in the stage's units.
            leader = self._prim.GetStage().GetPrimAtPath(targets[0])
            slides = bool(leader) and leader.IsA(UsdPhysics.PrismaticJoint)
            unit = math.radians(1) if is_hinge else space.metres
            ratio = unit / (space.metres if slides else math.radians(1))
            name = self._names.get(str(targets[0]), str(targets[0]))
            gearing = self._get(key + "gearing", 1)
            offset = self._get(key + "offset", 0)
            joint.mimic = (name, -gearing * ratio, -offset * unit)

    def _report_gap(self, motion: Transform, authored: Transform, kept: bool) -> None:
        """Warn if the joint's two frames are apart in a way that its motion cannot explain."""
        gap_m = math.dist(motion.xyz_m, authored.xyz_m)
        gap_rad = math.hypot(*rotations.difference(motion.quat_wxyz, authored.quat_wxyz))
        if gap_m > _GAP_M or gap_rad > _GAP_RAD:
            outcome = "the body stays where it is" if kept else "the child is moved to meet it"
            self._description.warn(
                f"{self._label}: its two frames do not meet, by a gap of {gap_m:.4g} m "
                f"and {math.degrees(gap_rad):.3g} deg; {outcome}"
            )


def _allowed_motion(kind: _Kind | None, axis: Vec3, authored: Transform) -> tuple[float, Transform]:
    """Give the part of an authored offset that the joint allows, as coordinate and transform."""
    if kind == "slide":
        distance = float(product(authored.xyz_m, axis))
        return distance, Transform(rotations.vec3(np.multiply(axis, distance)))
    if kind == "hinge":
        w, *imaginary = authored.quat_wxyz
        angle = math.remainder(2 * math.atan2(product(imaginary, axis), w), math.tau)
        return angle, Transform(quat_wxyz=rotations.from_axis_angle(axis, angle))
    if kind == "ball":
        return 0.0, Transform(quat_wxyz=authored.quat_wxyz)
    return 0.0, Transform()
