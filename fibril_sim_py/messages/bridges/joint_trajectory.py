"""Converts `trajectory_msgs/JointTrajectory` and the goals of `FollowJointTrajectory`."""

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
    """Convert a ROS time or duration to nanoseconds."""
    return int(time.sec) * NS_PER_S + int(time.nanosec)


def _fill_tracking_state(message: Any, output: DeviceOutput, desired: Any, actual: Any) -> None:
    """Fill in a feedback or state message. The two name `desired` and `actual` differently."""
    state = output.sample
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(
        output.acquisition_time_ns, NS_PER_S
    )
    message.joint_names = state.names
    for point, source in (
        (desired, state.desired),
        (actual, state.actual),
        (message.error, state.error),
    ):
        point.positions = source.positions
        point.velocities = source.velocities
        point.accelerations = source.accelerations
        elapsed = point.time_from_start
        elapsed.sec, elapsed.nanosec = divmod(source.time_from_start_ns, NS_PER_S)


class JointTrajectoryBridge(ActionBridge):
    """Takes trajectories from a topic, or from the action `control_msgs/FollowJointTrajectory`."""

    contract = JOINT_TRAJECTORY
    default_topic = "{id}/joint_trajectory"
    message_types = ("trajectory_msgs/msg/JointTrajectory",)
    is_reliable = True
    action_name = "follow_joint_trajectory"
    action_types = ("control_msgs/action/FollowJointTrajectory",)
    state_type = "control_msgs/msg/JointTrajectoryControllerState"

    def convert(self, message: Any) -> JointTrajectory:
        points = []
        for point in message.points:
            time_s = _ns(point.time_from_start) / NS_PER_S
            rows = (point.positions, point.velocities, point.accelerations, point.effort)
            points.append(TrajectoryPoint(time_s, *(tuple(map(float, row)) for row in rows)))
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
        result.error_code = status.code
        result.error_string = status.reason

    def fill_feedback(self, feedback: Any, output: DeviceOutput) -> None:
        _fill_tracking_state(feedback, output, feedback.desired, feedback.actual)

    def fill_state(self, message: Any, output: DeviceOutput) -> None:
        _fill_tracking_state(message, output, message.reference, message.feedback)
