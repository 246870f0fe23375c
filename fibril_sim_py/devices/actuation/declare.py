"""Finds a joint's own actuator for a drive, or adds one that suits the joint."""

import math
from typing import Any, Literal

import mujoco
import numpy as np
from msgspec import Struct, field, structs

from ...core.data.config import Config, NonNegative, Positive
from ...core.data.model_source import RampLimits
from ...core.physics.actuators import actuators_on, control_kind
from ...core.physics.lookup import HINGE, Joint, leaders
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError, unknown
from .model_actuators import check_tendons, label, switch_off
from .reflected_inertia import geared_joints, moved_inertia

Mode = Literal["position", "velocity", "effort"]
Limits = dict[str, tuple[float, float]]  # The lowest and the highest target, by joint name.

_A_DRIVE = {"position": "a position", "velocity": "a velocity", "effort": "an effort"}
_RESPONSE_S = 0.02  # The time constant of an added servo, where the step allows it.
_LEARNING_RESPONSES = 5  # How long an added servo takes to learn its load, in its time constants.
_QUICK_LEARNING = 0.15
_GOVERNING = 0.5  # The share of an excess of speed that is taken away in one step.
_BRAKING = 0.4  # The share of its effort that a servo plans to stop with. A payload needs the rest.
_UNLIMITED_LEAD = 0.5  # With no effort limit, a servo pushes as for this much more error, at most.
# The keys of the tables below say whether the joint is a hinge.
_FULL_EFFORT_ERROR = {True: 0.1, False: 0.01}  # For a hinge in rad, for a slide in m.
_MAX_EFFORT_PER_KG = {True: 300, False: 5000}  # The mass is that of the whole robot.
_MIN_RATIO = 0.1
_MAX_EXTRA_INERTIA = {True: 30, False: 1000}


class Gains(Config, frozen=True, kw_only=True):
    """Overrides the gains and the effort limit of an added actuator, in SI units.

    `kp` is effort per position error, and `kv` is effort per speed error.
    """

    kp: Positive | None = None
    kv: NonNegative | None = None
    max_effort: Positive | None = None


class Tuning(Struct, frozen=True):
    """Says how a servo estimates its load and limits its speed.

    `inertia` is the inertia that the servo assumes for the joint. `braking` is the deceleration
    that it counts on for each unit of spare effort. `learning` is the share of a new load that it
    learns in a step.
    """

    inertia: float
    learning: float
    speed_gain: float
    braking: float = math.inf
    max_load: float = field(default=math.inf, name="most_load")
    blocked_share: float = 0.1  # Below this share of its speed, the joint may be blocked.
    # It is blocked after so many such steps in a row. A bounce off a stop takes fewer.
    blocked_steps: int = 5
    growth: float = 0.6  # While it is blocked, it pushes by this share harder than its load.
    # This caps the push, for each unit of inertia. More would sink into what blocks the joint.
    hardest_push: float = 2e5
    # This is the share of its effort that it counts on, whatever the load.
    min_spare: float = field(default=0.05, name="least_spare")
    unlimited_slip: float = 2.0  # With no effort limit, it pushes as for this much more speed.


