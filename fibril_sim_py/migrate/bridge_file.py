"""Reads the file of `ros_gz_bridge`: which of Gazebo's topics reach ROS, and under what name."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import unknown
from ..files.yaml_document import Document
from .draft import Entry, Part

_KEYS = ("topic_name", "ros_topic_name", "gz_topic_name", "ign_topic_name", "service_name")
_OTHER_KEYS = """ros_type_name gz_type_name ign_type_name gz_req_type_name gz_rep_type_name frame_id
    direction lazy subscriber_queue publisher_queue qos_profile""".split()  # noqa: SIM905
_DIRECTIONS = ("BIDIRECTIONAL", "GZ_TO_ROS", "ROS_TO_GZ", "IGN_TO_ROS", "ROS_TO_IGN")


@dataclass(eq=False)
class Route:
    """Describes one entry of a bridge file. `users` are the devices that took its topic."""

    ros: str
    gz: str
    ros_type: str
    frame_id: str
    is_service: bool
    unknown_keys: list[str]
    users: list[Part] = field(default_factory=list)

    def outcome(self, kept: Collection[Part]) -> Entry:
        """Give the report's entry for this route, given the devices that were `kept`."""
        device_ids = [part.id for part in self.users if part in kept]
        entry = Entry(f'bridge entry "{self.ros}"', device_ids)
        entry.notes = [f'left out: the key "{key}"' for key in self.unknown_keys]
        if self.is_service:
            entry.lost = "Gazebo's services are not offered; the node has its own"
        elif self.ros_type.endswith("/Clock"):
            entry.became = ["/clock"]
        elif not entry.became:
            entry.lost = f'nothing that was carried over has the Gazebo topic "{self.gz}"'
        return entry


class BridgeFile:
    """Looks up Gazebo topics in a bridge file.

    `namespaces` are those that a launch file may have started the bridge in.
    """

    def __init__(self, path: Path | None, namespaces: Collection[str] = ()) -> None:
        self.is_given = path is not None
        self.routes = _read(path) if path else []
        self._namespaces = [name.strip("/") for name in namespaces if name.strip("/")]

    def find(self, pattern: str) -> tuple[Route, str] | None:
        """Find the route for a Gazebo topic, and its full name in ROS, with no leading slash."""
        for namespace in ("", *self._namespaces):
            for route in sorted(self.routes, key=lambda route: bool(route.users)):
                gz, ros = (_within(namespace, name) for name in (route.gz, route.ros))
                if not route.is_service and re.fullmatch(pattern, gz):
                    return route, ros
        return None


def _within(namespace: str, name: str) -> str:
    """Resolve a topic in a namespace, and give it with no leading slash."""
    return (name if name.startswith("/") else f"{namespace}/{name}").strip("/")


def _read(path: Path) -> list[Route]:
    document = Document.read(path, as_text=True)
    if not isinstance(document.data, list):
        raise document.error((), "a bridge file is a list of topics, as ros_gz_bridge reads it")
    return [_route(document, index, item) for index, item in enumerate(document.data)]


def _route(document: Document, index: int, item: Any) -> Route:
    if not isinstance(item, dict) or not any(item.get(key) for key in _KEYS):
        raise document.error((index,), "it needs topic_name, or ros_topic_name and gz_topic_name")
    for key in (*_KEYS, "ros_type_name", "frame_id"):
        if not isinstance(item.get(key) or "", str):
            raise document.error((index, key), "this must be text")
    direction = item.get("direction", _DIRECTIONS[0])
    if direction not in _DIRECTIONS:
        raise document.error((index, "direction"), unknown("direction", direction, _DIRECTIONS[:3]))
    others = [key for key in item if key not in (*_KEYS, *_OTHER_KEYS)]
    both, ros, gz, ignition, service = (str(item.get(key) or "").strip() for key in _KEYS)
    kind, frame_id = (item.get(key) or "" for key in ("ros_type_name", "frame_id"))
    gz = gz or ignition or both or ros or service
    return Route(ros or both or gz, gz, kind.strip(), frame_id.strip(), bool(service), others)
