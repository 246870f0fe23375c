"""Takes scenario events on `teleport` and `~/event`, using only ROS's common messages."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from geometry_msgs.msg import Pose, PoseWithCovarianceStamped
from std_msgs.msg import String

from ...core.data.events import VERBS
from ...core.physics.snapshot import SnapshotScene
from ...core.session import Session
from ...errors import BadInputError, InputRefusedError, SimulationError
from ...files.yaml_document import Document
from ...messages.channel import Channel
from .graph_monitor import GraphMonitor
from .publishers import qos_profile
from .subscriptions import Throttle

MAX_EVENT_CHARACTERS = 1 << 20
WORLD_FRAMES = ("", "world", "map")


def pose_keys(pose: Pose) -> dict[str, list[float]]:
    """Convert a `geometry_msgs/Pose` to the keys of a pose in a manifest."""
    point = pose.position
    quat = pose.orientation
    return {"xyz_m": [point.x, point.y, point.z], "quat_wxyz": [quat.w, quat.x, quat.y, quat.z]}


def add_event_topics(peers: GraphMonitor, session: Session, namespaces: Mapping[str, str]) -> None:
    """Subscribe to `~/event`, and to `teleport` in the namespace of each robot."""
    report = Throttle(lambda text: peers.node.get_logger().warning(text), most=20)

    def subscribe(kind: type, topic: str, act: Callable[[Any], None]) -> None:
        def callback(message: Any, _: object) -> None:
            try:
                act(message)
            except (BadInputError, InputRefusedError, SimulationError) as error:
                session.validator.count_refusal(str(error))
                report(f"refused an event on {topic}: {error}")

        peers.subscription(kind, topic, callback, qos_profile(Channel(topic, "")))

    subscribe(String, "~/event", functools.partial(_apply_event, session))
    start = SnapshotScene(session.plan.model, session.plan.initial_state).physics.data
    for robot_id, namespace in namespaces.items():
        if parts := session.event_runner.entities.planned.get(robot_id):
            height_m = float(start.xpos[parts[0].body, 2])
            act = functools.partial(_teleport, session, robot_id, height_m)
            subscribe(PoseWithCovarianceStamped, f"{namespace}/teleport".lstrip("/"), act)


def _apply_event(session: Session, message: String) -> None:
    """Apply an event that is written as YAML: one verb with its keys."""
    if len(message.data) > MAX_EVENT_CHARACTERS:
        raise BadInputError(f"an event has at most {MAX_EVENT_CHARACTERS} characters")
    data = Document.parse(message.data, "the event").data
    if not (isinstance(data, dict) and len(data) == 1):
        raise BadInputError(
            f"write one of {', '.join(VERBS.values())}, as in: remove: {{entity: crate}}"
        )
    ((verb, keys),) = data.items()
    session.request_event(verb, keys, is_trusted=False)


def _teleport(
    session: Session, robot_id: str, height_m: float, message: PoseWithCovarianceStamped
) -> None:
    """Move a robot to a pose. A height of 0, as RViz gives, means the height it started at."""
    frame = message.header.frame_id
    if frame not in (*WORLD_FRAMES, "odom"):
        raise BadInputError(f'the pose is in "{frame}"; give it in map, odom or world')
    pose = pose_keys(message.pose.pose)
    pose["xyz_m"][2] = pose["xyz_m"][2] or height_m
    session.request_event("set_pose", {"entity": robot_id, "pose": pose})