class Actuator(Struct, frozen=True):
    """Describes the actuator that drives a joint, with its limits and gains.

    `scale` turns an SI target into a control, and `lowest` and `highest` bound the target. An
    actuator with no `tuning` is given its target as it is.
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
    takes_efforts: bool = False  # Whether the efforts of a trajectory act on it.


def declare_actuators(
    builder: ModelBuilder,
    config: Any,
    mode: Mode,
    follows: bool = False,
    max_speed: float | None = None,
) -> tuple[Actuator, ...]:
    """Declare an actuator for each joint of a config.

    The config must have `joints`, `gains`, `take_over` and `limits`.
    """
    options = {"take_over": config.take_over, "follows": follows, "max_speed": max_speed}
    declared = (
        declare_actuator(builder, name, mode, config.gains, "joints", **options)
        for name in config.joints
    )
    return within(tuple(declared), config.limits)


def within(actuators: tuple[Actuator, ...], limits: Limits) -> tuple[Actuator, ...]:
    """Give the actuators with their ranges of targets narrowed to `limits`."""
    by_joint = {actuator.joint: actuator for actuator in actuators}
    for name, (lowest, highest) in limits.items():
        if not (own := by_joint.get(name)):
            raise BadInputError(unknown("joint", name, by_joint), "limits")
        lowest = max(lowest, own.lowest)
        highest = min(highest, own.highest)
        if lowest > highest:
            raise BadInputError(f'they leave "{name}" nothing within its own limits', "limits")
        by_joint[name] = structs.replace(own, lowest=lowest, highest=highest)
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
    max_speed: float | None = None,
) -> Actuator:
    """Claim a joint for a drive, and give its own actuator or one that is added for it.

    `load` is inertia that the joint moves without carrying it, as a wheel moves its robot. Set
    `follows` if the actuator is for `make_follower`.
    """
    model = builder.model
    joint = builder.names.joint(name, key)
    builder.claim(name, key)
    own = [] if take_over else actuators_on(model, joint.id)
    for index in own:
        builder.claim_actuator(index, key)
    if not (own or take_over):
        check_tendons(builder, joint, key)
    leader = leaders(model).get(joint.id)
    if leader is not None:
        leader_name = model.joint(leader).name.removeprefix(builder.names.prefix)
        raise BadInputError(f'joint "{name}" mimics "{leader_name}"; drive that one', key)
    effort = model.jnt_actfrcrange[joint.id, 1] if model.jnt_actfrclimited[joint.id] else math.inf
    effort = float(min(effort, gains.max_effort or math.inf))
    if take_over:
        effort = min(effort, switch_off(builder, joint, key))
    speed = min(builder.velocity_limit(name) or math.inf, max_speed or math.inf)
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
        return _add_actuator(builder, joint, mode, gains, actuator, load)
    if gains != Gains():
        raise BadInputError(
            f'joint "{name}" has an actuator of its own; set its gains in the model, or '
            "replace it with take_over: true",
            "gains",
        )
    return _with_speed_control(
        model, joint, mode, _adopt(builder, own, mode, actuator, key), follows
    )


def _check_placeholder(builder: ModelBuilder, joint: Joint, effort: float) -> None:
    """Warn of an effort limit that is too high to be that of a real motor in this robot."""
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
    """Give the effort that holds the joint still, in the pose that the model is drawn in."""
    efforts = np.empty(builder.model.nv)
    mujoco.mj_rne(builder.model, builder.posed_data, 0, efforts)
    return abs(float(efforts[joint.dof]))


def _adopt(
    builder: ModelBuilder, own: list[int], mode: Mode, actuator: Actuator, key: str | None
) -> Actuator:
    """Describe the joint's `own` actuator that suits the mode, or raise if none does."""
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
    scale = kinds[index][1]
    control = model.actuator_ctrladr[index]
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
    lowest = float(max(b[0] for b in bounds))
    highest = float(min(b[1] for b in bounds))
    kp = kv = 0.0
    if _is_plain_servo(model, index):
        kp, kv = (-model.actuator_biasprm[index, 1:3] * gear**2).tolist()
    return structs.replace(
        actuator,
        id=builder.actuator_id(index),
        scale=scale,
        lowest=lowest,
        highest=highest,
        effort_limit=effort,
        kp=kp,
        kv=kv,
    )


def _is_plain_servo(model: mujoco.MjModel, index: int) -> bool:
    """Tell whether an actuator has a fixed gain, an affine bias and no dynamics."""
    return bool(
        model.actuator_gaintype[index] == mujoco.mjtGain.mjGAIN_FIXED
        and model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE
        and model.actuator_dyntype[index] == mujoco.mjtDyn.mjDYN_NONE
    )


def _with_speed_control(
    model: mujoco.MjModel, joint: Joint, mode: Mode, actuator: Actuator, follows: bool = False
) -> Actuator:
    """Add a `Tuning` to a motor, or to a model's own servo, if it has a limit to keep to.

    Its speed is limited from outside the integrator, so the gain must suit the least inertia.
    """
    has_speed_limit = math.isfinite(actuator.speed_limit)
    can_saturate = math.isfinite(actuator.effort_limit)
    needs_tuning = {
        "position": actuator.kp > 0 and (has_speed_limit or can_saturate or follows),
        "velocity": False,
        "effort": has_speed_limit,
    }
    if not needs_tuning[mode]:
        return actuator
    inertia = 1 / float(model.dof_invweight0[joint.dof])
    gain = max(actuator.kv, _GOVERNING * inertia / model.opt.timestep)
    braking = _BRAKING / moved_inertia(model, joint.id, stretched=True)
    tuning = Tuning(inertia, _QUICK_LEARNING, gain, braking)
    return structs.replace(actuator, tuning=tuning)


