"""Finds the fields of a payload, and estimates how much memory it takes."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from msgspec import Struct, inspect

_OBJECT_BYTES = 32  # A float, with the reference to it.
_OUTPUT_BYTES = 512  # An output with a few numbers, such as an IMU's.
_NUMBERS = (inspect.FloatType, inspect.IntType, inspect.BoolType)


def field_names(value: Any) -> tuple[str, ...] | None:
    """Give the field names of a Struct or a dataclass, or None for any other value."""
    if isinstance(value, Struct):
        return value.__struct_fields__
    if dataclasses.is_dataclass(value):
        return tuple(field.name for field in dataclasses.fields(value))
    return None


def field_types(payload_type: type) -> dict[str, inspect.Type]:
    try:
        described: Any = inspect.type_info(payload_type)
    except (TypeError, NameError):  # Annotations that msgspec cannot read say nothing.
        names = getattr(payload_type, "__struct_fields__", None)
        names = names or [field.name for field in dataclasses.fields(payload_type)]
        return dict.fromkeys(names, inspect.AnyType())
    return {field.name: field.type for field in described.fields}


def size_of(value: Any) -> int:
    """Estimate the bytes of memory that a value and its contents take."""
    if isinstance(value, bytes | bytearray | str):
        return _OBJECT_BYTES + len(value)
    if isinstance(value, np.ndarray | memoryview):
        return _OBJECT_BYTES + value.nbytes
    if isinstance(value, tuple | list):
        if value and isinstance(value[0], int | float):
            return _OBJECT_BYTES * len(value)
        return _OBJECT_BYTES + sum(map(size_of, value))
    if isinstance(value, Mapping):
        return sum(size_of(key) + size_of(item) for key, item in value.items())
    return _OBJECT_BYTES + sum(size_of(getattr(value, name)) for name in field_names(value) or ())


def _has_fixed_size(kind: inspect.Type) -> bool:
    if isinstance(kind, inspect.TupleType):
        return all(map(_has_fixed_size, kind.item_types))
    return isinstance(kind, _NUMBERS)


@functools.cache
def sizer(payload_type: type) -> Callable[[Any], int]:
    """Give a function that estimates the size of an output with this type of payload.

    The function looks only at the fields whose size can vary.
    """
    growing = [
        name for name, kind in field_types(payload_type).items() if not _has_fixed_size(kind)
    ]

    def size(payload: Any) -> int:
        total = _OUTPUT_BYTES
        for name in growing:
            total += size_of(getattr(payload, name))
        return total

    return size
