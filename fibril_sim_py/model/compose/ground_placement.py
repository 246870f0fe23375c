"""Lifts each floating robot whose origin is above its wheels out of the floor."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...core.physics.geometry import SUNK_M, is_rigid
from ...core.physics.lookup import FREE, SOLID

_MAX_LIFT_M = 0.3
_LIFT_STEP_M = 0.01
_TERRAIN = int(mujoco.mjtGeom.mjGEOM_HFIELD)
_ContactFilter = Callable[[mujoco.MjModel, mujoco.MjData], NDArray[np.bool_]]


def stand_on_floor(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    robot_ids: Collection[str],
    absent: Collection[str],
    lifting: _ContactFilter,
) -> list[str]:
    """Lift the floating robots out of the ground. `lifting` picks the contacts with a floor plane.

    Give a note for each robot that is lifted, or that is still inside something.
    """
    if not robot_ids:
        return []
    owners = _owners(model, robot_ids)
    free = {int(model.jnt_bodyid[j]): j for j in np.flatnonzero(model.jnt_type == FREE).tolist()}
    lifts_m: dict[str, float] = defaultdict(float)
    for body, _, depth_m in _overlaps(model, data, owners, lifting):
        root = model.body_rootid[body]
        robot_id = owners[body]
        if root in free and owners[root] == robot_id:
            lifts_m[robot_id] = max(lifts_m[robot_id], depth_m)
    for root, joint in free.items():
        if owners[root] in lifts_m:
            data.qpos[model.jnt_qposadr[joint] + 2] += lifts_m[owners[root]]
    has_ground = SOLID.encode() in model.names or model.nhfield
    if has_ground:
        for root, joint in free.items():
            if owners[root] and (lift_m := _lift_onto_ground(model, data, owners, root, joint)):
                lifts_m[owners[root]] += lift_m
    lifted = [f'robot "{name}" is lifted {m:.3f} m, onto the floor' for name, m in lifts_m.items()]
    return lifted + overlap_notes(model, data, robot_ids, absent, with_mocap=False)


def overlap_notes(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    robot_ids: Collection[str],
    absent: Collection[str],
    with_mocap: bool,
) -> list[str]:
    """Give a note for each robot that starts inside something.

    If `with_mocap` is set, only mocap bodies count, and otherwise only all other bodies do. They
    are checked separately because a device may still place a mocap body.
    """
    owners = _owners(model, robot_ids)
    links = defaultdict[str, set[str]](set)
    obstacles = defaultdict[str, set[str]](set)
    for body, geom, _ in _overlaps(model, data, owners):
        root = model.body(model.body_rootid[model.geom_bodyid[geom]])
        other = root.name.partition("/")[0]
        if (root.mocapid[0] >= 0) == with_mocap and not {owners[body], other} & set(absent):
            links[owners[body]].add(model.body(body).name.partition("/")[2])
            obstacles[owners[body]].add(other if root.id else model.geom(geom).name or "the world")
    return [
        f'robot "{name}" starts with {", ".join(sorted(links[name]))} inside '
        f"{', '.join(sorted(obstacles[name])[:3])}, and will be pushed out; check its pose"
        for name in links
    ]


def overlapping_robots(
    model: mujoco.MjModel, data: mujoco.MjData, robot_ids: Collection[str]
) -> set[tuple[str, str]]:
    """Give the pairs of robots that start inside each other."""
    owners = _owners(model, robot_ids)
    pairs = ((body, model.geom_bodyid[geom]) for body, geom, _ in _overlaps(model, data, owners))
    return {(owners[body], owners[other]) for body, other in pairs if owners[other]}


def _lift_onto_ground(
    model: mujoco.MjModel, data: mujoco.MjData, owners: list[str], root: int, joint: int
) -> float:
    """Lift a robot just enough to free it from a mesh or terrain, and give the height.

    No such lift frees a robot from a wall, so it then stays where it is.
    """

    def is_sunk(lift_m: float) -> bool:
        data.qpos[height] = start_m + lift_m
        return any(
            model.body_rootid[body] == root
            and (model.geom(geom).name.endswith(SOLID) or model.geom_type[geom] == _TERRAIN)
            for body, geom, _ in _overlaps(model, data, owners)
        )

    height = model.jnt_qposadr[joint] + 2
    start_m = float(data.qpos[height])
    steps = range(round(_MAX_LIFT_M / _LIFT_STEP_M) + 1)
    trial_lifts_m = (step * _LIFT_STEP_M for step in steps)
    free_m = next((trial_m for trial_m in trial_lifts_m if not is_sunk(trial_m)), 0.0)
    sunk_m = max(free_m - _LIFT_STEP_M, 0)
    while free_m - sunk_m > SUNK_M / 10:
        middle_m = (free_m + sunk_m) / 2
        if is_sunk(middle_m):
            sunk_m = middle_m
        else:
            free_m = middle_m
    lift_m = free_m + SUNK_M if free_m else 0.0
    data.qpos[height] = start_m + lift_m
    return lift_m


def _owners(model: mujoco.MjModel, robot_ids: Collection[str]) -> list[str]:
    """Give the id of the robot that each body belongs to, or an empty string."""
    names = (model.body(body).name.partition("/") for body in range(model.nbody))
    return [robot_id if slash and robot_id in robot_ids else "" for robot_id, slash, _ in names]


def _overlaps(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    owners: list[str],
    chosen: _ContactFilter = lambda _, data: is_rigid(data),
) -> Iterator[tuple[int, int, float]]:
    """Yield (body, geom, depth) wherever a robot's body penetrates a geom of another owner."""
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    is_deep = (data.contact.dist <= -SUNK_M) & chosen(model, data)
    depths_m = (-data.contact.dist[is_deep]).tolist()
    for geoms, depth_m in zip(data.contact.geom[is_deep].tolist(), depths_m, strict=True):
        for own, other in (geoms, geoms[::-1]):
            body = int(model.geom_bodyid[own])
            if owners[body] not in ("", owners[model.geom_bodyid[other]]):
                yield body, other, depth_m
