"""Finds a joint's own actuator for a drive, or adds one that suits the joint."""

import math
from typing import Any, Literal

import mujoco
import numpy as np
from msgspec import Struct, structs

from ..core.builder import ModelBuilder
from ..core.config import Config, NonNegative, Positive
from ..core.errors import BadInputError
from ..core.names import HINGE, Joint, leaders, subtree

Mode = Literal["position", "velocity", "effort"]

_RESPONSE_S = 0.02  # The time constant of an added servo, where the step allows it.
_INTEGRAL_RESPONSES = 5  # The integral's time constant, in time constants of the servo.
_FULL_EFFORT_ERROR = {True: 0.1, False: 0.01}  # For a hinge in rad, for a slide in m.
_MOST_EXTRA_INERTIA = {True: 30, False: 1000}
_ON_A_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
_PASSED_THROUGH = {
    int(getattr(mujoco.mjtDyn, f"mjDYN_{n}")) for n in ("NONE", "FILTER", "FILTEREXACT")
}


class Gains(Config, frozen=True, kw_only=True):
    """Overrides for an added actuator, in SI: effort per position error, and per speed error."""

    kp: Positive | None = None
    kv: NonNegative | None = None
    max_effort: Positive | None = None


class Actuator(Struct, frozen=True):
    """`scale` turns an SI target into a control; `lowest` and `highest` bound the target."""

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
    integral_s: float = 0.0


def declare_actuator(
    builder: ModelBuilder, name: str, mode: Mode, gains: Gains, key: str | None, load: float = 0.0
) -> Actuator:
    """`load` is inertia that the joint moves without carrying it, as a wheel moves its robot."""
    model, joint = builder.model, builder.names.joint(name, key)
    builder.claim(name, key)
    if (leader := leaders(model).get(joint.id)) is not None:
        leader_name = model.joint(leader).name.removeprefix(builder.names.prefix)
        raise BadInputError(f'joint "{name}" mimics "{leader_name}"; drive that one', key)
    effort = model.jnt_actfrcrange[joint.id, 1] if model.jnt_actfrclimited[joint.id] else math.inf
    effort, speed = min(effort, gains.max_effort or math.inf), builder.velocity_limit(name)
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
        _check_tendons(model, joint, key)
        if mode == "position" and (weight := _weight_on(model, joint)) > effort:
            builder.note(
                f'joint "{name}" will sag: its load takes an effort of {weight:.3g}, '
                f"and its limit is {effort:g}"
            )
        return _add(
            builder, joint, mode, gains, structs.replace(actuator, effort_limit=float(effort)), load
        )
    if gains != Gains():
        raise BadInputError(
            f'joint "{name}" has an actuator of its own; set its gains in the model', "gains"
        )
    return _adopt(builder, np.flatnonzero(is_own).tolist(), mode, actuator, key)


def _check_tendons(model: Any, joint: Joint, key: str | None) -> None:
    """A servo on a tendon holds its joints, and would fight one that is added."""
    on_tendon = model.actuator_trntype == mujoco.mjtTrn.mjTRN_TENDON
    for index in np.flatnonzero(on_tendon & model.actuator_biasprm[:, 1:3].any(axis=1)).tolist():
        tendon = model.actuator_trnid[index, 0]
        path = model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
        if joint.id in model.wrap_objid[path[model.wrap_type[path] == mujoco.mjtWrap.mjWRAP_JOINT]]:
            raise BadInputError(
                f'joint "{joint.name}" is held through a tendon by {_label(model, index)}; '
                "put that actuator on the joint, or remove it and one will be added",
                key,
            )


def _label(model: Any, index: int) -> str:
    return f'its actuator "{name}"' if (name := model.actuator(index).name) else "its actuator"


def _weight_on(model: Any, joint: Joint) -> float:
    """The effort that holds the joint still, in the pose that the model is drawn in."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    efforts = np.empty(model.nv)
    mujoco.mj_rne(model, data, 0, efforts)
    return abs(float(efforts[joint.dof]))


def _kind(model: Any, index: int) -> tuple[str, float]:
    """What an actuator's control means, and the control for one SI unit of that."""
    gear = float(model.actuator_gear[model.actuator_outadr[index], 0])
    gain, dynamics = float(model.actuator_gainprm[index, 0]), model.actuator_dyntype[index]
    _, spring, damper = (-model.actuator_biasprm[index, :3]).tolist()
    gain_type, inputs = model.actuator_gaintype[index], model.actuator_ctrlspec[index]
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


