"""Looks up Gazebo's topics among those of the bridges, and tracks which devices took each."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import msgspec

from ..files.bridge_routes import QosOverride, Route, read_routes
from ..files.yaml_document import Document
from ..messages.bridge import InputBridge, Qos
from ..messages.config import BRIDGES
from .draft import Entry, Keys, Part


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

    def qos_of(self, part: Part) -> Keys:
        """Give the `qos` of a device's bridge, from the overrides of the routes that it took."""
        overrides = (o for route in self._routes_of(part) for o in self._obeyed(part, route))
        return {override.policy: _setting(override) for override in overrides}

    def _routes_of(self, part: Part) -> list[Route]:
        """List the routes to which the `qos` of a device's bridge applies. It does not to tf."""
        routes = (route for route, users in self.users.items() if part in users)
        return [route for route in routes if not route.ros_type.endswith("/TFMessage")]

    def _obeyed(self, part: Part, route: Route) -> list[QosOverride]:
        """List those of a route's overrides that a device's bridge can keep to.

        A bridge has one `qos` for all its topics, so each of its routes must ask for the same.
        """
        if not (route.qos_overrides and part.bridge_kind):
            return []
        routes = self._routes_of(part)
        is_input = issubclass(BRIDGES.load(f"fibril_sim/{part.bridge_kind}"), InputBridge)
        return [
            override
            for override in route.qos_overrides
            if route in routes
            and override.endpoint == ("subscription" if is_input else "publisher")
            and all(override in other.qos_overrides for other in routes)
            and _setting(override)
        ]

    def entries(self, kept: Collection[Part]) -> Iterator[Entry]:
        """Give the report's entry for each route, given the devices that were `kept`."""
        for route, users in self.users.items():
            device_ids = [(part.device or part).id for part in users if part in kept]
            entry = Entry(f'bridge entry "{route.ros}"', device_ids)
            entry.notes = [f'left out: the key "{key}"' for key in route.unknown_keys]
            obeyed = {o for part in users if part in kept for o in self._obeyed(part, route)}
            entry.notes += [
                f"left out: the QoS override {override.endpoint}.{override.policy}"
                for override in route.qos_overrides
                if override not in obeyed
            ]
            if route.is_service:
                entry.lost = "Gazebo's services are not offered; the node has its own"
            elif route.ros_type.endswith("/Clock"):
                entry.became = ["/clock"]
            elif not entry.became:
                entry.lost = f'nothing that was carried over has the Gazebo topic "{route.gz}"'
            yield entry


def _setting(override: QosOverride) -> object:
    """Give an override's value as a bridge's `qos` takes it, or None if it cannot."""
    try:
        qos = msgspec.convert({override.policy: override.value}, Qos, strict=False)
    except msgspec.ValidationError:
        return None
    return getattr(qos, override.policy, None)


def _within(namespace: str, name: str) -> str:
    """Resolve a topic in a namespace, and give it with no leading slash."""
    return (name if name.startswith("/") else f"{namespace}/{name}").strip("/")
