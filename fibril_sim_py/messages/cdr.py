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
_TIME = struct.Struct("<iI")
_POSE = struct.Struct("<7d")


@functools.lru_cache(maxsize=4096)
def _string(text: str) -> bytes:
    data = text.encode() + b"\0"
    return len(data).to_bytes(4, "little") + data


def packed(*values: float) -> bytes:
    """Pack doubles as bytes, for `Cdr.doubles`."""
    return struct.pack(f"<{len(values)}d", *values)


def diagonal(*variances: float) -> bytes:
    """Pack a square covariance matrix that has these variances on its diagonal."""
    axes = range(len(variances))
    return packed(*(variances[row] if row == column else 0.0 for row in axes for column in axes))


def xyzw(rotation: Quat) -> Quat:
    """Reorder a quaternion from MuJoCo's w, x, y, z to ROS's x, y, z, w."""
    w, x, y, z = rotation
    return x, y, z, w


class Cdr:
    """Builds one message. Append the fields in the order of its definition, then call `done()`."""

    def __init__(self) -> None:
        self._data = bytearray(_ENCAPSULATION)

    def done(self) -> bytes:
        return bytes(self._data)

    def octet(self, value: int) -> Self:
        self._data.append(value)
        return self

    def short(self, value: int) -> Self:
        """Append an unsigned 16-bit integer."""
        self._data += bytes(len(self._data) % 2) + value.to_bytes(2, "little")
        return self

    def octets(self, data: bytes) -> Self:
        """Append a sequence of bytes, with its length before it."""
        self.count(len(data))
        self._data += data
        return self

    def words(self, data: bytes) -> Self:
        """Append packed fields that are aligned to four bytes."""
        self._data += bytes(-len(self._data) % 4) + data
        return self

    def doubles(self, data: bytes) -> Self:
        """Append packed doubles, aligned to eight bytes. An empty sequence gets no padding."""
        if data:
            self._data += bytes((4 - len(self._data)) % 8) + data
        return self

    def count(self, length: int) -> Self:
        """Append an unsigned 32-bit integer, such as the length of a sequence."""
        return self.words(length.to_bytes(4, "little"))

    def string(self, text: str) -> Self:
        return self.words(_string(text))

    def header(self, time_ns: int, frame_id: str) -> Self:
        return self.words(_TIME.pack(*divmod(time_ns, NS_PER_S)) + _string(frame_id))


@functools.lru_cache(maxsize=16_384)
def _names_before_doubles(offset: int, *names: str) -> bytes:
    """Encode the names that follow a stamp at `offset`, with the padding up to the doubles."""
    start = offset + 4
    cdr = Cdr().words(bytes(start))
    for name in names:
        cdr.string(name)
    # A dummy byte brings out the padding before the doubles. It and the filler are then cut off.
    return cdr.doubles(b"?").done()[4 + start : -1]


def stamped(time_ns: int, names: tuple[str, ...], doubles: bytes) -> bytes:
    """Encode a message that consists of a stamp, one or more frame names, and packed doubles."""
    return clock_message(time_ns) + _names_before_doubles(4, *names) + doubles


def clock_message(time_ns: int) -> bytes:
    return _ENCAPSULATION + _TIME.pack(*divmod(time_ns, NS_PER_S))


def status_message(
    time_ns: int, level: int, words: tuple[str, str, str], values: Mapping[str, str]
) -> bytes:
    """Encode a DiagnosticArray of one status. `words` are its name, message and hardware id."""
    cdr = Cdr().header(time_ns, "").count(1).octet(level)
    cdr.string(words[0]).string(words[1]).string(words[2]).count(len(values))
    for key, value in values.items():
        cdr.string(key).string(value)
    return cdr.done()


# This is a stamp with its transforms: each a parent, a child, and the child's pose in the parent.
StampedTransforms = tuple[int, Sequence[tuple[str, str, Transform]]]


def tf_message(*groups: StampedTransforms) -> bytes:
    """Encode a TFMessage."""
    data = _ENCAPSULATION + sum(len(transforms) for _, transforms in groups).to_bytes(4, "little")
    for time_ns, transforms in groups:
        stamp = _TIME.pack(*divmod(time_ns, NS_PER_S))
        for parent, child, (position, (w, x, y, z)) in transforms:
            data += stamp + _names_before_doubles(len(data) % 8, parent, child)
            data += _POSE.pack(*position, x, y, z, w)
    return data
