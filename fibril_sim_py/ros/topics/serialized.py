"""Publishes serialized messages through rcl, without the GIL.

rclpy keeps the GIL while DDS sends a message and wakes its readers, so the host could not step.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rclpy.publisher import Publisher


class _SerializedMessage(ctypes.Structure):
    """Mirrors `rcl_serialized_message_t`. Publishing does not use its allocator."""

    _fields_ = (
        ("buffer", ctypes.c_char_p),
        ("length", ctypes.c_size_t),
        ("capacity", ctypes.c_size_t),
        ("allocator", ctypes.c_void_p * 5),
    )


@functools.cache
def _rcl() -> ctypes.CDLL:
    from rclpy.impl.implementation_singleton import rclpy_implementation

    rcl = ctypes.CDLL(rclpy_implementation.__file__)
    message = ctypes.POINTER(_SerializedMessage)
    rcl.rcl_publish_serialized_message.argtypes = (ctypes.c_void_p, message, ctypes.c_void_p)
    return rcl


def sender(publisher: "Publisher") -> Callable[[bytes], None]:
    """Give a function that publishes a message's bytes."""
    publish = _rcl().rcl_publish_serialized_message
    handle = publisher.handle
    address = handle.pointer

    def send(data: bytes) -> None:
        with handle:
            status = publish(address, _SerializedMessage(data, len(data), len(data)), None)
        if status:
            _rcl().rcutils_reset_error()
            publisher.publish(data)  # It fails alike, with the error that rclpy's users expect.

    return send
