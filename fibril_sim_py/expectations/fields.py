"""Picks values out of a message by a path, such as `linear.x` or `poses[-1].pose.position.y`."""

import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..errors import BadInputError, unknown


def values_at(message: SimpleNamespace, path: str) -> np.ndarray:
    """Give the numbers or texts at a path. An array with no index stands for all its elements.

    An index that is past the end gives none. Raise `BadInputError` if there is no such field.
    """
    found: list[Any] = [message]
    for name, index in re.findall(r"(\w+)(?:\[(.*?)\])?", path):
        found = [item for value in found for item in _items(value)]
        if not all(name in getattr(value, "__dict__", ()) for value in found):
            raise BadInputError(_no_such_field(message, path))
        found = [vars(value)[name] for value in found]
        if index:
            if not all(isinstance(value, list | np.ndarray) for value in found):
                raise BadInputError(f'the field "{name}" is no array')
            found = [v[int(index)] for v in found if -len(v) <= int(index) < len(v)]
    found = [item for value in found for item in _items(value)]
    if found and isinstance(found[0], SimpleNamespace):
        parts = ", ".join(f"{path}.{name}" for name in vars(found[0]))
        raise BadInputError(f'the field "{path}" has parts; choose from {parts}')
    return np.hstack(found) if found else np.empty(0)


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _no_such_field(message: SimpleNamespace, path: str) -> str:
    paths = list(_paths(message, ""))
    plain = re.sub(r"\[.*?\]", "", path)
    # A stamped type has the fields of the plain one, a level further down.
    deeper = [other for other in paths if other.endswith(f".{plain}")]
    return unknown("field", plain, deeper[:1] or paths)


def _paths(value: Any, prefix: str) -> Iterator[str]:
    for item in _items(value)[:1] or [None]:
        if isinstance(item, SimpleNamespace):
            for name, field in vars(item).items():
                yield from _paths(field, f"{prefix}.{name}" if prefix else name)
        else:
            yield prefix
