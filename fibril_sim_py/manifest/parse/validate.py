"""Converts plain data to typed config, with errors that give the place, the cause and the fix."""

import itertools
import math
import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from ...core.data.config import PATTERN_NAMES, Pose
from ...errors import unknown
from ...files.yaml_document import Document, KeyPath
from .randomization import Randomizer, is_a_draw

T = TypeVar("T")

_MAY_BE_INFINITE = ("realtime_factor",)
_STRUCTS = (inspect.StructType, inspect.DataclassType)
_PLAIN_TYPE_NAMES = {
    "`float`": "a number",
    "`int`": "a whole number",
    "`str`": "text",
    "`bool`": "true or false",
    "`object`": "a mapping",
    "`array`": "a list",
    "`null`": "nothing",
}
_type_infos: dict[Any, inspect.Type] = {}


def convert(
    document: Document,
    path: KeyPath,
    data: Any,
    kind: type[T],
    randomizer: Randomizer | None = None,
) -> T:
    """Convert the data at `path` of a document to `kind`, or raise a `LocatedError`.

    With `randomizer`, a draw may stand wherever numbers are wanted.
    """
    if kind not in _type_infos:
        _type_infos[kind] = inspect.type_info(kind)
    prepared = _prepare(document, path, data, _type_infos[kind], randomizer)
    try:
        return msgspec.convert(prepared, kind)
    except msgspec.ValidationError as error:
        message, _, where = str(error).partition(" - at `$")
        # msgspec does not say which key of a mapping it means.
        steps = re.findall(r"\.(\w+)|\[(\d+)\]", where.partition("[...]")[0])
        keys: KeyPath = tuple(name or int(index) for name, index in steps)
        for key in keys:
            if type(prepared) in (dict, list):
                prepared = prepared[key]
        for key in keys[:-1]:
            if isinstance(data, dict):
                data = data.get(key)
            elif data:
                data = data[key]
        if keys and isinstance(data, dict) and keys[-1] not in data and type(prepared) is float:
            prepared = round(math.degrees(prepared), 9)  # It was given in degrees.
            message = re.sub(r"-?\d[\d.e-]*", lambda m: f"{math.degrees(float(m[0])):.4g}", message)
        raise document.error((*path, *keys), _explain(message, prepared)) from None


def _explain(message: str, value: Any) -> str:
    """Reword a message of msgspec for users, with a hint for the common mistakes."""
    message = re.sub(r" \| null`", "`", message)
    for word, plain in _PLAIN_TYPE_NAMES.items():
        message = message.replace(word, plain)
    message = message[:1].lower() + message[1:].replace("`", "")
    if not message.startswith("expected"):
        return message
    if isinstance(value, str) and re.fullmatch(r"[-+]?\d+,\d+(e[-+]?\d+)?", value, re.IGNORECASE):
        return f'"{value}" has a decimal comma; write {value.replace(",", ".")}'
    if isinstance(value, list) and "length" in message and re.search(r"length \d+", message):
        return f"{message} (a decimal comma would split a number in two)"
    if isinstance(value, dict | list) or value is None:
        return message
    for pattern, name in PATTERN_NAMES.items():
        if repr(pattern) in message:
            return f'"{value}" is not {name}'
    expected = message.partition(", got")[0]
    hints = {"expected text": "; put it in quotes"}
    if isinstance(value, str):  # A number alone is more likely one part of a vector.
        hints["expected a list"] = f"; write [{value}]"
    return f"{expected}, got {value!r}{hints.get(expected, '')}"


