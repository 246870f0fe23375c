"""Defines the config of `fibril_sim/joint_trajectory`, and checks trajectories against it."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ...core.data.commands import JointTolerance, JointTrajectory, TrajectoryPoint
from ...core.data.config import Config, Names, NonNegative, PeriodicConfig, Positive
from ...core.data.time import LONGEST_RUN_S, NS_PER_S, format_s
from ...errors import BadInputError, InputRefusedError, unknown
from ..actuation.declare import Gains, Limits, Mode

_LARGEST = 1e9
_AT_REST = 2.0**-23  # A speed up to the epsilon of a 32-bit float counts as none.
_ROWS = ("positions", "velocities", "accelerations", "efforts")
# These keys of `constraints` name no joint. Each is given with its default.
_FOR_ALL_JOINTS = {"goal_time": 0.0, "stopped_velocity_tolerance": 0.01}


class JointConstraints(Config, frozen=True, kw_only=True):
    """Sets one joint's position tolerances, along the trajectory and at the goal.

    Zero means that there is no limit.
    """

    trajectory: NonNegative = 0.0
    goal: NonNegative = 0.0


class JointTrajectoryConfig(PeriodicConfig, frozen=True, kw_only=True):
    """Sets which joints follow trajectories, and which trajectories are accepted.

    Most keys are the parameters of ros2_controllers' joint_trajectory_controller.
    """

    joints: Names
    rate_hz: Positive = 50.0
    constraints: dict[str, NonNegative | JointConstraints] = {}
    command_interface: Mode = "position"
    interpolation_method: Literal["splines", "none"] = "splines"
    interpolate_from_desired_state: bool = False
    allow_partial_joints_goal: bool = False
    allow_integration_in_goal_trajectories: bool = False
    allow_nonzero_velocity_at_trajectory_end: bool = False
    limits: Limits = {}
    gains: Gains = Gains()
    take_over: bool = False


class Tolerances(NamedTuple):
    """Holds each joint's largest allowed position and velocity error, and the time limit."""

    path: list[tuple[float, float]]
    goal: list[tuple[float, float]]
    goal_time_s: float


def check_constraints(config: JointTrajectoryConfig) -> None:
    """Raise `BadInputError` if `constraints` has an unknown key, or a value of the wrong kind."""
    for key, value in config.constraints.items():
        if key not in (*_FOR_ALL_JOINTS, *config.joints):
            raise BadInputError(
                unknown("key", key, [*_FOR_ALL_JOINTS, *config.joints]), "constraints"
            )
        if isinstance(value, JointConstraints) == (key in _FOR_ALL_JOINTS):
            takes = "a number" if key in _FOR_ALL_JOINTS else "a mapping, with trajectory and goal"
            raise BadInputError(f'"{key}" takes {takes}', "constraints")


def tolerances(config: JointTrajectoryConfig, asked: JointTrajectory) -> Tolerances:
    """Combine a goal's own tolerances with those of the config.

    As in ros2_controllers, one invalid tolerance voids all of the goal's own.
    """
    path = asked.path_tolerance
    goal = asked.goal_tolerance
    time_s = asked.goal_time_tolerance_s
    numbers = [n for t in (*path.values(), *goal.values()) for n in (t.position, t.velocity)]
    unknown_joints = {*path, *goal} - {*config.joints}
    if unknown_joints or any(n < 0 and n != -1 for n in (time_s, *numbers)):
        path = {}
        goal = {}
        time_s = 0.0
    shared = _FOR_ALL_JOINTS | {
        k: v for k, v in config.constraints.items() if isinstance(v, float | int)
    }
    per_joint = {k: v for k, v in config.constraints.items() if isinstance(v, JointConstraints)}

    def pair(
        given: Mapping[str, JointTolerance], joint: str, *default: float
    ) -> tuple[float, float]:
        wanted = given.get(joint, JointTolerance())
        speed = -1 if config.command_interface == "position" else wanted.velocity
        return _choose_tolerance(wanted.position, default[0]), _choose_tolerance(speed, default[1])

    joints = {joint: per_joint.get(joint, JointConstraints()) for joint in config.joints}
    return Tolerances(
        [pair(path, joint, c.trajectory, 0) for joint, c in joints.items()],
        [pair(goal, j, c.goal, shared["stopped_velocity_tolerance"]) for j, c in joints.items()],
        _choose_tolerance(time_s, shared["goal_time"]),
    )


def _choose_tolerance(asked: float, default: float) -> float:
    """Give the tolerance that applies. A request of zero takes the default, and -1 has no limit.

    A default of zero has no limit either.
    """
    if asked > 0:
        return asked
    if asked < 0:
        return math.inf
    return default or math.inf


def check_trajectory(config: JointTrajectoryConfig, trajectory: JointTrajectory) -> None:
    """Raise `InputRefusedError` if a trajectory is malformed, or the config does not allow it."""
    joints = config.joints if trajectory.joints is None else trajectory.joints
    for name in joints:
        if name not in config.joints:
            raise InputRefusedError(unknown("joint", name, config.joints))
    if len(set(joints)) < len(joints):
        raise InputRefusedError("a joint is named twice")
    missing = [name for name in config.joints if name not in joints]
    if missing and not (joints and config.allow_partial_joints_goal):
        raise InputRefusedError(f'it lacks joint "{missing[0]}"; see allow_partial_joints_goal')
    if not trajectory.points:
        raise InputRefusedError("it has no points")
    if not 0 <= trajectory.start_ns <= LONGEST_RUN_S * NS_PER_S:
        raise InputRefusedError("its start is no time of the simulation")
    previous_ns = -math.inf
    for index, point in enumerate(trajectory.points):
        if fault := _fault_of(config, point, len(joints)):
            raise InputRefusedError(f"point {index} {fault}")
        if point.time_from_start_ns <= previous_ns:
            raise InputRefusedError(f"point {index} is no later than the one before it")
        previous_ns = point.time_from_start_ns
    is_moving = any(abs(speed) > _AT_REST for speed in trajectory.points[-1].velocities)
    if is_moving and not config.allow_nonzero_velocity_at_trajectory_end:
        raise InputRefusedError("it ends in motion; see allow_nonzero_velocity_at_trajectory_end")


def _fault_of(config: JointTrajectoryConfig, point: TrajectoryPoint, count: int) -> str:
    """Describe what is wrong with a point for `count` joints, or give "" if nothing is."""
    if not abs(point.time_from_start_s) <= _LARGEST:
        return f"has a time of {point.time_from_start_s}"
    for name in _ROWS:
        values = getattr(point, name)
        if len(values) not in (0, count):
            return f"has {len(values)} {name} for {count} joints"
        if not all(abs(value) <= _LARGEST for value in values):
            return f"has {name} that are not finite, or are above {_LARGEST:g}"
    has_rates = point.velocities or point.accelerations
    if not (point.positions or (has_rates and config.allow_integration_in_goal_trajectories)):
        return "has no positions"
    if point.efforts and config.command_interface != "effort":
        return "has efforts, which need command_interface: effort"
    return ""


def why_it_is_past(trajectory: JointTrajectory, time_ns: int) -> str:
    """Give the reason to reject a trajectory that ends before `time_ns`, or else ""."""
    if not (trajectory.start_ns and trajectory.points):
        return ""
    end_ns = trajectory.start_ns + trajectory.points[-1].time_from_start_ns
    return f"it ends before {format_s(time_ns)}, in the past" if end_ns < time_ns else ""
