"""Turns the keys of an event into the event, with the files that it needs."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from ...core.data.contracts import encode
from ...core.data.events import Event, ObjectSpec, Spawn
from ...core.data.model_source import FinalModel, ModelSource, RobotSource
from ...core.math.rotations import Transform
from ...errors import BadInputError
from ...files.yaml_document import Document
from ...model.compose.composition import with_defaults
from ...model.compose.objects import as_part, load_object
from ...model.compose.recompile import SpecRecompiler
from ...model.resources.assets import Assets
from ...model.resources.resolver import ConfinedResolver, Resolver
from ..parse.randomization import Randomizer
from ..parse.scenario_schema import EventKeys, ShapeKeys, SpawnEntry
from ..parse.schema import Manifest
from ..parse.validate import convert
from .read_files import hollowed

MAX_SPAWN_BYTES = 128 << 20
MODEL_TEXT = "\0text"  # A key of a spawn, for our own front ends: the model itself, for its path.


class EventFactory:
    """`folder` is the manifest's. A trace has none."""

    def __init__(self, manifest: Manifest, source: ModelSource, folder: Path | None) -> None:
        self.final: FinalModel | None = None
        self.model: Any = None
        self._manifest, self._source = manifest, source
        self._folder = folder and folder.absolute()
        self._parts: dict[str, tuple[str, bool]] = {}

    def recompiler(self) -> SpecRecompiler:
        return SpecRecompiler(self.final, self.model, self._source.assets)

    def thing_of(self, entry: ShapeKeys, loaded: RobotSource | None = None) -> ObjectSpec:
        looks = {"mass_kg": entry.mass_kg, "friction": entry.friction, "rgba": entry.rgba}
        thing = ObjectSpec(floats=bool(entry.mass_kg) and not entry.fixed, **looks)  # type: ignore[arg-type]
        if entry.box_m:
            return structs.replace(thing, solid="box", size=tuple(side / 2 for side in entry.box_m))
        if entry.cylinder_m:
            radius_m, height_m = entry.cylinder_m
            return structs.replace(thing, solid="cylinder", size=(radius_m, height_m / 2))
        if entry.sphere_m:
            return structs.replace(thing, solid="sphere", size=(entry.sphere_m,))
        if loaded:
            mjcf, floats = self._as_part(loaded)
        else:
            if (path := str(entry.path)) not in self._parts:
                self._parts[path] = self._as_part(self._source.objects[path])
            mjcf, floats = self._parts[path]
        floats = thing.floats or (floats and not entry.fixed)
        return structs.replace(thing, mjcf=mjcf, path=str(entry.path), floats=floats)

    def scripted(self, happening: EventKeys) -> Event:
        """Its files are the plan's."""
        keys: Event | SpawnEntry = happening.keys
        return self._spawn(keys, None, {}) if isinstance(keys, SpawnEntry) else keys

    def event(
        self, verb: str, keys: Any, salt: str, known: Callable[[str], bool], is_trusted: bool
    ) -> Event:
        document = Document("an event", {verb: _plain(keys)})
        text = document.data[verb].pop(MODEL_TEXT, None) if isinstance(keys, Mapping) else None
        randomizer = Randomizer(document, self._manifest.seed, f"/{salt}")
        found: Event | SpawnEntry = convert(document, (), document.data, EventKeys, randomizer).keys
        if not isinstance(found, SpawnEntry):
            return found
        if not found.path:
            return self._spawn(found, None, {})
        resolver, assets = self._resolver(is_trusted), Assets()
        try:
            path = resolver.path(found.path, self._folder or Path.cwd())
            part = load_object(path, resolver, assets, text, is_trusted)
            loaded = hollowed(part, self._manifest, assets)
        except OSError as error:
            raise BadInputError(f"cannot read {error.filename}: {error.strerror}") from None
        files = {name: data for name, data in assets.files.items() if not known(name)}
        if sum(map(len, files.values())) > MAX_SPAWN_BYTES:
            raise BadInputError(f"a spawn brings at most {MAX_SPAWN_BYTES >> 20} MiB of files")
        return self._spawn(found, loaded, files)

    def _resolver(self, is_trusted: bool) -> Resolver:
        folder = self._folder
        paths = [Resolver().path(p, folder) for p in self._manifest.package_paths] if folder else []
        return (
            Resolver(paths) if is_trusted else ConfinedResolver([*filter(None, [folder]), *paths])
        )

    def _as_part(self, source: RobotSource) -> tuple[str, bool]:
        mjcf, floats = as_part(source)
        return with_defaults(mjcf, self._source, self._manifest.physics, is_world=False), floats

    def _spawn(
        self, entry: SpawnEntry, loaded: RobotSource | None, files: dict[str, bytes]
    ) -> Spawn:
        return Spawn(
            id=entry.id,
            pose=entry.pose,
            velocity_mps=entry.velocity_mps,
            angular_velocity_radps=entry.angular_velocity_radps,
            thing=self.thing_of(entry, loaded) if entry.has_shape else None,
            files=files,
        )


def _plain(value: Any) -> Any:
    """A program may give paths, arrays and the poses that it got from us."""
    if isinstance(value, Transform):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    try:
        return (
            os.fspath(value)
            if isinstance(value, os.PathLike)
            else msgspec.msgpack.decode(encode(value))
        )
    except (TypeError, OverflowError) as error:
        raise BadInputError(f"an event: {error}") from None
