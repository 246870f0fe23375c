"""Turns the keys of an object or a spawn into an `ObjectSpec`."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import structs

from ...core.data.events import ObjectSpec
from ...core.data.model_source import ModelSource, RobotSource
from ...model.compose.defaults import with_defaults
from ...model.compose.objects import as_part
from ...model.solver_options import PhysicsConfig
from ..parse.scenario_schema import ShapeKeys


class LoadedModel(NamedTuple):
    """Holds the model of a file that was read after the plan was built, and its assets."""

    part: RobotSource
    assets: Mapping[str, bytes]


class ObjectFactory:
    """Makes object specs, and converts each of the manifest's object files only once."""

    def __init__(self, source: ModelSource, physics: PhysicsConfig) -> None:
        self._source = source
        self._physics = physics
        self._parts: dict[str, tuple[str, bool]] = {}

    def spec_of(self, entry: ShapeKeys, loaded: LoadedModel | None = None) -> ObjectSpec:
        """Give the spec of an object or a spawn."""
        properties = {"mass_kg": entry.mass_kg, "friction": entry.friction, "rgba": entry.rgba}
        thing = ObjectSpec(floats=bool(entry.mass_kg) and not entry.fixed, **properties)  # type: ignore[arg-type]
        if entry.box_m:
            return structs.replace(thing, solid="box", size=tuple(side / 2 for side in entry.box_m))
        if entry.cylinder_m:
            radius_m, height_m = entry.cylinder_m
            return structs.replace(thing, solid="cylinder", size=(radius_m, height_m / 2))
        if entry.sphere_m:
            return structs.replace(thing, solid="sphere", size=(entry.sphere_m,))
        if loaded:
            mjcf, floats = self._as_part(*loaded)
        else:
            path = str(entry.path)
            if path not in self._parts:
                self._parts[path] = self._as_part(self._source.objects[path], self._source.assets)
            mjcf, floats = self._parts[path]
        floats = thing.floats or (floats and not entry.fixed)
        return structs.replace(thing, mjcf=mjcf, path=str(entry.path), floats=floats)

    def _as_part(self, part: RobotSource, assets: Mapping[str, bytes]) -> tuple[str, bool]:
        """Give a model's MJCF as a part of the world, and whether it floats."""
        mjcf, floats = as_part(part)
        source = structs.replace(self._source, assets=assets)
        return with_defaults(mjcf, source, self._physics, is_world=False), floats
