"""Writes little-endian CDR, the wire form of ROS messages.

The standard bridges use it in place of message objects: it is ten times as fast, needs no ROS,
and zeroes its padding, so that equal messages are equal bytes.
"""

import functools
import struct
from collections.abc import Mapping, Sequence
from typing import Self

from ..core.data.time import NS_PER_S
from ..core.math.rotations import Quat, Transform

_ENCAPSULATION = b"\0\1\0\0"  # Alignment counts from the end of these four bytes.
_TIME, _POSE = struct.Struct("<iI"), struct.Struct("<7d")


@functools.lru_cache(maxsize=4096)
def _string(text: str) -> bytes:
    data = text.encode() + b"\0"
    return len(data).to_bytes(4, "little") + data


def packed(*values: float) -> bytes:
    """Doubles as bytes, for `Cdr.doubles`."""
    return struct.pack(f"<{len(values)}d", *values)


def diagonal(*variances: float) -> bytes:
    size = range(len(variances))
    return packed(*(variances[row] if row == column else 0.0 for row in size for column in size))


def xyzw(rotation: Quat) -> Quat:
    w, x, y, z = rotation
    return x, y, z, w


class Cdr:
    """Append the fields in the order of the message's definition, then take `done()`."""

    def __init__(self) -> None:
        self._data = bytearray(_ENCAPSULATION)

    def done(self) -> bytes:
        return bytes(self._data)

    def octet(self, value: int) -> Self:
        self._data.append(value)
        return self

    def short(self, value: int) -> Self:
        self._data += bytes(len(self._data) % 2) + value.to_bytes(2, "little")
        return self

    def octets(self, data: bytes) -> Self:
        """A sequence of them, with its length."""
        self.count(len(data))._data += data
        return self

    def words(self, data: bytes) -> Self:
        """Bytes of fields that are four bytes wide."""
        self._data += bytes(-len(self._data) % 4) + data
        return self

    def doubles(self, data: bytes) -> Self:
        if data:
            self._data += bytes((4 - len(self._data)) % 8) + data
        return self

    def count(self, length: int) -> Self:
        return self.words(length.to_bytes(4, "little"))

    def string(self, text: str) -> Self:
        return self.words(_string(text))

    def header(self, time_ns: int, frame_id: str) -> Self:
        return self.words(_TIME.pack(*divmod(time_ns, NS_PER_S)) + _string(frame_id))


@functools.lru_cache(maxsize=16_384)
def _names_before_doubles(offset: int, *names: str) -> bytes:
    """What follows a stamp that starts at `offset`, up to the doubles."""
    cdr = Cdr().words(bytes(start := offset + 4))
    for name in names:
        cdr.string(name)
    # A dummy byte brings out the padding before the doubles. It is cut off, and so is the lead-in.
    return cdr.doubles(b"?").done()[4 + start : -1]


def stamped(time_ns: int, names: tuple[str, ...], doubles: bytes) -> bytes:
    """A message of a header, perhaps further names, and doubles."""
    return clock_message(time_ns) + _names_before_doubles(4, *names) + doubles


def clock_message(time_ns: int) -> bytes:
    return _ENCAPSULATION + _TIME.pack(*divmod(time_ns, NS_PER_S))


def status_message(
    time_ns: int, level: int, words: tuple[str, str, str], values: Mapping[str, str]
) -> bytes:
    """A DiagnosticArray of one status. `words` are its name, message and hardware id."""
    cdr = Cdr().header(time_ns, "").count(1).octet(level)
    cdr.string(words[0]).string(words[1]).string(words[2]).count(len(values))
    for key, value in values.items():
        cdr.string(key).string(value)
    return cdr.done()


def tf_message(time_ns: int, transforms: Sequence[tuple[str, str, Transform]]) -> bytes:
    """Each transform is a parent, a child, and the child's pose in the parent."""
    data = _ENCAPSULATION + len(transforms).to_bytes(4, "little")
    stamp = _TIME.pack(*divmod(time_ns, NS_PER_S))
    for parent, child, (position, (w, x, y, z)) in transforms:
        data += stamp + _names_before_doubles(len(data) % 8, parent, child)
        data += _POSE.pack(*position, x, y, z, w)
    return data