def add_bare_actuator(
    builder: ModelBuilder, name: str, target: str, kind: mujoco.mjtTrn = mujoco.mjtTrn.mjTRN_JOINT
) -> mujoco.MjsActuator:
    """Add a motor with no limits to the model, and give it."""
    added = builder.spec.add_actuator(name=builder.name(name), target=target, trntype=kind)
    # An element that is added takes the model's defaults, which were meant for other actuators.
    added.gear = [1, 0, 0, 0, 0, 0]
    added.ctrllimited = 0
    added.forcelimited = 0
    added.dyntype = mujoco.mjtDyn.mjDYN_NONE
    added.actlimited = 0
    added.set_to_motor()
    return added


def _add_actuator(
    builder: ModelBuilder, joint: Joint, mode: Mode, gains: Gains, actuator: Actuator, load: float
) -> Actuator:
    """Add an actuator to a joint, with gains that suit the joint's inertia and effort limit."""
    model = builder.model
    spec = builder.spec
    step_s = model.opt.timestep
    effort = actuator.effort_limit
    response_s = max(_RESPONSE_S, 10 * step_s)
    inertia = moved_inertia(model, joint.id, stretched=mode == "position") + load
    target = spec.joint(model.joint(joint.id).name)
    added = add_bare_actuator(builder, joint.name, target.name)
    if math.isfinite(effort):
        added.forcelimited = 1
        added.forcerange = (-effort, effort)
    actuator = structs.replace(actuator, id=builder.actuator_id(), added=True)
    if mode == "effort":
        return _with_speed_control(model, joint, mode, actuator)
    if mode == "position":
        is_hinge = bool(model.jnt_type[joint.id] == HINGE)
        tuned_for = inertia
        strong = effort / _FULL_EFFORT_ERROR[is_hinge] * response_s**2
        if math.isfinite(strong):
            tuned_for = min(max(inertia, strong), inertia * _MAX_EXTRA_INERTIA[is_hinge])
        kp = gains.kp or tuned_for / response_s**2
        kv = 2 * math.sqrt(kp * tuned_for) if gains.kv is None else gains.kv
        added.set_to_position(kp=kp, kv=kv)
    else:
        kp = 0.0
        kv = gains.kv or inertia / response_s
        added.set_to_velocity(kv=kv)
    # A servo has a rotor. Without that inertia, a light joint chatters when its effort saturates.
    rotor = max(0.0, 2 * kv * step_s - float(model.dof_armature[joint.dof]))
    _add_rotor(builder, joint, rotor, added.name)
    gain_for_least_inertia = _GOVERNING / float(model.dof_invweight0[joint.dof]) / step_s
    tuning = Tuning(
        inertia=moved_inertia(model, joint.id, stretched=False) + load + rotor,
        learning=step_s / (_LEARNING_RESPONSES * response_s),
        speed_gain=max(kv, min(gain_for_least_inertia, 2 * inertia / response_s)),
        braking=_BRAKING / (inertia + rotor),
        max_load=effort if math.isfinite(effort) else (_UNLIMITED_LEAD * kp or math.inf),
    )
    return structs.replace(actuator, kp=kp, kv=kv, tuning=tuning)


def _add_rotor(builder: ModelBuilder, joint: Joint, rotor: float, actuator: str) -> None:
    """Add a rotor's inertia to a joint, and share it with the mimic joints that have no armature.

    They need a share because a mimic constraint is only as stiff as its lighter end.
    """
    sharing = []
    for index, ratio in geared_joints(builder.model, joint.id).items():
        other = builder.model.joint(index)
        needs_share = abs(ratio) > _MIN_RATIO and not other.armature[0]
        if other.name and (index == joint.id or needs_share):
            sharing.append((other.name, ratio))
    for name, ratio in sharing:
        builder.add_rotor(actuator, name, rotor / len(sharing) / ratio**2)