def _adopt(
    builder: ModelBuilder, own: list[int], mode: Mode, actuator: Actuator, key: str | None
) -> Actuator:
    model = builder.model
    kinds = {index: _kind(model, index) for index in own}
    index = next((index for index in own if kinds[index][0] == mode), None)
    if index is None:
        takes = {"effort": "an effort (a motor)", "other": "something else"}
        kind = kinds[own[0]][0]
        element = "motor" if mode == "effort" else mode
        fix = f"make it a <{element}> actuator, or remove it"
        if builder.is_imported:
            fix = "set the stiffness and damping of its USD drive to zero,"
        raise BadInputError(
            f'joint "{actuator.joint}" needs a {mode} drive, but '
            f"{_label(model, own[0])} takes {takes.get(kind, f'a {kind}')}; "
            f"{fix} and one will be added",
            key,
        )
    scale, control = kinds[index][1], model.actuator_ctrladr[index]
    bounds = [(actuator.lowest, actuator.highest)]
    if model.actuator_ctrllimited[control]:
        bounds.append(tuple(sorted(model.actuator_ctrlrange[control] / scale)))
    if mode == "effort" and model.actuator_forcelimited[index]:
        gear = model.actuator_gear[model.actuator_outadr[index], 0]
        bounds.append(tuple(sorted(model.actuator_forcerange[index] * gear)))
    lowest, highest = float(max(b[0] for b in bounds)), float(min(b[1] for b in bounds))
    return structs.replace(actuator, id=index, scale=scale, lowest=lowest, highest=highest)


def _add(
    builder: ModelBuilder, joint: Joint, mode: Mode, gains: Gains, actuator: Actuator, load: float
) -> Actuator:
    model, spec = builder.model, builder.spec
    step_s, effort = model.opt.timestep, actuator.effort_limit
    response_s, inertia = max(_RESPONSE_S, 10 * step_s), _carried_inertia(model, joint, mode) + load
    target = spec.joint(model.joint(joint.id).name)
    added = spec.add_actuator(
        name=builder.name(joint.name), target=target.name, trntype=mujoco.mjtTrn.mjTRN_JOINT
    )
    # An element that is added takes the model's defaults, which were meant for other actuators.
    added.gear, added.ctrllimited, added.forcelimited = [1, 0, 0, 0, 0, 0], 0, math.isfinite(effort)
    added.dyntype, added.actlimited = mujoco.mjtDyn.mjDYN_NONE, 0
    if math.isfinite(effort):
        added.forcerange = (-effort, effort)
    kp = kv = 0.0
    if mode == "position":
        is_hinge = bool(model.jnt_type[joint.id] == HINGE)
        strong = effort / _FULL_EFFORT_ERROR[is_hinge] * response_s**2
        if math.isfinite(strong):
            inertia = min(max(inertia, strong), inertia * _MOST_EXTRA_INERTIA[is_hinge])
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
    return structs.replace(
        actuator,
        id=len(spec.actuators) - 1,
        added=True,
        kp=kp,
        kv=kv,
        response_s=response_s,
        integral_s=_INTEGRAL_RESPONSES * response_s,
    )


def _carried_inertia(model: Any, joint: Joint, mode: Mode) -> float:
    """The joint's inertia; for a position servo on a hinge, with its chain stretched out."""
    inertia, top = float(model.dof_M0[joint.dof]), int(model.jnt_bodyid[joint.id])
    if mode != "position" or model.jnt_type[joint.id] != HINGE:
        return inertia
    reach, stretched = {top: math.hypot(*model.jnt_pos[joint.id])}, 0.0
    for body in sorted(subtree(model, top)):
        if body != top:
            reach[body] = reach[model.body_parentid[body]] + math.hypot(*model.body_pos[body])
        arm_m = reach[body] + math.hypot(*model.body_ipos[body])
        stretched += model.body_mass[body] * arm_m**2 + model.body_inertia[body].max()
    return max(inertia, float(stretched))
