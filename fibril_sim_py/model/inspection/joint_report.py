"""Builds the joint contract, which reports how a model's joints and bodies were understood."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

import mujoco
import numpy as np
from msgspec import Struct

from ...core.data.model_source import Finding, RampLimits, RobotSource
from ...core.math import rotations
from ...core.math.rotations import Vec3
from ...core.physics.lookup import BALL, FREE, HINGE, SLIDE, has_dofs, leaders
from .lint import examine

_TYPES = {HINGE: "revolute", SLIDE: "prismatic", BALL: "spherical"}


class JointContract(Struct, frozen=True):
    """A joint as it is simulated: its type, links, axis and limits."""

    name: str
    type: str
    parent: str
    child: str
    limits: tuple[float, float] | None
    axis_local: Vec3
    axis_world: Vec3
    effort_limit: float | None
    velocity_limit: float | None
    mimics: str | None
    acceleration_limit: float | None
    deceleration_limit: float | None
    jerk_limit: float | None


class BodyContract(Struct, frozen=True):
    """A body as it is simulated: its parent, its mass and whether it floats."""

    name: str
    parent: str
    mass_kg: float
    floating: bool


class BaseContract(Struct, frozen=True):
    """The wheel geometry of a mobile base.

    `effective_track_m` is the track that explains how fast the base really turns.
    """

    device: str
    wheel_radius_m: float
    track_m: float
    effective_track_m: float


class ModelContract(Struct, frozen=True):
    """The report on a whole model: its totals, findings, joints, bodies and mobile bases."""

    dof: int
    mass_kg: float
    base: Literal["fixed", "floating"]
    findings: list[Finding]
    joints: list[JointContract]
    bodies: list[BodyContract]
    bases: list[BaseContract] = []


def bodies_by_robot(model: mujoco.MjModel) -> dict[str, list[int]]:
    """Give the body ids of each robot, with parents before children.

    A robot owns every kinematic tree in which some body's name has the robot's prefix.
    """
    owners: dict[int, set[str]] = defaultdict(set)
    roots = model.body_rootid.tolist()
    for body, root in enumerate(roots):
        robot_id, slash, _ = model.body(body).name.partition("/")
        if slash:
            owners[root].add(robot_id)
    bodies: dict[str, list[int]] = defaultdict(list)
    for body, root in enumerate(roots):
        for robot_id in owners[root]:
            bodies[robot_id].append(body)
    return bodies


def robot_findings(
    model: mujoco.MjModel, robots: Mapping[str, RobotSource], robot_ids: Iterable[str]
) -> list[Finding]:
    """Collect the findings of those of the `robots` that the model has."""
    findings = []
    owned = bodies_by_robot(model)
    for robot_id in robot_ids:
        owner = f'robot "{robot_id}": ' if len(robots) > 1 else ""
        own = (*robots[robot_id].findings, *examine(model, owned[robot_id], f"{robot_id}/"))
        findings += [Finding(finding.severity, owner + finding.message) for finding in own]
    return findings


def world_findings(model: mujoco.MjModel, robot_ids: Iterable[str]) -> list[Finding]:
    """Collect the findings of all that belongs to no robot."""
    owned = bodies_by_robot(model)
    return examine(model, set(range(model.nbody)).difference(*(owned[r] for r in robot_ids)))


def describe(
    model: mujoco.MjModel, data: mujoco.MjData, robots: Mapping[str, RobotSource], notes: list[str]
) -> ModelContract:
    """Build the contract of the robots or, if there are none, of all that can move in the world."""
    mujoco.mj_kinematics(model, data)
    owned = bodies_by_robot(model)
    bodies = sorted({body for robot_id in robots for body in owned[robot_id]})
    if not robots:
        roots = {model.body_rootid[b] for b in range(model.nbody) if has_dofs(model, b)}
        bodies = [b for b in range(model.nbody) if model.body_rootid[b] in roots]
    prefix = f"{next(iter(robots))}/" if len(robots) == 1 else ""
    joints = np.flatnonzero(np.isin(model.jnt_bodyid, bodies)).tolist()
    leader_of = leaders(model)
    floating = {model.jnt_bodyid[j] for j in joints if model.jnt_type[j] == FREE}

    def body_name(body: int) -> str:
        return str(model.body(body).name.removeprefix(prefix)) or f"body_{body}"

    def joint_contract(index: int) -> JointContract:
        joint = model.joint(index)
        body = model.jnt_bodyid[index]
        robot_id, _, own_name = joint.name.partition("/")
        robot = robots.get(robot_id)
        axis = robot.joint_frame_axes.get(own_name) if robot else None
        leader = leader_of.get(index)
        ramp = (robot.ramp_limits.get(own_name) if robot else None) or RampLimits(None, None, None)
        return JointContract(
            name=joint.name.removeprefix(prefix),
            type=_TYPES[model.jnt_type[index]],
            parent=body_name(model.body_parentid[body]),
            child=body_name(body),
            limits=tuple(joint.range.tolist()) if joint.limited[0] else None,
            axis_local=axis or _rounded(joint.axis),
            axis_world=_rounded(data.xaxis[index]),
            effort_limit=float(model.jnt_actfrcrange[index, 1]) or None,
            velocity_limit=robot.velocity_limits.get(own_name) if robot else None,
            mimics=None if leader is None else model.joint(leader).name.removeprefix(prefix),
            acceleration_limit=ramp.acceleration,
            deceleration_limit=ramp.deceleration,
            jerk_limit=ramp.jerk,
        )

    return ModelContract(
        dof=int(model.body_dofnum[bodies].sum()),
        mass_kg=float(model.body_mass[bodies].sum()),
        base="floating" if floating else "fixed",
        findings=[
            *robot_findings(model, robots, robots),
            *world_findings(model, robots),
            *(Finding("info", note) for note in notes),
        ],
        joints=[joint_contract(j) for j in joints if model.jnt_type[j] != FREE],
        bodies=[
            BodyContract(
                body_name(b), body_name(model.body_parentid[b]), float(mass), b in floating
            )
            for b, mass in zip(bodies, model.body_mass[bodies], strict=True)
        ],
    )


def _rounded(axis: np.ndarray) -> Vec3:
    return rotations.vec3(axis.round(12) + 0.0)
