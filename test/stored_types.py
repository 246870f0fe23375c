"""Describes every type that a trace or a sweep folder stores, by the names that are in the file.

msgspec takes a field's default where the stored name is missing. So a renamed field is no error:
the replay only comes out differently. Rename such a field with `msgspec.field(name=...)`.
"""

import re

from msgspec import NODEFAULT, inspect

from fibril_sim_py import RunProvenance
from fibril_sim_py.core.data.events import VERBS
from fibril_sim_py.core.data.model_source import ModelSource
from fibril_sim_py.manifest.parse.schema import Manifest
from fibril_sim_py.manifest.plugins import DEVICES, EXPECTATIONS
from fibril_sim_py.messages.config import BRIDGES, RosConfig
from fibril_sim_py.sweep.job import RunResult
from fibril_sim_py.trace.format import STACK_TOPICS, TOPICS, Decisions

REQUIRED = "required"


def _roots():
    roots = {
        "provenance": RunProvenance,
        "manifest.yaml": Manifest,
        "ros.yaml": RosConfig,
        "model.json": ModelSource,
        "decisions.json": Decisions,
        "progress.jsonl": RunResult,
    }
    roots |= {topic: kind for kind, topic in (TOPICS | STACK_TOPICS).items()}
    roots |= {f"event {verb}": kind for kind, verb in VERBS.items()}
    for label, registry in (("device", DEVICES), ("bridge", BRIDGES), ("expect", EXPECTATIONS)):
        for name in (name for name in registry.names() if name.startswith("fibril_sim/")):
            plugin = registry.load(name)
            roots[f"{label} {name}"] = plugin.config_type
            if registry is DEVICES:
                roots |= {c.schema: c.payload_type for c in (*plugin.inputs, *plugin.outputs)}
                roots[f"declared {name}"] = plugin.declared_type
    return roots


def facts_of(kind, path):
    """Yields a line for each thing that a stored value relies on. Class names are left out."""
    if isinstance(kind, inspect.Metadata):
        yield from facts_of(kind.type, path)
    elif isinstance(kind, inspect.UnionType):
        for member in kind.types:
            yield from facts_of(member, path)
    elif isinstance(kind, inspect.LiteralType):
        yield from (f"{path} = {value!r}" for value in kind.values)
    elif isinstance(kind, inspect.TupleType):
        for index, item in enumerate(kind.item_types):
            yield from facts_of(item, f"{path}[{index}]")
    elif isinstance(kind, inspect.CollectionType):
        yield from facts_of(kind.item_type, f"{path}[]")
    elif isinstance(kind, inspect.DictType):
        yield from facts_of(kind.value_type, f"{path}{{}}")
    elif hasattr(kind, "fields"):
        yield from _facts_of_fields(kind, path)
    else:
        yield f"{path}: {type(kind).__name__.removesuffix('Type').lower()}"


def _facts_of_fields(kind, path):
    is_struct = isinstance(kind, inspect.StructType)
    is_array = isinstance(kind, inspect.NamedTupleType) or (is_struct and kind.array_like)
    if is_struct and kind.tag is not None:
        yield f"{path}.{kind.tag_field} = {kind.tag!r}"
    for index, field in enumerate(kind.fields):
        # An array stores no names, but two fields of one type must not change places.
        own = f"{path}[{index}: {field.name}]" if is_array else f"{path}.{field.encode_name}"
        yield from facts_of(field.type, own)
        if field.required:
            yield f"{own} is {REQUIRED}"
        elif is_struct and kind.cls.__struct_config__.omit_defaults:
            default = field.default_factory() if field.default is NODEFAULT else field.default
            yield f"{own} is left out at {default!r}"


def describe():
    roots = _roots().items()
    return sorted(
        {fact for path, kind in roots for fact in facts_of(inspect.type_info(kind), path)}
    )


def breaks(released, now):
    """What would keep a file that was written with the `released` types from being read whole."""
    gone = [fact for fact in released if fact not in now and not fact.endswith(REQUIRED)]
    gone = [fact for fact in gone if re.sub(r"\[\d\]:", "[]:", fact) not in now]  # Any length does.

    def was_stored(fact):
        owner = fact[: max(fact.rfind("."), fact.rfind("["))]
        return any(old.startswith((f"{owner}.", f"{owner}[")) for old in released)

    added = [f for f in now if f.endswith(REQUIRED) and f not in released and was_stored(f)]
    return [f"gone: {fact}" for fact in gone] + [f"new: {fact}" for fact in added]