def _prepare(
    document: Document, path: KeyPath, data: Any, info: inspect.Type, randomizer: Randomizer | None
) -> Any:
    """Check the keys, draw what is to be drawn, and turn degrees into radians."""
    if isinstance(info, inspect.Metadata):
        return _prepare(document, path, data, info.type, randomizer)
    if isinstance(info, inspect.UnionType):
        options = [option for option in info.types if not isinstance(option, inspect.NoneType)]
        if len(options) > 1:
            wanted = inspect.VarTupleType if isinstance(data, list) else inspect.FloatType
            options = [o for o in options if isinstance(getattr(o, "type", o), wanted)]
        if data is None or not options:
            return data
        return _prepare(document, path, data, options[0], randomizer)
    if randomizer and is_a_draw(data) and _can_be_drawn(data, info):
        drawn = randomizer.draw(path, data, isinstance(info, inspect.IntType))
        return _prepare(document, path, drawn, info, None)
    if isinstance(data, float):
        if math.isnan(data) or (math.isinf(data) and path[-1] not in _MAY_BE_INFINITE):
            raise document.error(path, f"expected a finite number, got {data}")
        return int(data) if isinstance(info, inspect.IntType) and data.is_integer() else data
    if isinstance(info, inspect.LiteralType) and data not in info.values:
        if data is None:
            raise document.error(path, f"it is empty; write {' or '.join(map(str, info.values))}")
        if data in map(str, info.values):
            raise document.error(path, f'expected a number, got the text "{data}"; drop the quotes')
        raise document.error(path, unknown("value", data, map(str, info.values)))
    if isinstance(info, _STRUCTS) and (data is None or isinstance(data, dict)):
        return _prepare_struct(document, path, data or {}, info, randomizer)
    if isinstance(data, dict) and isinstance(info, inspect.DictType):
        if isinstance(info.value_type, inspect.AnyType):
            return data
        return {
            k: _prepare(document, (*path, k), v, info.value_type, randomizer)
            for k, v in data.items()
        }
    if isinstance(data, list | tuple):
        rest = itertools.repeat(getattr(info, "item_type", inspect.AnyType()))
        pairs = zip(data, itertools.chain(getattr(info, "item_types", ()), rest), strict=False)
        return [
            _prepare(document, (*path, index), item, item_info, randomizer)
            for index, (item, item_info) in enumerate(pairs)
        ]
    if data is None and isinstance(info, inspect.DictType | inspect.VarTupleType):
        return {} if isinstance(info, inspect.DictType) else []
    return data


def _can_be_drawn(data: dict[str, Any], info: inspect.Type) -> bool:
    """Tell whether a draw may stand for a value of this type.

    A plugin may have a key of its own that is called `uniform` or `choice`.
    """
    if isinstance(info, inspect.FloatType | inspect.IntType):
        return True
    is_whole_pose = isinstance(info, inspect.StructType) and info.cls is Pose
    lists = (inspect.TupleType, inspect.VarTupleType, inspect.BoolType)
    return "choice" in data and (is_whole_pose or isinstance(info, lists))


def _prepare_struct(
    document: Document,
    path: KeyPath,
    data: dict[str, Any],
    info: inspect.StructType | inspect.DataclassType,
    randomizer: Randomizer | None,
) -> Any:
    """Prepare each field of a struct, and refuse a key that is unknown or missing."""
    fields = {field.encode_name: field for field in info.fields}
    in_degrees = {name[:-4] + "_deg": name for name in fields if name.endswith("_rad")}
    prepared = {}
    for key, value in data.items():
        name = in_degrees.get(key, key)
        if name not in fields:
            if not getattr(info, "forbid_unknown_fields", True):
                continue
            message = unknown("key", key, [*fields, *in_degrees])
            if key == "timestep_s":
                message = f'unknown key "{key}"; it goes under runtime'
            if key == "within_s" and "navigate_to" in path:
                message = f'unknown key "{key}"; it goes beside navigate_to'
            if key[:1].isdigit() and value is None:
                message = f'a decimal comma makes "{key}" a key of its own; write a decimal point'
            raise document.error(path, message, key)
        if name in prepared:
            raise document.error(path, f"give {name} or {name[:-4]}_deg, not both", key)
        value = _prepare(document, (*path, key), value, fields[name].type, randomizer)
        prepared[name] = value if name == key else _radians(value)
    for name, field in fields.items():
        if field.required and name not in prepared:
            other = f' or "{name[:-4]}_deg"' if name.endswith("_rad") else ""
            raise document.error(path, f'missing key "{name}"{other}')
    return prepared


def _radians(value: Any) -> Any:
    if isinstance(value, list):
        return [_radians(item) for item in value]
    return math.radians(value) if type(value) in (int, float) else value
