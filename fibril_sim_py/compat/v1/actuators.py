"""Finds a joint's own actuator for a drive, or adds one that suits the joint."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from ...core.physics.lookup import HINGE, Joint, subtree
from ...core.plugin.model_builder import ModelBuilder
from ...devices.actuation.declare import Gains, Mode

_RESPONSE_S = 0.02  # The time constant of an added servo, where the step allows it.
_FULL_EFFORT_ERROR = {True: 0.1, False: 0.01}  # For a hinge in rad, for a slide in m.
_MAX_EXTRA_INERTIA = {True: 30, False: 1000}
_ON_A_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
_PASSED_THROUGH = {
    int(getattr(mujoco.mjtDyn, f"mjDYN_{n}")) for n in ("NONE", "FILTER", "FILTEREXACT")
}


class Actuator(NamedTuple):
    """Describes the actuator that drives a joint.

    `scale` turns an SI target into a control; `lowest` and `highest` bound the target.
    """

    joint: str
    id: int
    scale: float
    lowest: float
    highest: float
    speed_limit: float
    added: bool = False
    kp: float = 0.0
    kv: float = 0.0
    effort_limit: float = math.inf
    response_s: float = 0.0


def declare_actuator(
    builder: ModelBuilder, name: str, mode: Mode, gains: Gains, key: str | None, load: float = 0.0
) -> Actuator:
    """Adopt the joint's own actuator, or add one if it has none.

    `load` is inertia that the joint moves without carrying it, as a wheel moves its robot.
    """
    model = builder.model
    joint = builder.names.joint(name, key)
    effort = model.jnt_actfrcrange[joint.id, 1] if model.jnt_actfrclimited[joint.id] else math.inf
    effort = min(effort, gains.max_effort or math.inf)
    speed = builder.velocity_limit(name)
    lowest, highest = {
        "position": model.jnt_range[joint.id]
        if model.jnt_limited[joint.id]
        else (-math.inf, math.inf),
        "velocity": (-(speed or math.inf), speed or math.inf),
        "effort": (-effort, effort),
    }[mode]
    actuator = Actuator(name, -1, 1.0, float(lowest), float(highest), speed or math.inf)
    is_own = (model.actuator_trnid[:, 0] == joint.id) & np.isin(model.actuator_trntype, _ON_A_JOINT)
    if not is_own.any():
        return _add(
            builder, joint, mode, gains, actuator._replace(effort_limit=float(effort)), load
        )
    return _adopt(builder, np.flatnonzero(is_own).tolist(), mode, actuator)


def _kind(model: mujoco.MjModel, index: int) -> tuple[str, float]:
    """Give what an actuator's control means, and the control for one SI unit of that."""
    gear = float(model.actuator_gear[model.actuator_outadr[index], 0])
    gain = float(model.actuator_gainprm[index, 0])
    dynamics = model.actuator_dyntype[index]
    _, spring, damper = (-model.actuator_biasprm[index, :3]).tolist()
    gain_type = model.actuator_gaintype[index]
    inputs = model.actuator_ctrlspec[index]
    if gain_type == mujoco.mjtGain.mjGAIN_PID and gear and inputs & 3:
        return "position" if inputs & 1 else "velocity", gear
    if gain_type == mujoco.mjtGain.mjGAIN_FIXED and gain and gear:
        is_affine = model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE
        if is_affine and spring > 0 and dynamics == mujoco.mjtDyn.mjDYN_INTEGRATOR:
            return "velocity", gear * spring / gain
        if dynamics in _PASSED_THROUGH:
            if is_affine and spring > 0:
                return "position", gear * spring / gain
            if is_affine and damper > 0:
                return "velocity", gear * damper / gain
            if model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE:
                return "effort", 1 / (gear * gain)
    return "other", 1.0


def _adopt(builder: ModelBuilder, own: list[int], mode: Mode, actuator: Actuator) -> Actuator:
    """Choose the joint's first actuator of this mode, and narrow the target to its ranges."""
    model = builder.model
    kinds = {index: _kind(model, index) for index in own}
    index = min(index for index in own if kinds[index][0] == mode)
    scale = kinds[index][1]
    control = model.actuator_ctrladr[index]
    bounds = [(actuator.lowest, actuator.highest)]
    if model.actuator_ctrllimited[control]:
        bounds.append(tuple(sorted(model.actuator_ctrlrange[control] / scale)))
    if mode == "effort" and model.actuator_forcelimited[index]:
        gear = model.actuator_gear[model.actuator_outadr[index], 0]
        bounds.append(tuple(sorted(model.actuator_forcerange[index] * gear)))
    lowest = float(max(b[0] for b in bounds))
    highest = float(min(b[1] for b in bounds))
    return actuator._replace(id=index, scale=scale, lowest=lowest, highest=highest)


def _add(
    builder: ModelBuilder, joint: Joint, mode: Mode, gains: Gains, actuator: Actuator, load: float
) -> Actuator:
    """Add an actuator to the model, with gains that suit the joint's inertia."""
    model = builder.model
    spec = builder.spec
    step_s = model.opt.timestep
    effort = actuator.effort_limit
    response_s = max(_RESPONSE_S, 10 * step_s)
    inertia = _carried_inertia(model, joint, mode) + load
    target = spec.joint(model.joint(joint.id).name)
    added = spec.add_actuator(
        name=builder.name(joint.name), target=target.name, trntype=mujoco.mjtTrn.mjTRN_JOINT
    )
    # An element that is added takes the model's defaults, which were meant for other actuators.
    added.gear = [1, 0, 0, 0, 0, 0]
    added.ctrllimited = 0
    added.forcelimited = math.isfinite(effort)
    added.dyntype = mujoco.mjtDyn.mjDYN_NONE
    added.actlimited = 0
    if math.isfinite(effort):
        added.forcerange = (-effort, effort)
    kp = kv = 0.0
    if mode == "position":
        is_hinge = bool(model.jnt_type[joint.id] == HINGE)
        strong = effort / _FULL_EFFORT_ERROR[is_hinge] * response_s**2
        if math.isfinite(strong):
            inertia = min(max(inertia, strong), inertia * _MAX_EXTRA_INERTIA[is_hinge])
        kp = gains.kp or inertia / response_s**2
        kv = 2 * math.sqrt(kp * inertia) if gains.kv is None else gains.kv
        added.set_to_position(kp=kp, kv=kv)
    elif mode == "velocity":
        kv = gains.kv or inertia / response_s
        added.set_to_velocity(kv=kv)
    else:
        added.set_to_motor()
    # A servo has a rotor. Without that inertia, a light joint chatters when its effort saturates.
    target.armature = max(target.armature, 2 * kv * step_s)
    return actuator._replace(
        id=len(spec.actuators) - 1, added=True, kp=kp, kv=kv, response_s=response_s
    )


def _carried_inertia(model: mujoco.MjModel, joint: Joint, mode: Mode) -> float:
    """Give the joint's inertia. For a position servo on a hinge, its chain is stretched out."""
    inertia = float(model.dof_M0[joint.dof])
    top = int(model.jnt_bodyid[joint.id])
    if mode != "position" or model.jnt_type[joint.id] != HINGE:
        return inertia
    reach = {top: math.hypot(*model.jnt_pos[joint.id])}
    stretched = 0.0
    for body in sorted(subtree(model, top)):
        if body != top:
            reach[body] = reach[model.body_parentid[body]] + math.hypot(*model.body_pos[body])
        arm_m = reach[body] + math.hypot(*model.body_ipos[body])
        stretched += model.body_mass[body] * arm_m**2 + model.body_inertia[body].max()
    return max(inertia, float(stretched))
