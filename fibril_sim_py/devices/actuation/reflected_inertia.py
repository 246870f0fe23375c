"""The inertia that a joint's drive has to move."""

import math
from typing import Any

import mujoco
import numpy as np

from ...core.physics.lookup import HINGE, subtree


def geared_joints(model: Any, joint: int) -> dict[int, float]:
    """The joint and those that mimic it, each with its speed over the joint's."""
    ratios, waiting = {joint: 1.0}, [joint]
    is_mimic = model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)
    for leader in waiting:
        for rule in np.flatnonzero(is_mimic & (model.eq_obj2id == leader)):
            if (follower := int(model.eq_obj1id[rule])) not in ratios:
                ratios[follower] = ratios[leader] * float(model.eq_data[rule, 1])
                waiting.append(follower)
    return ratios


def moved_inertia(model: Any, joint: int, stretched: bool) -> float:
    """With that of the joints that mimic it. `stretched` gives the most, in any pose."""
    geared = geared_joints(model, joint).items()
    return sum(ratio**2 * _carried(model, other, stretched) for other, ratio in geared)


def _carried(model: Any, joint: int, stretched: bool) -> float:
    dof, top = model.jnt_dofadr[joint], int(model.jnt_bodyid[joint])
    if not stretched or model.jnt_type[joint] != HINGE:
        return float(model.dof_M0[dof])
    reach, most = {top: math.hypot(*model.jnt_pos[joint])}, float(model.dof_armature[dof])
    for body in sorted(subtree(model, top)):
        if body != top:
            reach[body] = reach[model.body_parentid[body]] + math.hypot(*model.body_pos[body])
        arm_m = reach[body] + math.hypot(*model.body_ipos[body])
        most += model.body_mass[body] * arm_m**2 + model.body_inertia[body].max()
    return float(max(model.dof_M0[dof], most))
