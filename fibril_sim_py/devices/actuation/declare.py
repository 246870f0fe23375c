"""Finds a joint's own actuator for a drive, or adds one that suits the joint."""

import math
from typing import Any, Literal

import mujoco
import numpy as np
from msgspec import Struct, structs

from ...core.data.config import Config, NonNegative, Positive
from ...core.data.model_source import RampLimits
from ...core.physics.actuators import actuators_on, control_kind
from ...core.physics.lookup import HINGE, Joint, leaders
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError, unknown
from .model_actuators import check_tendons, label, switch_off
from .reflected_inertia import geared_joints, moved_inertia

Mode = Literal["position", "velocity", "effort"]
Limits = dict[str, tuple[float, float]]  # The least and the most that a joint may be told.

_A_DRIVE = {"position": "a position", "velocity": "a velocity", "effort": "an effort"}
_RESPONSE_S = 0.02  # The time constant of an added servo, where the step allows it.
_LEARNING_RESPONSES = 5  # How long an added servo takes to learn its load, in its time constants.
_QUICK_LEARNING = 0.15
_GOVERNING = 0.5  # The share of an excess of speed that is taken away in one step.
_BRAKING = 0.4  # The share of its effort that a servo plans to stop with. A payload needs the rest.
_UNLIMITED_LEAD = 0.5  # With no effort limit, a servo pushes as for this much more error, at most.
_FULL_EFFORT_ERROR = {True: 0.1, False: 0.01}  # For a hinge in rad, for a slide in m.
_MAX_EFFORT_PER_KG = {True: 300, False: 5000}  # Of the whole robot.
_MIN_RATIO = 0.1
_MAX_EXTRA_INERTIA = {True: 30, False: 1000}


class Gains(Config, frozen=True, kw_only=True):
    """Overrides for an added actuator, in SI: effort per position error, and per speed error."""

    kp: Positive | None = None
    kv: NonNegative | None = None
    max_effort: Positive | None = None


class Tuning(Struct, frozen=True):
    """How a servo learns its load, and governs its speed.

    `inertia` is what it takes the joint to have, and `braking` the deceleration, for each unit of
    spare effort, that it counts on. `learning` is the share of a new load that it learns in a step.
    """

    inertia: float
    learning: float
    speed_gain: float
    braking: float = math.inf
    most_load: float = math.inf
    blocked_share: float = 0.1  # Below this share of its speed, the joint may be held by something.
    blocked_steps: int = 5  # For so many steps in a row, it is. A bounce off a stop takes fewer.
    growth: float = 0.6  # While it is held, it pushes by this share harder than its load.
    hardest_push: float = 2e5  # For each unit of inertia. More would sink into what holds it.
    least_spare: float = 0.05  # The share of its effort that it counts on, whatever the load.
    unlimited_slip: float = 2.0  # With no effort limit, it pushes as for this much more speed.


class Actuator(Struct, frozen=True):
    """`scale` turns an SI target into a control; `lowest` and `highest` bound the target.

    One with no `tuning` is given its target as it is.
    """

    joint: str
    id: int
    scale: float
    lowest: float
    highest: float
    speed_limit: float
    effort_limit: float
    added: bool = False
    kp: float = 0.0
    kv: float = 0.0
    tuning: Tuning | None = None
    ramp: RampLimits | None = None
    damper: int = -1  # The first of two further actuators, for impedance.


def declare_actuators(
    builder: ModelBuilder, config: Any, mode: Mode, follows: bool = False
) -> tuple[Actuator, ...]:
    """For a config with `joints`, `gains`, `take_over` and `limits`."""
    options = {"take_over": config.take_over, "follows": follows}
    declared = (
        declare_actuator(builder, name, mode, config.gains, "joints", **options)
        for name in config.joints
    )
    return within(tuple(declared), config.limits)


def within(actuators: tuple[Actuator, ...], limits: Limits) -> tuple[Actuator, ...]:
    by_joint = {actuator.joint: actuator for actuator in actuators}
    for name, (least, most) in limits.items():
        if not (own := by_joint.get(name)):
            raise BadInputError(unknown("joint", name, by_joint), "limits")
        if (least := max(least, own.lowest)) > (most := min(most, own.highest)):
            raise BadInputError(f'they leave "{name}" nothing within its own limits', "limits")
        by_joint[name] = structs.replace(own, lowest=least, highest=most)
    return tuple(by_joint.values())


