"""A ROS parameter file, read for its controllers."""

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
# They tune what a controller computes, or only matter to its node.
_UNIMPORTANT = re.compile(
    r"type|use_sim_time|update_rate|state_interfaces|action_monitor_rate|state_publish_rate"
    r"|velocity_rolling_window_size|position_feedback|use_stamped_vel"
)


def _flat(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`a: {b: 1}` and `a.b: 1` are one parameter."""
    for key, item in value.items():
        if isinstance(item, dict):
            yield from _flat(item, f"{prefix}{key}.")
        elif item is not None:
            yield prefix + key, item


def _filled(value: Any, variables: Mapping[str, str]) -> Any:
    """A launch file may have `$(var NAME)` replaced."""
    if isinstance(value, dict):
        return {_filled(key, variables): _filled(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, variables) for item in value]
    if isinstance(value, str):
        return VARIABLE.sub(lambda match: variables.get(match[1], match[0]), value)
    return value


def _nodes(data: Any, name: str = "") -> Iterator[tuple[str, Keys]]:
    for key, value in data.items() if isinstance(data, dict) else ():
        if key != "ros__parameters":
            yield from _nodes(value, f"{name}/{key}")
        elif isinstance(value, dict):
            yield re.sub("/+", "/", name).strip("/"), dict(_flat(value))


class Controller:
    """Of several names for a parameter, the first that is there wins."""

    def __init__(self, name: str, kind: str, values: Keys) -> None:
        self.name, self.kind, self.values, self._read = name, kind, values, set[str]()

    def get(self, *names: str, default: Any) -> Any:
        """Of the type of `default`. An empty text or list, or NaN, is as good as none."""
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
        if not (found := self.get(*names, default=[])):
            raise Lost(f"it has no {names[0]}")
        return list(map(str, found))

    def text(self, *names: str) -> str:
        if not (found := self.get(*names, default="")):
            raise Lost(f"it has no {names[0]}")
        return str(found)

    def limit(self, *names: str) -> float | None:
        value = self.get(*names, default=0.0)
        return value if 0 < value < 1e9 else None

    def skip(self, pattern: str) -> None:
        self._read.update(name for name in self.values if re.fullmatch(pattern, name))

    def unread(self) -> list[str]:
        """Of those that are set to something."""
        left = (name for name, value in self.values.items() if value and name not in self._read)
        return [name for name in left if not _UNIMPORTANT.fullmatch(name)]

    def mentions(self) -> set[str]:
        """Each text among its values, and each part of one, as in `joint/position`."""
        values = (
            v for item in self.values.values() for v in (item if type(item) is list else [item])
        )
        return {part for v in values if isinstance(v, str) for part in (v, *v.rsplit("/", 1))}


class ControllerFiles:
    """A later file's values replace an earlier one's."""

    def __init__(self, paths: list[Path], variables: Mapping[str, str]) -> None:
        nodes: dict[str, Keys] = {}
        self.namespace = ""
        for path in paths:
            if not (
                found := list(_nodes(_filled(Document.read(path, repeats=True).data, variables)))
            ):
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
