"""Draws a manifest's random values: `{uniform: [a, b]}` and `{choice: [...]}`."""

import copy
import math
from collections.abc import Mapping
from typing import Any

from ...core.data.events import VERBS
from ...core.math.rng import stream
from ...files.yaml_document import Document, KeyPath

_NOT_DRAWN = ("version", "seed", "model", "runtime")  # They are read once for a whole sweep.


def is_a_draw(data: Any) -> bool:
    return isinstance(data, dict) and len(data) == 1 and next(iter(data)) in ("uniform", "choice")


class Randomizer:
    """Draws the random values of a document from its seed, and remembers them.

    Each value has a random stream of its own, named after the entry that it belongs to and not
    after an index in a list. So adding or removing one entry changes no other.
    """

    def __init__(self, document: Document, seed: int, salt: str = "") -> None:
        self.drawn: dict[str, Any] = {}  # The keys are dotted paths.
        self._document = document
        self._seed = seed
        self._salt = salt
        self._drawn_by_path: dict[KeyPath, Any] = {}
        self._names: dict[KeyPath, list[str]] = {}
        self._aliases: dict[KeyPath, str] = {}

    def calling(self, path: KeyPath, name: str) -> "Randomizer":
        """Give a randomizer that shares this one's results, and calls the entry at `path` `name`.

        An entry that stands for several objects gets different draws for each in this way.
        """
        other = copy.copy(self)
        other._aliases = {path: name}
        return other

    def draw(self, path: KeyPath, data: dict[str, Any], is_whole: bool) -> Any:
        """Draw and record the value at `path`. `is_whole` tells whether it must be an integer."""
        ((kind, values),) = data.items()
        key = self._key(path)
        if path[0] in _NOT_DRAWN:
            raise self._document.error(path, f"nothing under {path[0]} can be drawn; use a --grid")
        random = stream(self._seed, 0, f"/draw{self._salt}", key)
        if not (isinstance(values, list | tuple) and values and _has_only_numbers(values)):
            raise self._document.error(path, f"{kind} takes a list of finite numbers")
        if kind == "choice":
            value = values[int(random.integers(len(values)))]
        elif (
            len(values) != 2
            or not all(type(v) in (int, float) for v in values)
            or values[0] > values[1]
        ):
            raise self._document.error(path, "uniform takes the least number and the most")
        elif not is_whole:
            value = float(random.uniform(*values))
        elif all(float(v).is_integer() for v in values):
            value = int(random.integers(int(values[0]), int(values[1]), endpoint=True))
        else:
            raise self._document.error(path, "this is a whole number, so its bounds must be too")
        self.drawn[key] = self._drawn_by_path[path] = value
        return value

    def drawn_in(self, path: KeyPath, data: Any) -> Any:
        """Draw each value within data whose types are not known, such as a message's fields."""
        if is_a_draw(data) and isinstance(next(iter(data.values())), list):
            return self.draw(path, data, is_whole=False)
        if isinstance(data, dict):
            return {key: self.drawn_in((*path, key), value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.drawn_in((*path, index), value) for index, value in enumerate(data)]
        return data

    def settled(self, path: KeyPath, data: Any) -> Any:
        """Give the data at a path, with each draw replaced by the value that was drawn."""
        if path in self._drawn_by_path:
            return self._drawn_by_path[path]
        if isinstance(data, dict):
            return {key: self.settled((*path, key), value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.settled((*path, index), value) for index, value in enumerate(data)]
        return data

    def recalled(self, path: KeyPath, data: Any, drawn: Mapping[str, Any]) -> Any:
        """Do as `settled` does, with what another randomizer has drawn from the same document."""
        if is_a_draw(data) and (key := self._key(path)) in drawn:
            return drawn[key]
        if isinstance(data, dict):
            return {key: self.recalled((*path, key), item, drawn) for key, item in data.items()}
        if isinstance(data, list):
            return [self.recalled((*path, index), item, drawn) for index, item in enumerate(data)]
        return data

    def _key(self, path: KeyPath) -> str:
        """Give the dotted key of a path, with its entry's name in place of the entry's index."""
        words = [str(step) for step in path]
        entries = self._document.data.get(path[0])
        if isinstance(entries, list) and len(path) > 1 and isinstance(path[1], int):
            if path[:1] not in self._names:
                self._names[path[:1]] = _names(entries)
            words[1] = self._aliases.get(path[:2]) or self._names[path[:1]][path[1]]
        return ".".join(words)


def _has_only_numbers(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_has_only_numbers, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_has_only_numbers, value))
    return isinstance(value, int | float) and math.isfinite(value) and abs(value) < 1e18


def _names(entries: list[Any]) -> list[str]:
    """Name each entry of a list by its id, or else by what it is about.

    A name that is repeated gets a number, from the second such entry on.
    """
    names = []
    counts: dict[str, int] = {}
    for entry in entries:
        keys = entry if isinstance(entry, dict) else {}
        name = str(keys.get("id") or keys.get("device") or keys.get("type") or "step")
        for verb in VERBS.values():
            about = keys.get(verb)
            if isinstance(about, dict) and not keys.get("id"):
                name = f"{verb}:{about.get('entity') or about.get('device') or about.get('id')}"
        counts[name] = counts.get(name, 0) + 1
        names.append(name if counts[name] == 1 else f"{name}#{counts[name]}")
    return names
