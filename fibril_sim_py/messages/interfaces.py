"""Finds the ROS types that are installed, and converts between their messages and plain data."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..errors import BadInputError, unknown

_TYPE_SUPPORT = "*_s__rosidl_typesupport_c*.so"  # Only a package of interfaces has such a file.
_KINDS = {"msg": "message", "srv": "service", "action": "action"}
_ACCEPTED: dict[str, tuple[type, ...]] = {
    "boolean": (bool,),
    "float": (int, float),
    "double": (int, float),
}


def interface_class(name: str, kind: str) -> Any:
    """Give the class of `PACKAGE/KIND/NAME` or `PACKAGE/NAME`, where `kind` is msg, srv or action.

    A name may come from a manifest, so nothing is imported but a package of interfaces.
    """
    package, *middle, last = name.split("/") if "/" in name else ("", name)
    if middle in ([], [kind]) and (found := _classes(package, kind).get(last)):
        return found
    if middle != [kind] and middle and last in _classes(package, middle[0]):
        verb = {"msg": "publish", "srv": "call", "action": "action"}[middle[0]]
        raise BadInputError(f"{name} is no {_KINDS[kind]}; it goes with {verb}", "type")
    packages = [package] if _classes(package, kind) else _packages()
    names = [f"{other}/{kind}/{each}" for other in packages for each in _classes(other, kind)]
    hint = "" if package in _packages() else " (is its workspace sourced?)"
    raise BadInputError(unknown(f"{_KINDS[kind]} type", name, names) + hint, "type")


def sibling_classes(interface: type) -> list[Any]:
    """Give the types of the same package and kind as this one."""
    package, kind = interface.__module__.split(".")[:2]
    return list(_classes(package, kind).values())


@functools.cache
def _packages() -> frozenset[str]:
    files = (file for folder in sys.path for file in Path(folder).glob(f"*/{_TYPE_SUPPORT}"))
    return frozenset(file.parent.name for file in files)


def _classes(package: str, kind: str) -> dict[str, Any]:
    spec = importlib.util.find_spec(package) if package.isidentifier() else None
    folder = Path(spec.origin).parent if spec and spec.origin else None
    if not (folder and (folder / kind).is_dir() and any(folder.glob(_TYPE_SUPPORT))):
        return {}
    module = importlib.import_module(f"{package}.{kind}")
    return {k: v for k, v in vars(module).items() if k[0].isupper() and "_" not in k}


def filled(kind: Any, fields: Any, path: str = "") -> Any:
    """Make a message from a mapping of its fields. Those that are left out have their defaults."""
    names = kind.get_fields_and_field_types()
    if not isinstance(fields, Mapping):
        raise BadInputError(f"{path} takes a mapping, of {', '.join(names)}")
    message = kind(check_fields=True)
    slots = dict(zip(names, kind.SLOT_TYPES, strict=True))
    for name, value in fields.items():
        place = f"{path}.{name}" if path else str(name)
        if name not in slots:
            raise BadInputError(": ".join(filter(None, (path, unknown("field", name, names)))))
        try:
            setattr(message, name, _converted(slots[name], value, place))
        except (AssertionError, OverflowError, TypeError):
            raise BadInputError(f"{place} is a {names[name]}, and cannot be {value!r}") from None
    return message


def _converted(slot: Any, value: Any, place: str) -> Any:
    """Convert a value for a field, whose type is one of `rosidl_parser.definition`."""
    if hasattr(slot, "value_type"):
        if not isinstance(value, list):
            raise TypeError
        return [_converted(slot.value_type, v, f"{place}[{i}]") for i, v in enumerate(value)]
    if hasattr(slot, "namespaces"):
        module = importlib.import_module(".".join(slot.namespaces))
        return filled(getattr(module, slot.name), value, place)
    if not hasattr(slot, "typename"):
        if not isinstance(value, str):
            raise BadInputError(f"{place} is a text; put {value!r} in quotes")
        return value
    if type(value) not in _ACCEPTED.get(slot.typename, (int,)):
        raise TypeError
    if slot.typename == "octet":
        return value.to_bytes()
    return float(value) if slot.typename in ("float", "double") else value


def as_plain_data(value: Any) -> Any:
    """Give a message as mappings, lists, numbers and texts."""
    if hasattr(value, "get_fields_and_field_types"):
        names = value.get_fields_and_field_types()
        return {name: as_plain_data(getattr(value, name)) for name in names}
    if isinstance(value, list):
        return list(map(as_plain_data, value))
    if isinstance(value, bytes):
        return value[0]
    return value.tolist() if hasattr(value, "tolist") else value


def leaves(data: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value in nested mappings that is itself no mapping, after its dotted path."""
    if isinstance(data, Mapping):
        for name, value in data.items():
            yield from leaves(value, f"{path}.{name}" if path else name)
    else:
        yield path, data
