"""Looks up message definitions and type hashes for bags, and decodes messages from bytes."""

import functools
import importlib
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..errors import BadInputError

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

_PRIMITIVES = {"double": "float64", "float": "float32", "boolean": "bool", "octet": "byte"}


def type_name(message_type: str | type) -> str:
    """Give the ROS name of a message type, such as `sensor_msgs/msg/Imu`."""
    if isinstance(message_type, str):
        return message_type
    package, kind = message_type.__module__.split(".")[:2]
    return f"{package}/{kind}/{message_type.__name__}"


def message_class(name: str) -> Any:
    """Import the class of a ROS type. Raises `ModuleNotFoundError` if ROS does not provide it."""
    package, kind, message = name.split("/")
    return getattr(importlib.import_module(f"{package}.{kind}"), message)


def serialize(message: Any) -> bytes:
    """Give the CDR bytes of a message. Bytes are passed through, and need no ROS."""
    if isinstance(message, bytes):
        return message
    from rclpy.serialization import serialize_message

    return bytes(serialize_message(message))


@functools.cache
def _store() -> "Typestore":
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS2_JAZZY)


def _register(name: str) -> None:
    """Add a type that the type store does not know, from the fields of its ROS class."""
    from rosbags.typesys import get_types_from_msg

    if name in _store().types:
        return
    try:
        fields = message_class(name).get_fields_and_field_types()
    except (ModuleNotFoundError, AttributeError, ValueError):
        raise BadInputError(f'unknown message type "{name}"; source its workspace') from None
    lines = []
    for field, kind in fields.items():
        # ROS classes give their types in IDL's notation, and the store reads that of .msg files.
        kind = re.sub(r"string<(\d+)>", r"string<=\1", kind)
        kind = re.sub(r"sequence<(.*), (\d+)>", r"\1[<=\2]", kind)
        kind = re.sub(r"sequence<(.*)>", r"\1[]", kind)
        base = re.split(r"[\[<]", kind)[0]
        if "/" in base:
            _register(base.replace("/", "/msg/"))
        lines.append(f"{_PRIMITIVES.get(base, base)}{kind.removeprefix(base)} {field}")
    _store().register(get_types_from_msg("\n".join(lines), name))


def definition(name: str) -> tuple[str, str]:
    """Give the `ros2msg` text of a type and of all types that it uses, and its RIHS01 hash."""
    _register(name)
    return _store().generate_msgdef(name, ros_version=2)[0], _store().hash_rihs01(name)


def decoder(name: str) -> Callable[[bytes], Any]:
    """Make a function that decodes CDR bytes of this type.

    It gives ROS's own class where that is installed, and otherwise an object with the same fields.
    """
    try:
        from rclpy.serialization import deserialize_message

        kind = message_class(name)
    except ModuleNotFoundError:
        _register(name)
        return lambda data: _store().deserialize_cdr(data, name)
    return lambda data: deserialize_message(data, kind)
