"""Applies the manifest's `robots[].initial_joints`."""

from collections.abc import Mapping

import mujoco

from ...core.physics.actuators import actuators_on, control_kind
from ...core.physics.lookup import NameResolver, leaders
from ...errors import BadInputError, unknown

_ROUNDING = 1e-6  # A limit that is typed again may be a little outside the one that was read.
_RULE_TOLERANCE = 1e-3


def set_joints(
    model: mujoco.MjModel, data: mujoco.MjData, robot_id: str, positions: Mapping[str, float]
) -> None:
    """Set a robot's initial joint positions.

    Joints that mimic them follow, and the model's own position servos hold them there.
    """
    if not positions:
        return
    joints = {j.name: j for j in NameResolver(model, robot_id).joints()}
    leader_of = leaders(model)
    for name, position in positions.items():
        if name not in joints:
            raise BadInputError(unknown("moving joint", name, joints))
        lowest, highest = model.jnt_range[joints[name].id]
        is_in_range = lowest - _ROUNDING <= position <= highest + _ROUNDING
        if model.jnt_limited[joints[name].id] and not is_in_range:
            raise BadInputError(
                f'{position:g} is outside {lowest:g} to {highest:g} for "{name}"; give rad or m'
            )
        if joints[name].id not in leader_of:
            _set_joint(model, data, joints[name].id, position, set())
    for name, position in positions.items():
        actual = data.qpos[joints[name].qpos]
        if abs(actual - position) > _RULE_TOLERANCE:
            leader = model.joint(leader_of[joints[name].id]).name.partition("/")[2]
            raise BadInputError(
                f'"{name}" mimics "{leader}", which puts it at {actual:g}; set that one'
            )


def _set_joint(
    model: mujoco.MjModel, data: mujoco.MjData, joint: int, position: float, placed: set[int]
) -> None:
    """Set a joint's position and, recursively, those of the joints that mimic it."""
    address = model.jnt_qposadr[joint]
    data.qpos[address] = position
    _set_servo_targets(model, data, joint, position)
    placed.add(joint)
    for rule in range(model.neq):
        is_mimic = model.eq_type[rule] == mujoco.mjtEq.mjEQ_JOINT and model.eq_obj2id[rule] == joint
        follower = int(model.eq_obj1id[rule])
        if is_mimic and follower not in placed:
            # MuJoCo's rule is a quartic, between the joints' distances from their reference.
            moved = 0.0
            for coefficient in model.eq_data[rule, 4::-1]:
                moved = moved * (position - model.qpos0[address]) + coefficient
            _set_joint(
                model, data, follower, model.qpos0[model.jnt_qposadr[follower]] + moved, placed
            )


def _set_servo_targets(
    model: mujoco.MjModel, data: mujoco.MjData, joint: int, position: float
) -> None:
    for index in actuators_on(model, joint):
        kind, scale = control_kind(model, index)
        if kind == "position":
            data.ctrl[model.actuator_ctrladr[index]] = position * scale
