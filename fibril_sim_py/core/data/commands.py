"""Defines the payloads of trajectories, grippers, suction cups and actuators.

A command with a `goal` number is answered under that number, which is how an action is traced.
"""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from .contracts import DeviceOutputContract, ExternalInputContract
from .time import NS_PER_S

Values = tuple[float, ...]
GoalState = Literal["accepted", "rejected", "succeeded", "aborted", "canceled"]
# The result codes of control_msgs/FollowJointTrajectory.
SUCCESSFUL = 0
INVALID_GOAL = -1
OLD_HEADER_TIMESTAMP = -3
PATH_TOLERANCE_VIOLATED = -4
GOAL_TOLERANCE_VIOLATED = -5


class TrajectoryPoint(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Gives the joints' values at one time of a trajectory, in the order of the joints."""

    time_from_start_s: float
    positions: Values = ()
    velocities: Values = ()
    accelerations: Values = ()
    efforts: Values = ()

    @property
    def time_from_start_ns(self) -> int:
        return round(self.time_from_start_s * NS_PER_S)


class JointTolerance(Struct, frozen=True, forbid_unknown_fields=True):
    """Limits one joint's error. 0 keeps the controller's own tolerance, and -1 means no limit."""

    position: float = 0.0
    velocity: float = 0.0


class JointTrajectory(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Commands a controller to follow a trajectory.

    `start_ns` is a SessionTime, or 0 to start at once. Without `joints`, the points refer to the
    device's joints.
    """

    points: tuple[TrajectoryPoint, ...]
    joints: tuple[str, ...] | None = None
    start_ns: int = 0
    path_tolerance: Mapping[str, JointTolerance] = {}
    goal_tolerance: Mapping[str, JointTolerance] = {}
    goal_time_tolerance_s: float = 0.0
    goal: int = 0


class GripperCommand(Struct, frozen=True, forbid_unknown_fields=True):
    """Commands a gripper to a position. An effort or a speed of 0 means the gripper's maximum."""

    position: float
    max_effort: float = 0.0
    max_speed: float = 0.0
    goal: int = 0


class CancelGoal(Struct, frozen=True, forbid_unknown_fields=True):
    """Cancels the goal with the number `cancel`, or with 0 whichever goal is running."""

    cancel: int = 0


class GoalStatus(Struct, frozen=True):
    """Reports what became of a goal.

    `code` is for a trajectory, and the fields after it are for a gripper.
    """

    goal: int
    state: GoalState
    reason: str = ""
    code: int = SUCCESSFUL
    position: float = 0.0
    effort: float = 0.0
    stalled: bool = False
    reached_goal: bool = False

    @property
    def has_failed(self) -> bool:
        return self.state in ("rejected", "aborted")


class TrajectoryState(Struct, frozen=True):
    """Reports the desired and the actual joint values at one instant.

    `error` is the desired value minus the actual one.
    """

    names: tuple[str, ...]
    desired: TrajectoryPoint
    actual: TrajectoryPoint
    error: TrajectoryPoint
    goal: int


class SuctionCommand(Struct, frozen=True, forbid_unknown_fields=True):
    """Turns a suction cup on or off."""

    on: bool


class BeltCommand(Struct, frozen=True, forbid_unknown_fields=True):
    """Sets the speed of a conveyor's belt."""

    speed_mps: float


class CouplingCommand(Struct, frozen=True, forbid_unknown_fields=True):
    """Closes or opens a coupling."""

    attached: bool


class ActuatorCommand(Struct, frozen=True, forbid_unknown_fields=True):
    """Sets controls by actuator name, in the model's own units."""

    controls: Mapping[str, float]


GOAL_STATUS = DeviceOutputContract("fibril_sim/goal_status/v1", GoalStatus)
TRAJECTORY_STATE = DeviceOutputContract("fibril_sim/trajectory_state/v1", TrajectoryState)
JOINT_TRAJECTORY = ExternalInputContract("fibril_sim/joint_trajectory/v1", JointTrajectory)
GRIPPER_COMMAND = ExternalInputContract("fibril_sim/gripper_command/v1", GripperCommand)
CANCEL_GOAL = ExternalInputContract("fibril_sim/cancel_goal/v1", CancelGoal)
SUCTION_COMMAND = ExternalInputContract("fibril_sim/suction_command/v1", SuctionCommand)
BELT_COMMAND = ExternalInputContract("fibril_sim/belt_command/v1", BeltCommand)
COUPLING_COMMAND = ExternalInputContract("fibril_sim/coupling_command/v1", CouplingCommand)
ACTUATOR_COMMAND = ExternalInputContract("fibril_sim/actuator_command/v1", ActuatorCommand)
