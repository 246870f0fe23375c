"""Finds devices, bridges and expectations by type name.

The built-in ones come through the same entry points as a third party's.
"""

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
local_classes: dict[str, type] = {}  # The key is the type name. The whole process shares it.


def is_ours(type_name: str) -> bool:
    """Tell whether a type name is that of a built-in plugin."""
    return type_name.startswith("fibril_sim/")


@functools.cache
def _entry_points() -> dict[str, dict[str, dict[str, metadata.EntryPoint]]]:
    """Give the installed entry points by group, then name, then target.

    One scan serves all groups, since a scan reads every package.
    """
    found: dict[str, dict[str, dict[str, metadata.EntryPoint]]] = defaultdict(dict)
    for distribution in metadata.distributions():
        if _GROUP_PREFIX in (distribution.read_text("entry_points.txt") or ""):
            for entry in distribution.entry_points:
                found[entry.group].setdefault(entry.name, {})[entry.value] = entry
    return found


class Registry(Generic[T]):
    """Lists and loads the plugin classes of one kind, such as "device"."""

    def __init__(self, what: str, base: type[T]) -> None:
        self._what = what
        self._group = f"{_GROUP_PREFIX}{what}s"
        self._base = base

    def names(self) -> list[str]:
        return sorted([*_entry_points()[self._group], *self._local()])

    def _local(self) -> dict[str, type[T]]:
        """Give the local classes of this kind by type name.

        A bridge drops its suffix: `SonarBridge` has the name of `Sonar`, and so is its default
        bridge.
        """
        suffix = "Bridge" if self._what == "bridge" else ""
        return {
            name.removesuffix(suffix): kind
            for name, kind in local_classes.items()
            if issubclass(kind, self._base)
        }

    def load(self, name: str) -> type[T]:
        """Give the class for a type name, or raise a `BadInputError` that says why not."""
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