def declare_actuator(
    builder: ModelBuilder,
    name: str,
    mode: Mode,
    gains: Gains,
    key: str | None,
    load: float = 0.0,
    take_over: bool = False,
    follows: bool = False,
) -> Actuator:
    """`load` is inertia that the joint moves without carrying it, as a wheel moves its robot.

    `follows` is for `make_follower`.
    """
    model, joint = builder.model, builder.names.joint(name, key)
    builder.claim(name, key)
    own = [] if take_over else actuators_on(model, joint.id)
    for index in own:
        builder.claim_actuator(index, key)
    if not (own or take_over):
        check_tendons(builder, joint, key)
    if (leader := leaders(model).get(joint.id)) is not None:
        leader_name = model.joint(leader).name.removeprefix(builder.names.prefix)
        raise BadInputError(f'joint "{name}" mimics "{leader_name}"; drive that one', key)
    effort = model.jnt_actfrcrange[joint.id, 1] if model.jnt_actfrclimited[joint.id] else math.inf
    effort = float(min(effort, gains.max_effort or math.inf))
    effort = min(effort, switch_off(builder, joint, key)) if take_over else effort
    speed = builder.velocity_limit(name) or math.inf
    travel = model.jnt_range[joint.id] if model.jnt_limited[joint.id] else (-math.inf, math.inf)
    bounds = {"position": travel, "velocity": (-speed, speed), "effort": (-effort, effort)}[mode]
    actuator = Actuator(name, -1, 1.0, float(bounds[0]), float(bounds[1]), speed, effort)
    if mode != "effort":
        actuator = structs.replace(actuator, ramp=builder.ramp_limits(name))
    if not own:
        if mode == "position" and (weight := _weight_on(builder, joint)) > effort:
            builder.note(
                f'joint "{name}" will sag: its load takes an effort of {weight:.3g}, '
                f"and its limit is {effort:g}"
            )
        if mode != "effort" and not gains.max_effort:
            _check_placeholder(builder, joint, effort)
        return _add(builder, joint, mode, gains, actuator, load)
    if gains != Gains():
        raise BadInputError(
            f'joint "{name}" has an actuator of its own; set its gains in the model, or '
            "replace it with take_over: true",
            "gains",
        )
    return _governed(model, joint, mode, _adopt(builder, own, mode, actuator, key), follows)


def _check_placeholder(builder: ModelBuilder, joint: Joint, effort: float) -> None:
    model = builder.model
    mass_kg = model.body_subtreemass[model.body_rootid[model.jnt_bodyid[joint.id]]]
    is_hinge = bool(model.jnt_type[joint.id] == HINGE)
    is_limited = model.jnt_limited[joint.id]  # A wheel slips before it crushes anything.
    if is_limited and _MAX_EFFORT_PER_KG[is_hinge] * mass_kg < effort < math.inf:
        builder.note(
            "an effort limit is far above that of any motor in so light a robot, so a blocked "
            "joint will crush what it meets, and be slow to stall; set gains.max_effort"
        )


def _weight_on(builder: ModelBuilder, joint: Joint) -> float:
    """The effort that holds the joint still, in the pose that the model is drawn in."""
    efforts = np.empty(builder.model.nv)
    mujoco.mj_rne(builder.model, builder._posed, 0, efforts)
    return abs(float(efforts[joint.dof]))


def _adopt(
    builder: ModelBuilder, own: list[int], mode: Mode, actuator: Actuator, key: str | None
) -> Actuator:
    model = builder.model
    kinds = {index: control_kind(model, index) for index in own}
    index = next((index for index in own if kinds[index][0] == mode), None)
    if index is None:
        takes = {"effort": "an effort (a motor)", "other": "something else"}
        kind = kinds[own[0]][0]
        edit = f"make it a <{'motor' if mode == 'effort' else mode}> actuator, or remove it"
        if builder.is_imported:
            edit = "set the stiffness and damping of its USD drive to zero"
        raise BadInputError(
            f'joint "{actuator.joint}" needs {_A_DRIVE[mode]} drive, but '
            f"{label(model, own[0])} takes {takes.get(kind, f'a {kind}')}; "
            f"set take_over: true, and one as strong takes its place; or {edit}",
            key,
        )
    scale, control = kinds[index][1], model.actuator_ctrladr[index]
    bounds = [(actuator.lowest, actuator.highest)]
    if model.actuator_ctrllimited[control]:
        bounds.append(tuple(sorted(model.actuator_ctrlrange[control] / scale)))
    gear = float(model.actuator_gear[model.actuator_outadr[index], 0])
    effort = actuator.effort_limit
    if model.actuator_forcelimited[index]:
        efforts = sorted(model.actuator_forcerange[index] * gear)
        effort = min(effort, float(max(map(abs, efforts))))
        if mode == "effort":
            bounds.append((efforts[0], efforts[1]))
    lowest, highest = float(max(b[0] for b in bounds)), float(min(b[1] for b in bounds))
    kp = kv = 0.0
    if _is_plain_servo(model, index):
        kp, kv = (-model.actuator_biasprm[index, 1:3] * gear**2).tolist()
    return structs.replace(
        actuator,
        id=index,
        scale=scale,
        lowest=lowest,
        highest=highest,
        effort_limit=effort,
        kp=kp,
        kv=kv,
    )


