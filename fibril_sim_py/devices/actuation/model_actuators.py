"""The actuators that a model brings for a joint: which they are, and how to do without them."""

import math
from typing import Any

import mujoco
import numpy as np

from ...core.physics.actuators import actuators_on, control_kind
from ...core.physics.lookup import Joint, leaders
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError
from .reflected_inertia import geared_joints

OFF_GROUP = 29  # MuJoCo turns actuators off by group, and a limp drive has the last.


def label(model: Any, index: int) -> str:
    return f'its actuator "{name}"' if (name := model.actuator(index).name) else "its actuator"


def tendon_servos(model: Any, joint: int) -> dict[int, float]:
    """Those that hold a joint, each with its tendon's travel for one unit of the joint's."""
    geared, found = geared_joints(model, joint), {}
    on_tendon = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_TENDON)
    for index in np.flatnonzero(on_tendon & model.actuator_biasprm[:, 1:3].any(axis=1)).tolist():
        tendon = model.actuator_trnid[index, 0]
        path = model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
        path = path[model.wrap_type[path] == mujoco.mjtWrap.mjWRAP_JOINT]
        held = zip(model.wrap_objid[path].tolist(), model.wrap_prm[path].tolist(), strict=True)
        if shares := [share * geared[other] for other, share in held if other in geared]:
            found[index] = math.fsum(shares)
    return found


def check_tendons(builder: ModelBuilder, joint: Joint, key: str | None) -> None:
    """A servo on a tendon holds its joints and their leader, and would fight one that is added."""
    model, leader_of, leader = builder.model, leaders(builder.model), joint.id
    for _ in leader_of:
        leader = leader_of.get(leader, leader)
    for index in tendon_servos(model, leader):
        name = model.joint(leader).name.removeprefix(builder.names.prefix)
        raise BadInputError(
            f'joint "{joint.name}" is held through a tendon by {label(model, index)}; command that '
            f'with a fibril_sim/actuator_drive, or drive "{name}" with take_over: true',
            key,
        )


def switch_off(builder: ModelBuilder, joint: Joint, key: str | None) -> float:
    """All that drive the joint or its followers. Gives the effort of the strongest, either way."""
    model, efforts = builder.model, []
    geared = geared_joints(model, joint.id).items()
    own = {index: ratio for other, ratio in geared for index in actuators_on(model, other)}
    for index, ratio in (own | tendon_servos(model, joint.id)).items():
        builder.claim_actuator(index, key)
        gear, most = float(model.actuator_gear[model.actuator_outadr[index], 0]), math.inf
        if model.actuator_forcelimited[index]:
            most = float(np.abs(model.actuator_forcerange[index]).min() * abs(gear))
        (kind, scale), control = control_kind(model, index), model.actuator_ctrladr[index]
        if kind == "effort" and model.actuator_ctrllimited[control]:
            most = min(most, float(np.abs(model.actuator_ctrlrange[control] / scale).min()))
        efforts.append(most * abs(ratio))
        builder.spec.actuators[index].group = OFF_GROUP
    builder.spec.option.disableactuator |= 1 << OFF_GROUP
    if not (effort := max(efforts, default=math.inf)) > 0:
        raise BadInputError(
            f'joint "{joint.name}" is pushed only one way, and no servo can be', key
        )
    return effort
