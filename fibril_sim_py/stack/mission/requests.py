"""Makes the message of each step of a mission, and so checks its type and fields before the run."""

from typing import Any, NamedTuple

from ...core.math import rotations
from ...core.plan import PlannedExpectation, SimulationPlan
from ...errors import BadInputError, unknown
from ...expectations.mission_schema import STATUSES, MissionEntry, NavigateTo
from ...messages.interfaces import filled, interface_class

_NAVIGATE_TO_POSE = "nav2_msgs/action/NavigateToPose"
_POSE_WITH_COVARIANCE = "geometry_msgs/msg/PoseWithCovarianceStamped"


class Request(NamedTuple):
    """Holds what a step sends, and to which topic, service or action.

    `expected` has the fields that the answer must have.
    """

    entry: MissionEntry
    name: str
    interface: Any
    message: Any
    expected: dict[str, Any]

    @property
    def type_name(self) -> str:
        package, kind = self.interface.__module__.split(".")[:2]
        return f"{package}/{kind}/{self.interface.__name__}"


def make_requests(plan: SimulationPlan) -> dict[int, Request]:
    """Give the request of each step that sends one, by its index. Raise `BadInputError`."""
    requests = {}
    for index, step in enumerate(plan.mission):
        if step.config.is_sent:
            try:
                requests[index] = _request(step, plan.stack.map_frame)
            except BadInputError as error:
                raise BadInputError(f"{step.place}{error}") from None
    return requests


def _request(step: PlannedExpectation, map_frame: str) -> Request:
    entry: MissionEntry = step.config
    if entry.publish:
        kind = interface_class(str(entry.type), "msg")
        message = filled(kind, entry.message, "message")
        return Request(entry, step.resolve(entry.publish), kind, message, {})
    expected = dict(entry.result) if isinstance(entry.result, dict) else {}
    if entry.call:
        kind = interface_class(str(entry.type), "srv")
        filled(kind.Response, expected, "result")
        message = filled(kind.Request, entry.request, "request")
        return Request(entry, step.resolve(entry.call), kind, message, expected)
    kind = interface_class(entry.type or _NAVIGATE_TO_POSE, "action")
    if entry.expected_status not in STATUSES:
        raise BadInputError(f"result: {unknown('status', entry.expected_status, STATUSES)}")
    if isinstance(expected.get("status"), str):
        del expected["status"]
    filled(kind.Result, expected, "result")
    goal = _nav2_goal(entry.navigate_to, map_frame) if entry.navigate_to else entry.goal
    name = step.resolve(entry.action or "navigate_to_pose")
    return Request(entry, name, kind, filled(kind.Goal, goal, "goal"), expected)


def _nav2_goal(goal: NavigateTo, map_frame: str) -> dict[str, Any]:
    pose = {
        "position": dict(zip("xyz", goal.xyz_m, strict=False)),
        "orientation": dict(zip("wxyz", rotations.from_yaw(goal.yaw_rad or 0.0), strict=True)),
    }
    return {"pose": {"header": {"frame_id": map_frame}, "pose": pose}}


def initial_pose(step: PlannedExpectation, pose: rotations.Transform, map_frame: str) -> Request:
    """Give the message with which RViz would tell a localizer where the robot is."""
    given = {
        "position": dict(zip("xyz", pose.xyz_m, strict=True)),
        "orientation": dict(zip("wxyz", pose.quat_wxyz, strict=True)),
    }
    message = {"header": {"frame_id": map_frame}, "pose": {"pose": given}}
    entry = MissionEntry(publish="initialpose", type=_POSE_WITH_COVARIANCE, message=message)
    kind = interface_class(_POSE_WITH_COVARIANCE, "msg")
    return Request(entry, step.resolve("initialpose"), kind, filled(kind, message, "message"), {})
