"""Finds when a step is too long for a chain of passive joints.

The end of such a chain can reach very high speeds. MuJoCo takes the forces of that motion from the
start of a step, so once a joint turns through much of a radian in one step, the chain gains energy
and blows up.
"""

import mujoco
import numpy as np

from .actuators import ON_A_JOINT
from .lookup import BALL, HINGE, leaders

MAX_TURN_RAD = 0.1
MAX_PARTS = 32
_UNBALANCED = 0.1  # The share of a joint's inertia that is due to its mass being off the axis.


class Substepper:
    """Chooses the number of substeps from the speed of the fastest freely swinging joint."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, splits: bool) -> None:
        self.dofs = _swinging_dofs(model) if splits else []
        self._qvel = memoryview(data.qvel)
        self.max_speed = MAX_TURN_RAD / float(model.opt.timestep)

    def count(self) -> int:
        """Give the number of substeps into which the next step must be split."""
        fastest = max([abs(self._qvel[dof]) for dof in self.dofs], default=0.0)
        if not fastest > self.max_speed:
            return 1
        return int(min(fastest / self.max_speed + 1, MAX_PARTS))


def _swinging_dofs(model: mujoco.MjModel) -> list[int]:
    """Give the dofs of joints that hang from another joint, and that no servo or equality holds.

    A balanced joint such as a wheel's only spins, and is left out.
    """
    if model.opt.integrator != mujoco.mjtIntegrator.mjINT_DISCRETE:
        return []
    data = mujoco.MjData(model)
    dofs = []
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    is_servo = (model.actuator_biastype != 0) & np.isin(model.actuator_trntype, ON_A_JOINT)
    held = {*model.actuator_trnid[is_servo, 0].tolist(), *leaders(model)}
    for joint in np.flatnonzero(np.isin(model.jnt_type, (HINGE, BALL))).tolist():
        dof = int(model.jnt_dofadr[joint])
        body = model.jnt_bodyid[joint]
        if joint in held or model.dof_parentid[dof] < 0:
            continue
        arm = data.subtree_com[body] - data.xanchor[joint]
        if model.jnt_type[joint] == HINGE:
            arm = np.cross(arm, data.xaxis[joint])
        if model.body_subtreemass[body] * (arm * arm).sum() > _UNBALANCED * model.dof_M0[dof]:
            dofs += [dof] if model.jnt_type[joint] == HINGE else [dof, dof + 1, dof + 2]
    return dofs