def _is_plain_servo(model: Any, index: int) -> bool:
    return bool(
        model.actuator_gaintype[index] == mujoco.mjtGain.mjGAIN_FIXED
        and model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE
        and model.actuator_dyntype[index] == mujoco.mjtDyn.mjDYN_NONE
    )


def _governed(
    model: Any, joint: Joint, mode: Mode, actuator: Actuator, follows: bool = False
) -> Actuator:
    """For a motor, or a model's own servo, that has a limit to keep to.

    Its speed is governed from outside the integrator, so the gain must suit the least inertia.
    """
    has_speed_limit, can_saturate = map(
        math.isfinite, (actuator.speed_limit, actuator.effort_limit)
    )
    needs_it = {
        "position": actuator.kp > 0 and (has_speed_limit or can_saturate or follows),
        "velocity": False,
        "effort": has_speed_limit,
    }
    if not needs_it[mode]:
        return actuator
    inertia = 1 / float(model.dof_invweight0[joint.dof])
    gain = max(actuator.kv, _GOVERNING * inertia / model.opt.timestep)
    braking = _BRAKING / moved_inertia(model, joint.id, stretched=True)
    tuning = Tuning(inertia, _QUICK_LEARNING, gain, braking)
    return structs.replace(actuator, tuning=tuning)


def add_bare_actuator(
    builder: ModelBuilder, name: str, target: str, kind: Any = mujoco.mjtTrn.mjTRN_JOINT
) -> Any:
    """A motor with no limits."""
    added = builder.spec.add_actuator(name=builder.name(name), target=target, trntype=kind)
    # An element that is added takes the model's defaults, which were meant for other actuators.
    added.gear, added.ctrllimited, added.forcelimited = [1, 0, 0, 0, 0, 0], 0, 0
    added.dyntype, added.actlimited = mujoco.mjtDyn.mjDYN_NONE, 0
    added.set_to_motor()
    return added


def _add(
    builder: ModelBuilder, joint: Joint, mode: Mode, gains: Gains, actuator: Actuator, load: float
) -> Actuator:
    model, spec = builder.model, builder.spec
    step_s, effort = model.opt.timestep, actuator.effort_limit
    response_s = max(_RESPONSE_S, 10 * step_s)
    inertia = moved_inertia(model, joint.id, stretched=mode == "position") + load
    target = spec.joint(model.joint(joint.id).name)
    added = add_bare_actuator(builder, joint.name, target.name)
    if math.isfinite(effort):
        added.forcelimited, added.forcerange = 1, (-effort, effort)
    actuator = structs.replace(actuator, id=len(spec.actuators) - 1, added=True)
    if mode == "effort":
        return _governed(model, joint, mode, actuator)
    if mode == "position":
        is_hinge, tuned_for = bool(model.jnt_type[joint.id] == HINGE), inertia
        strong = effort / _FULL_EFFORT_ERROR[is_hinge] * response_s**2
        if math.isfinite(strong):
            tuned_for = min(max(inertia, strong), inertia * _MAX_EXTRA_INERTIA[is_hinge])
        kp = gains.kp or tuned_for / response_s**2
        kv = 2 * math.sqrt(kp * tuned_for) if gains.kv is None else gains.kv
        added.set_to_position(kp=kp, kv=kv)
    else:
        kp, kv = 0.0, gains.kv or inertia / response_s
        added.set_to_velocity(kv=kv)
    # A servo has a rotor. Without that inertia, a light joint chatters when its effort saturates.
    rotor = max(0.0, 2 * kv * step_s - target.armature)
    _add_rotor(builder, joint, rotor)
    least_gain = _GOVERNING / float(model.dof_invweight0[joint.dof]) / step_s
    tuning = Tuning(
        inertia=moved_inertia(model, joint.id, stretched=False) + load + rotor,
        learning=step_s / (_LEARNING_RESPONSES * response_s),
        speed_gain=max(kv, min(least_gain, 2 * inertia / response_s)),
        braking=_BRAKING / (inertia + rotor),
        most_load=effort if math.isfinite(effort) else _UNLIMITED_LEAD * kp or math.inf,
    )
    return structs.replace(actuator, kp=kp, kv=kv, tuning=tuning)


def _add_rotor(builder: ModelBuilder, joint: Joint, rotor: float) -> None:
    """Followers that have none get shares: a mimic rule is only as stiff as its lighter end."""
    sharing = [
        (other.name, ratio)
        for index, ratio in geared_joints(builder.model, joint.id).items()
        if (other := builder.model.joint(index)).name
        and (index == joint.id or (abs(ratio) > _MIN_RATIO and not other.armature[0]))
    ]
    for name, ratio in sharing:
        builder.spec.joint(name).armature += rotor / len(sharing) / ratio**2
