"""`trajectory_msgs/JointTrajectory`, and the action `control_msgs/FollowJointTrajectory`."""

from typing import Any

from msgspec import structs

from ...core.data.commands import (
    JOINT_TRAJECTORY,
    GoalStatus,
    JointTolerance,
    JointTrajectory,
    TrajectoryPoint,
)
from ...core.data.contracts import DeviceOutput
from ...core.data.time import NS_PER_S
from ...devices.controllers.trajectory_validation import why_it_is_past
from ...errors import InputRefusedError
from ..action_bridge import ActionBridge


def _ns(time: Any) -> int:
    return int(time.sec) * NS_PER_S + int(time.nanosec)


def _fill(message: Any, output: DeviceOutput, wanted: Any, actual: Any) -> None:
    state = output.sample
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(
        output.acquisition_time_ns, NS_PER_S
    )
    message.joint_names = state.names
    for point, ours in (
        (wanted, state.desired),
        (actual, state.actual),
        (message.error, state.error),
    ):
        point.positions, point.velocities = ours.positions, ours.velocities
        point.accelerations, since = ours.accelerations, point.time_from_start
        since.sec, since.nanosec = divmod(ours.time_from_start_ns, NS_PER_S)


class JointTrajectoryBridge(ActionBridge):
    contract = JOINT_TRAJECTORY
    default_topic = "{id}/joint_trajectory"
    message_types = ("trajectory_msgs/msg/JointTrajectory",)
    is_reliable = True
    action_name = "follow_joint_trajectory"
    action_types = ("control_msgs/action/FollowJointTrajectory",)
    state_type = "control_msgs/msg/JointTrajectoryControllerState"

    def convert(self, message: Any) -> JointTrajectory:
        points = (
            TrajectoryPoint(
                _ns(p.time_from_start) / NS_PER_S,
                *(
                    tuple(map(float, row))
                    for row in (p.positions, p.velocities, p.accelerations, p.effort)
                ),
            )
            for p in message.points
        )
        return JointTrajectory(tuple(points), tuple(message.joint_names), _ns(message.header.stamp))

    def goal(self, request: Any, time_ns: int) -> JointTrajectory:
        path, goal = (
            {t.name: JointTolerance(t.position, t.velocity) for t in tolerances}
            for tolerances in (request.path_tolerance, request.goal_tolerance)
        )
        trajectory = structs.replace(
            self.convert(request.trajectory),
            path_tolerance=path,
            goal_tolerance=goal,
            goal_time_tolerance_s=_ns(request.goal_time_tolerance) / NS_PER_S,
        )
        if reason := why_it_is_past(trajectory, time_ns):
            raise InputRefusedError(reason)
        return trajectory

    def fill_result(self, result: Any, status: GoalStatus) -> None:
        result.error_code, result.error_string = status.code, status.reason

    def fill_feedback(self, feedback: Any, output: DeviceOutput) -> None:
        _fill(feedback, output, feedback.desired, feedback.actual)

    def fill_state(self, message: Any, output: DeviceOutput) -> None:
        _fill(message, output, message.reference, message.feedback)
