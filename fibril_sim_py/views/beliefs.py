"""Places what the stack believes in the world: its plans, its costmaps and its pose estimates."""

import contextlib
import io
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..core.data.stack_records import TF_TYPE, HeardMessage
from ..core.math.rotations import Transform
from ..core.plugin.stack_view import TopicMessage
from ..errors import BadInputError
from ..expectations.tf_buffer import TfBuffer
from .landmarks import Landmarks

PATH = "nav_msgs/msg/Path"
GRID = "nav_msgs/msg/OccupancyGrid"
SHOWN_TYPES = (TF_TYPE, PATH, GRID)
MAX_PATH_POINTS = 100
MAX_GRID_SIDE = 1024  # A larger grid is shown by the worst cell of each block.
GRID_LEGEND = "blue: a cost; cyan: inscribed, where the robot would touch; magenta: lethal"
# This has a colour for each cost, as the legend says. Free and unknown cells are clear.
_PALETTE = np.zeros((101, 4), np.uint8)
_PALETTE[1:99] = np.linspace((60, 140, 255, 25), (60, 140, 255, 110), 98)
_PALETTE[99:] = (0, 190, 200, 130), (210, 0, 170, 230)


class Plan(NamedTuple):
    """Holds the x and y of a path in the world."""

    time_s: float
    topic: str
    points: list[list[float]]


class Grid(NamedTuple):
    """Holds a grid as a PNG whose first row is its lowest, with its corner's x, y and yaw."""

    time_s: float
    topic: str
    corner: tuple[float, float, float]
    size_m: tuple[float, float]
    png: bytes


class Beliefs:
    """Takes the stack's messages in order, and follows its tf."""

    def __init__(self, landmarks: Landmarks) -> None:
        self._landmarks = landmarks
        self._trees: dict[str, TfBuffer] = defaultdict(TfBuffer)  # By the topic's namespace.

    def take(self, heard: HeardMessage, time_s: float) -> Plan | Grid | None:
        """Give what a message shows, unless tf cannot place it or it is malformed."""
        topic = heard.topic
        if topic.type not in SHOWN_TYPES or topic.name.endswith("_layer"):  # It is in a costmap.
            return None
        with contextlib.suppress(BadInputError, ValueError):
            message = TopicMessage(topic, heard.data).value
            if topic.type == TF_TYPE:
                namespace, _, last = topic.name.rpartition("/")
                if last in ("tf", "tf_static"):
                    self._trees[namespace].add(message, last == "tf_static")
            elif frame := self._in_world(topic.name, message.header.frame_id.lstrip("/"), time_s):
                return (_plan if topic.type == PATH else _grid)(time_s, topic.name, frame, message)
        return None

    def estimates(self, time_s: float) -> Iterator[tuple[str, Transform]]:
        """Yield each robot that tf has on the map, with that pose in the world."""
        for robot in self._landmarks.robots:
            names = robot.link, f"{robot.namespace}/{robot.link}"
            poses = (self._in_world(f"/{robot.namespace}/", name, time_s) for name in names)
            if pose := next(filter(None, poses), None):
                yield robot.id, pose

    def _in_world(self, topic: str, frame: str, time_s: float) -> Transform | None:
        """Look a frame up in the tf of the topic's own namespace, or of one above."""
        stack = self._landmarks.stack
        if frame == stack.map_frame:
            return stack.map_pose.transform()
        for namespace in sorted(self._trees, key=len, reverse=True):
            chain = self._trees[namespace].chain(stack.map_frame, frame)
            if chain and topic.startswith(f"{namespace}/"):
                return stack.map_pose.transform() @ chain.at(
                    int(min(chain.latest_ns, time_s * 1e9))
                )
        return Transform() if frame == "world" else None


def _plan(time_s: float, topic: str, frame: Transform, message: Any) -> Plan:
    poses = message.poses[:: 1 + len(message.poses) // MAX_PATH_POINTS] + message.poses[-1:]
    places = (frame @ Transform(_xyz(pose.pose.position)) for pose in poses)
    points = [[round(value, 2) for value in place.xyz_m[:2]] for place in places]
    return Plan(time_s, topic, [point for point in points if math.isfinite(sum(point))])


def _grid(time_s: float, topic: str, frame: Transform, message: Any) -> Grid:
    from PIL import Image

    info = message.info
    costs = np.asarray(message.data, np.int8).reshape(info.height, info.width).clip(0, 100)
    block = math.ceil(max(costs.shape) / MAX_GRID_SIDE)
    if block > 1:
        for axis in (0, 1):
            costs = np.maximum.reduceat(costs, np.arange(0, costs.shape[axis], block), axis)
    picture = Image.fromarray(costs.astype(np.uint8))
    picture.putpalette(_PALETTE.tobytes(), "RGBA")
    picture.save(file := io.BytesIO(), "PNG")
    turn = info.origin.orientation
    corner = frame @ Transform(_xyz(info.origin.position), (turn.w, turn.x, turn.y, turn.z))
    size_m = info.width * float(info.resolution), info.height * float(info.resolution)
    x, y, _ = corner.xyz_m
    return Grid(time_s, topic, (x, y, corner.yaw_rad), size_m, file.getvalue())


def _xyz(point: Any) -> tuple[float, float, float]:
    return point.x, point.y, point.z
