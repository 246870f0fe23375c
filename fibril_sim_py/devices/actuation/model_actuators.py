"""Finds the actuators that a model brings for a joint, and switches them off for a take-over."""

import math

import mujoco
import numpy as np

from ...core.physics.actuators import actuators_on, control_kind
from ...core.physics.lookup import Joint, leaders
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError
from .reflected_inertia import geared_joints

OFF_GROUP = 29  # MuJoCo turns actuators off by group, and a limp drive has the last.


def label(model: mujoco.MjModel, index: int) -> str:
    """Give the words for an actuator in a message, with its name if it has one."""
    name = model.actuator(index).name
    return f'its actuator "{name}"' if name else "its actuator"


def tendon_servos(model: mujoco.MjModel, joint: int) -> dict[int, float]:
    """Give the actuators that hold a joint through a tendon.

    Each comes with its tendon's travel for one unit of the joint's.
    """
    geared = geared_joints(model, joint)
    found = {}
    on_tendon = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_TENDON)
    for index in np.flatnonzero(on_tendon & model.actuator_biasprm[:, 1:3].any(axis=1)).tolist():
        tendon = model.actuator_trnid[index, 0]
        path = model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
        path = path[model.wrap_type[path] == mujoco.mjtWrap.mjWRAP_JOINT]
        held = zip(model.wrap_objid[path].tolist(), model.wrap_prm[path].tolist(), strict=True)
        shares = [share * geared[other] for other, share in held if other in geared]
        if shares:
            found[index] = math.fsum(shares)
    return found


def check_tendons(builder: ModelBuilder, joint: Joint, key: str | None) -> None:
    """Raise `BadInputError` if a servo on a tendon holds this joint.

    Such a servo holds its joints and their leader, and would fight an actuator that is added.
    """
    model = builder.model
    leader_of = leaders(builder.model)
    leader = joint.id
    for _ in leader_of:  # Follow the chain of mimic joints to its head. The count bounds a cycle.
        leader = leader_of.get(leader, leader)
    for index in tendon_servos(model, leader):
        name = model.joint(leader).name.removeprefix(builder.names.prefix)
        raise BadInputError(
            f'joint "{joint.name}" is held through a tendon by {label(model, index)}; command that '
            f'with a fibril_sim/actuator_drive, or drive "{name}" with take_over: true',
            key,
        )


def switch_off(builder: ModelBuilder, joint: Joint, key: str | None) -> float:
    """Disable all actuators that drive a joint or the joints that mimic it.

    Give the effort that the strongest of them has in both directions.
    """
    model = builder.model
    efforts = []
    geared = geared_joints(model, joint.id).items()
    own = {index: ratio for other, ratio in geared for index in actuators_on(model, other)}
    for index, ratio in (own | tendon_servos(model, joint.id)).items():
        builder.claim_actuator(index, key)
        gear = float(model.actuator_gear[model.actuator_outadr[index], 0])
        max_effort = math.inf
        if model.actuator_forcelimited[index]:
            max_effort = float(np.abs(model.actuator_forcerange[index]).min() * abs(gear))
        kind, scale = control_kind(model, index)
        control = model.actuator_ctrladr[index]
        if kind == "effort" and model.actuator_ctrllimited[control]:
            max_effort = min(
                max_effort, float(np.abs(model.actuator_ctrlrange[control] / scale).min())
            )
        efforts.append(max_effort * abs(ratio))
        builder.spec.actuators[index].group = OFF_GROUP
    builder.spec.option.disableactuator |= 1 << OFF_GROUP
    effort = max(efforts, default=math.inf)
    if not effort > 0:
        raise BadInputError(
            f'joint "{joint.name}" is pushed only one way, and no servo can be', key
        )
    return effort
