"""Makes JSON Schemas of the two YAML files, for editors, from the types that load them."""

import json
import math
from typing import Any

import msgspec

from ..manifest.parse.schema import Manifest
from ..manifest.plugins import DEVICES, EXPECTATIONS, Registry
from ..messages.config import BRIDGES, RosConfig

_FILES: dict[str, tuple[type, dict[str, Registry[Any]]]] = {
    "manifest": (Manifest, {"DeviceEntry": DEVICES, "ExpectEntry": EXPECTATIONS}),
    "ros": (RosConfig, {"BridgeEntry": BRIDGES}),
}
_NEVER_DRAWN = {"Manifest", "ModelEntry", "Geodetic", "RuntimeSettings", "Lockstep"}
_BOUNDS = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}
_DRAW: dict[str, Any] = {
    "properties": {"uniform": _BOUNDS, "choice": {"type": "array", "minItems": 1}},
    "additionalProperties": False,
    "minProperties": 1,
    "maxProperties": 1,
}


def schema_text(kind: str) -> str:
    """Give the schema of "manifest" or "ros", with the config of every installed plugin."""
    root, registries = _FILES[kind]
    plugins = [
        (entry, name, registry.load(name))
        for entry, registry in registries.items()
        for name in registry.names()
    ]
    (top, *configs), definitions = msgspec.json.schema_components(
        [root, *(plugin.config_type for _, _, plugin in plugins)]
    )
    for (entry, name, _), config in zip(plugins, configs, strict=True):
        definitions[entry]["properties"]["type"].setdefault("examples", []).append(name)
        condition = {"properties": {"type": {"const": name}}, "required": ["type"]}
        rule = {"if": condition, "then": {"properties": {"config": config}}}
        definitions[entry].setdefault("allOf", []).append(rule)
    for definition in definitions.values():
        _allow_degrees(definition)
    if kind == "manifest":
        for name in definitions.keys() - _NEVER_DRAWN:
            definitions[name] = _allow_draws(definitions[name])
        definitions["Draw"] = _DRAW
        definitions["Pose"]["properties"]["choice"] = _DRAW["properties"]["choice"]
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return json.dumps({"$schema": dialect, **top, "$defs": definitions}, indent=1)


def _allow_draws(schema: Any) -> Any:
    """Give a copy of a schema in which a random draw may replace any number or array."""
    if isinstance(schema, list):
        return [_allow_draws(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {
        key: value if key == "default" else _allow_draws(value) for key, value in schema.items()
    }
    if schema.get("type") in ("number", "integer", "array"):
        return inner | {"type": [schema["type"], "object"], "$ref": "#/$defs/Draw"}
    return inner


def _allow_degrees(definition: dict[str, Any]) -> None:
    """Add a `_deg` alternative to each `_rad` property, and forbid giving both."""
    properties = definition.get("properties", {})
    required = definition.get("required", [])
    for radians in [name for name in properties if name.endswith("_rad")]:
        degrees = radians.removesuffix("_rad") + "_deg"
        properties[degrees] = _in_degrees(properties[radians])
        rule: dict[str, Any] = {"not": {"required": [radians, degrees]}}
        if radians in required:
            required.remove(radians)
            rule = {"oneOf": [{"required": [radians]}, {"required": [degrees]}]}
        definition.setdefault("allOf", []).append(rule)


def _in_degrees(schema: dict[str, Any]) -> dict[str, Any]:
    """Give the schema of an angle with its bounds in degrees, and with no default."""
    bounds = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
    converted = {key: value for key, value in schema.items() if key != "default"}
    converted |= {key: round(math.degrees(schema[key]), 6) for key in bounds if key in schema}
    if "anyOf" in schema:
        converted["anyOf"] = [_in_degrees(option) for option in schema["anyOf"]]
    return converted
