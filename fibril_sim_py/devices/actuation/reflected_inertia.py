"""Computes the inertia that a joint's drive has to move."""

import math

import mujoco
import numpy as np

from ...core.physics.lookup import HINGE, subtree


def geared_joints(model: mujoco.MjModel, joint: int) -> dict[int, float]:
    """Give the joint and those that mimic it, each with the ratio of its speed to the joint's."""
    ratios = {joint: 1.0}
    queue = [joint]
    is_mimic = model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)
    for leader in queue:
        for rule in np.flatnonzero(is_mimic & (model.eq_obj2id == leader)):
            follower = int(model.eq_obj1id[rule])
            if follower not in ratios:
                ratios[follower] = ratios[leader] * float(model.eq_data[rule, 1])
                queue.append(follower)
    return ratios


def moved_inertia(model: mujoco.MjModel, joint: int, stretched: bool) -> float:
    """Give the inertia that a joint moves, including that of the joints that mimic it.

    With `stretched`, give the largest that it can be in any pose.
    """
    geared = geared_joints(model, joint).items()
    return sum(ratio**2 * _joint_inertia(model, other, stretched) for other, ratio in geared)


def _joint_inertia(model: mujoco.MjModel, joint: int, stretched: bool) -> float:
    """Give the inertia that one joint carries, or with `stretched` a bound on it for any pose."""
    dof = model.jnt_dofadr[joint]
    top = int(model.jnt_bodyid[joint])
    if not stretched or model.jnt_type[joint] != HINGE:
        return float(model.dof_M0[dof])
    reach = {top: math.hypot(*model.jnt_pos[joint])}
    bound = float(model.dof_armature[dof])
    for body in sorted(subtree(model, top)):
        if body != top:
            reach[body] = reach[model.body_parentid[body]] + math.hypot(*model.body_pos[body])
        arm_m = reach[body] + math.hypot(*model.body_ipos[body])
        bound += model.body_mass[body] * arm_m**2 + model.body_inertia[body].max()
    return float(max(model.dof_M0[dof], bound))
