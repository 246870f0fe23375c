"""Reads the controllers from ROS parameter files."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...errors import BadInputError
from ..draft import Keys, Lost, as_limit
from ..ros_rules import ParameterFiles

MAX_CONTROLLERS = 500
MANAGER = "controller_manager"
# These parameters only tune what a controller computes, or only matter to its node.
_UNIMPORTANT = re.compile(
    r"type|use_sim_time|update_rate|state_interfaces|action_monitor_rate|state_publish_rate"
    r"|velocity_rolling_window_size|position_feedback|params_file"
)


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
                comma = "; it has a decimal comma" if re.fullmatch(r"-?\d+,\d+", str(value)) else ""
                raise Lost(f"its {name} must be a {takes}, not {str(value)[:40]}{comma}")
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
        return as_limit(self.get(*names, default=0.0))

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
    """Reads a manager and its controllers from parameter files.

    With no `namespace`, it is the one that the files give the manager. `types` are those that
    spawners have given.
    """

    def __init__(
        self,
        paths: list[Path],
        variables: Mapping[str, str],
        name: str = MANAGER,
        namespace: str | None = None,
        types: Mapping[str, str] = {},
    ) -> None:
        files = ParameterFiles(paths, variables)
        above = (node[: -len(name) - 1] for node in files.sections if node.endswith(f"/{name}"))
        self.paths = paths
        if namespace is None:
            namespace = next((each[1:] for each in above if "*" not in each), "")
        self.namespace = namespace

        def values_of(node: str) -> Keys:
            return files.of(f"/{self.namespace}/{node}".replace("//", "/"))

        self.manager = Controller(name, "", values_of(name))
        listed = self.manager.values.items()
        named = dict.fromkeys(node.rpartition("/")[2] for node in files.sections)
        kinds = {
            n: values_of(n)["type"] for n in named if n.isidentifier() and "type" in values_of(n)
        }
        kinds |= {k.removesuffix(".type"): v for k, v in listed if re.fullmatch(r"\w+\.type", k)}
        kinds |= types
        if not 0 < len(kinds) <= MAX_CONTROLLERS:
            raise BadInputError(
                f"{paths[-1]} gives a type to {len(kinds)} controllers of /{name}; there must be "
                f"from 1 to {MAX_CONTROLLERS}"
            )
        self.controllers = [Controller(n, str(kind), values_of(n)) for n, kind in kinds.items()]
