"""Looks up Gazebo's topics among those of the bridges, and tracks which devices took each."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ..files.bridge_routes import Route, read_routes
from ..files.yaml_document import Document
from .draft import Entry, Part


class BridgeFile:
    """Holds the routes of a bridge file, or all those of a launch file.

    `namespaces` are those that a launch file may have started the file's bridge in. A topic that
    the `launched` routes lack never reached ROS.
    """

    def __init__(
        self, path: Path | None, namespaces: Collection[str], launched: Sequence[Route] | None
    ) -> None:
        self.is_complete = launched is not None
        self.is_given = self.is_complete or path is not None
        routes = read_routes(Document.read(path, as_text=True)) if path else launched or ()
        self.users: dict[Route, list[Part]] = {route: [] for route in routes}
        self._namespaces = [name.strip("/") for name in namespaces if name.strip("/")]

    def find(self, pattern: str) -> tuple[Route, str] | None:
        """Find the route for a Gazebo topic, and its full name in ROS, with no leading slash."""
        for namespace in ("", *self._namespaces):
            for route in sorted(self.users, key=lambda route: bool(self.users[route])):
                gz, ros = (_within(namespace, name) for name in (route.gz, route.ros))
                if not route.is_service and re.fullmatch(pattern, gz):
                    return route, ros
        return None

    def entries(self, kept: Collection[Part]) -> Iterator[Entry]:
        """Give the report's entry for each route, given the devices that were `kept`."""
        for route, users in self.users.items():
            device_ids = [(part.device or part).id for part in users if part in kept]
            entry = Entry(f'bridge entry "{route.ros}"', device_ids)
            entry.notes = [f'left out: the key "{key}"' for key in route.unknown_keys]
            if route.is_service:
                entry.lost = "Gazebo's services are not offered; the node has its own"
            elif route.ros_type.endswith("/Clock"):
                entry.became = ["/clock"]
            elif not entry.became:
                entry.lost = f'nothing that was carried over has the Gazebo topic "{route.gz}"'
            yield entry


def _within(namespace: str, name: str) -> str:
    """Resolve a topic in a namespace, and give it with no leading slash."""
    return (name if name.startswith("/") else f"{namespace}/{name}").strip("/")
