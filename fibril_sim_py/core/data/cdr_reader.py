"""Decodes a ROS message from its CDR bytes and the text of its definition, with no ROS.

The definition may come from a trace, so it is interpreted. `rosbags` would compile it to Python.
"""

import functools
import struct
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...errors import BadInputError

_FORMATS = {
    "bool": "?",
    "byte": "B",
    "char": "B",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float32": "f",
    "float64": "d",
}
_HEADER_BYTES = 4  # Values are aligned from the end of the header.
_PRIMITIVE, _MESSAGE, _ARRAY = 1, 2, 3  # These are the kinds of field in `rosbags`.


@functools.lru_cache(maxsize=1024)
def _parse(type_name: str, definition: str | None) -> Mapping[str, Any]:
    """Give the constants and the fields of a type and of all that it uses, by name."""
    from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore

    if definition is None:
        return get_typestore(Stores.ROS2_JAZZY).fielddefs
    try:
        return get_types_from_msg(definition, type_name)
    except TypesysError:
        return {}


def decode(data: bytes, type_name: str, definition: str | None) -> SimpleNamespace:
    """Give an object with a message's fields. A standard type needs no `definition`.

    An array of numbers is a NumPy array, and any other array a list.
    """
    try:
        return _Reader(data, _parse(type_name, definition)).message(type_name)
    except (struct.error, ValueError, LookupError, RecursionError):
        raise BadInputError(f"a message cannot be read as a {type_name}") from None


class _Reader:
    """Reads the values of one message in order."""

    def __init__(self, data: bytes, types: Mapping[str, Any]) -> None:
        self._order = "<" if data[1] & 1 else ">"
        self._body = memoryview(data)[_HEADER_BYTES:]
        self._types = types
        self._offset = 0

    def message(self, type_name: str) -> SimpleNamespace:
        _, fields = self._types[type_name]
        if not fields:
            self._number("uint8")  # An empty message has one byte.
        return SimpleNamespace(**{name: self._value(*field) for name, field in fields})

    def _value(self, kind: int, details: Any) -> Any:
        if kind == _MESSAGE:
            return self.message(details)
        if kind == _PRIMITIVE:
            return self._text() if details[0] == "string" else self._number(details[0])
        (item_kind, item), length = details
        count = length if kind == _ARRAY else self._number("uint32")
        if count > len(self._body) or (kind == _ARRAY and not count):
            raise ValueError
        if item_kind == _MESSAGE or item[0] == "string":
            return [self._value(item_kind, item) for _ in range(count)]
        dtype = np.dtype(self._order + _FORMATS[item[0]])
        start = self._take(dtype.itemsize, count) if count else 0
        return np.frombuffer(self._body, dtype, count, start)

    def _number(self, name: str) -> Any:
        layout = self._order + _FORMATS[name]
        (value,) = struct.unpack_from(layout, self._body, self._take(struct.calcsize(layout), 1))
        return as_typed(np.float32(value)) if name == "float32" else value

    def _text(self) -> str:
        size = self._number("uint32")
        start = self._take(1, size)
        return str(self._body[start : start + size], "utf-8", "replace").removesuffix("\0")

    def _take(self, size: int, count: int) -> int:
        """Move past some aligned values, and give the offset of the first."""
        start = self._offset + -self._offset % size
        self._offset = start + size * count
        if self._offset > len(self._body):
            raise ValueError
        return start


def as_typed(value: np.generic) -> Any:
    """Give a NumPy number as Python's. A float32 becomes its shortest decimal, such as 0.1."""
    return float(str(value)) if isinstance(value, np.float32) else value.item()
