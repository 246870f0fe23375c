"""Chooses what a digest covers of an output: its three times, and the numbers of its sample.

A trace names the fields that it covered, so a later release may reword a text or add a field.
"""

import operator
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import inspect

from ..core.data.introspection import field_names, field_types
from ..core.plan import SimulationPlan
from ..core.trace_records import Picker

# Maps each covered field to the `Fields` of the records within it, which are empty if it has none.
Fields = dict[str, dict[str, Any]]

_TIMES = ("nominal_time_ns", "acquisition_time_ns", "delivery_time_ns")
_NUMBERS = (inspect.FloatType, inspect.IntType, inspect.BoolType, inspect.BytesType)
_RECORDS = (inspect.StructType, inspect.DataclassType)


def digested_fields(plan: SimulationPlan) -> dict[str, Fields]:
    """Give the fields that a new trace's digests cover, by output schema."""
    return {
        schema: _fields(field_types(payload_type), ())
        for schema, payload_type in _payload_types(plan).items()
    }


def pickers(plan: SimulationPlan, digested: Mapping[str, Fields]) -> dict[str, Picker]:
    """Give, by schema, a function that extracts the digested values from an output."""
    return {
        schema: _picker(payload_type, digested[schema])
        for schema, payload_type in _payload_types(plan).items()
        if schema in digested
    }


def _payload_types(plan: SimulationPlan) -> dict[str, type]:
    return {c.schema: c.payload_type for device in plan.devices for c in device.kind.outputs}


def _leaf_types(kind: Any) -> Iterable[Any]:
    """Yield the types that a union or a container is made of. Any other type yields itself."""
    inner = [*getattr(kind, "types", ()), *getattr(kind, "item_types", ())]
    inner += [
        getattr(kind, key) for key in ("type", "item_type", "value_type") if hasattr(kind, key)
    ]
    if not inner:
        yield kind
    for part in inner:
        yield from _leaf_types(part)


def _is_text(kind: Any) -> bool:
    if isinstance(kind, inspect.LiteralType):
        return all(isinstance(value, str) for value in kind.values)
    return isinstance(kind, inspect.StrType | inspect.NoneType)


def _fields(types: Mapping[str, Any], enclosing: tuple[type, ...]) -> Fields:
    """Give the fields that are neither text nor rendered. `enclosing` stops a recursive type."""
    fields: Fields = {}
    for name, kind in types.items():
        if "rendered" in (getattr(kind, "extra", None) or {}):
            continue
        for part in _leaf_types(kind):
            if _is_text(part):
                continue
            nested = fields.setdefault(name, {})
            if isinstance(part, _RECORDS) and part.cls not in enclosing:
                nested |= _fields({f.name: f.type for f in part.fields}, (*enclosing, part.cls))
    return fields


def _is_numeric(kind: Any) -> bool:
    """Tell whether a value of this type holds only numbers, and so needs no conversion."""
    if isinstance(kind, inspect.TupleType):
        return all(map(_is_numeric, kind.item_types))
    if isinstance(kind, inspect.VarTupleType):
        return _is_numeric(kind.item_type)
    return isinstance(kind, _NUMBERS)


def _picker(payload_type: type, fields: Fields) -> Picker:
    types = field_types(payload_type)
    if all(name in types and _is_numeric(types[name]) for name in fields):
        return operator.attrgetter(*_TIMES, *(f"sample.{name}" for name in fields))
    times_of = operator.attrgetter(*_TIMES)
    return lambda output: (*times_of(output), *_record_numbers(output.sample, fields))


def _record_numbers(record: Any, fields: Mapping[str, Any]) -> list[Any]:
    own = field_names(record) or ()
    return [_numbers(getattr(record, name), fields[name]) for name in fields if name in own]


def _numbers(value: Any, fields: Mapping[str, Any]) -> Any:
    """Reduce a value to nested lists of its numbers, with None in place of each string."""
    if isinstance(value, str):
        return None
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [_numbers(item, fields) for item in value]
    if (names := field_names(value)) is not None:
        return _record_numbers(value, fields or {name: {} for name in names})
    return value
