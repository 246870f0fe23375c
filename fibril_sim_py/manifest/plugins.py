"""Devices, bridges and expectations by type name. Ours come through the same entry points."""

import functools
from collections import defaultdict
from importlib import metadata
from typing import Generic, TypeVar

from ..core.plugin.device import Device
from ..core.plugin.expectation import Expectation
from ..errors import BadInputError, unknown

T = TypeVar("T")
_GROUP_PREFIX = "fibril_sim_py."
LOCAL = "local/"
local_classes: dict[str, type] = {}  # By type name, for the whole process.


def is_ours(type_name: str) -> bool:
    return type_name.startswith("fibril_sim/")


@functools.cache
def _entry_points() -> dict[str, dict[str, dict[str, metadata.EntryPoint]]]:
    """By group, name and target. One scan serves all groups, since a scan reads every package."""
    found: dict[str, dict[str, dict[str, metadata.EntryPoint]]] = defaultdict(dict)
    for distribution in metadata.distributions():
        if _GROUP_PREFIX in (distribution.read_text("entry_points.txt") or ""):
            for entry in distribution.entry_points:
                found[entry.group].setdefault(entry.name, {})[entry.value] = entry
    return found


class Registry(Generic[T]):
    def __init__(self, what: str, base: type[T]) -> None:
        self._what, self._group, self._base = what, f"{_GROUP_PREFIX}{what}s", base

    def names(self) -> list[str]:
        return sorted([*_entry_points()[self._group], *self._local()])

    def _local(self) -> dict[str, type[T]]:
        """`SonarBridge` has the name of `Sonar`, and so is its default."""
        return {
            name.removesuffix("Bridge" if self._what == "bridge" else ""): kind
            for name, kind in local_classes.items()
            if issubclass(kind, self._base)
        }

    def load(self, name: str) -> type[T]:
        if name.startswith(LOCAL) and name in (local := self._local()):
            return local[name]
        entries = _entry_points()[self._group].get(name)
        if not entries:
            message = unknown(f"{self._what} type", name, self.names())
            if name.startswith(LOCAL):
                message += " (name the file that defines it: --plugin F, plugins= or plugin_path)"
            elif not is_ours(name):
                message += f" (a plugin must be installed, with an entry point in {self._group})"
            raise BadInputError(message, "type")
        if len(entries) > 1:
            raise BadInputError(f'"{name}" is claimed by {" and ".join(entries)}', "type")
        (entry,) = entries.values()
        try:
            kind = entry.load()
        except Exception as error:
            message = f'the plugin "{name}" ({entry.value}) failed to load: {error!r}'
            raise BadInputError(message, "type") from error
        if not (isinstance(kind, type) and issubclass(kind, self._base)):
            raise BadInputError(f"{entry.value} is not a {self._base.__name__}", "type")
        return kind


DEVICES = Registry("device", Device)
EXPECTATIONS = Registry("expectation", Expectation)
