"""Reads the controllers from ROS parameter files."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...errors import BadInputError
from ...files.yaml_document import Document
from ..draft import Keys, Lost

MAX_CONTROLLERS = 500
MANAGER = "controller_manager"
VARIABLE = re.compile(r"\$\(var (\w+)\)")
# These parameters only tune what a controller computes, or only matter to its node.
_UNIMPORTANT = re.compile(
    r"type|use_sim_time|update_rate|state_interfaces|action_monitor_rate|state_publish_rate"
    r"|velocity_rolling_window_size|position_feedback|use_stamped_vel"
)


def _flat(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Flatten nested parameters to dotted names, since `a: {b: 1}` and `a.b: 1` are the same."""
    for key, item in value.items():
        if isinstance(item, dict):
            yield from _flat(item, f"{prefix}{key}.")
        elif item is not None:
            yield prefix + key, item


def _substituted(value: Any, variables: Mapping[str, str]) -> Any:
    """Replace each `$(var NAME)` that has a value, as a launch file may do."""
    if isinstance(value, dict):
        return {
            _substituted(key, variables): _substituted(item, variables)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_substituted(item, variables) for item in value]
    if isinstance(value, str):
        return VARIABLE.sub(lambda match: variables.get(match[1], match[0]), value)
    return value


def _nodes(data: Any, name: str = "") -> Iterator[tuple[str, Keys]]:
    """Give the full name and the parameters of each node in a parameter file."""
    if not isinstance(data, dict):
        return
    for key, value in data.items():
        if key != "ros__parameters":
            yield from _nodes(value, f"{name}/{key}")
        elif isinstance(value, dict):
            yield re.sub("/+", "/", name).strip("/"), dict(_flat(value))


class Controller:
    """Holds a controller's parameters, and tracks which of them have been read.

    Of several names for a parameter, the first that is present wins.
    """

    def __init__(self, name: str, kind: str, values: Keys) -> None:
        self.name = name
        self.kind = kind
        self.values = values
        self._read: set[str] = set()

    def get(self, *names: str, default: Any) -> Any:
        """Give a parameter, which must have the type of `default`.

        An empty text, an empty list and NaN count as not set.
        """
        self._read.update(names)
        for name in names:
            value = self.values.get(name, "")
            if value in ("", []) or (isinstance(value, float) and math.isnan(value)):
                continue
            if type(default) is float and type(value) is int and abs(value) < 1e300:
                return float(value)
            if type(value) is not type(default):
                takes = {float: "number", str: "text", bool: "flag", list: "list"}[type(default)]
                raise Lost(f"its {name} must be a {takes}, not {str(value)[:40]}")
            return value
        return default

    def names(self, *names: str) -> list[str]:
        """Give a required list of names, or raise `Lost`."""
        if not (found := self.get(*names, default=[])):
            raise Lost(f"it has no {names[0]}")
        return list(map(str, found))

    def text(self, *names: str) -> str:
        """Give a required text, or raise `Lost`."""
        if not (found := self.get(*names, default="")):
            raise Lost(f"it has no {names[0]}")
        return str(found)

    def limit(self, *names: str) -> float | None:
        """Give a positive limit, or None if it is not set or stands for no limit."""
        value = self.get(*names, default=0.0)
        return value if 0 < value < 1e9 else None

    def skip(self, pattern: str) -> None:
        """Mark the parameters that match a pattern as read."""
        self._read.update(name for name in self.values if re.fullmatch(pattern, name))

    def unread(self) -> list[str]:
        """Give the names of the parameters that are set and matter, but were not read."""
        left = (name for name, value in self.values.items() if value and name not in self._read)
        return [name for name in left if not _UNIMPORTANT.fullmatch(name)]

    def mentions(self) -> set[str]:
        """Give each text among the values, and both parts of one such as `joint/position`."""
        found: set[str] = set()
        for value in self.values.values():
            items = value if type(value) is list else [value]
            for item in items:
                if isinstance(item, str):
                    found.update((item, *item.rsplit("/", 1)))
        return found


class ControllerFiles:
    """Reads the manager and its controllers from parameter files.

    A later file's values replace an earlier one's.
    """

    def __init__(self, paths: list[Path], variables: Mapping[str, str]) -> None:
        nodes: dict[str, Keys] = {}
        self.namespace = ""
        for path in paths:
            data = _substituted(Document.read(path, repeats=True).data, variables)
            found = list(_nodes(data))
            if not found:
                raise BadInputError(f"{path} has no ros__parameters, so it holds no controllers")
            for full_name, values in found:
                above, _, name = full_name.rpartition("/")
                nodes.setdefault(name, {}).update(values)
                if name == MANAGER and "*" not in above:
                    self.namespace = above
        shared = nodes.pop("**", {})
        self.manager = Controller(MANAGER, "", shared | nodes.pop(MANAGER, {}))
        listed = self.manager.values.items()
        kinds = {k.removesuffix(".type"): v for k, v in listed if re.fullmatch(r"\w+\.type", k)}
        kinds = {name: v["type"] for name, v in nodes.items() if "type" in v} | kinds
        if not 0 < len(kinds) <= MAX_CONTROLLERS:
            raise BadInputError(
                f"{paths[-1]} gives a type to {len(kinds)} controllers; there must be from 1 to "
                f"{MAX_CONTROLLERS}"
            )
        self.controllers = [Controller(n, str(k), dict(nodes.get(n, {}))) for n, k in kinds.items()]
