"""Turns the keys of an event into the event, with the files that it needs."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ...core.data.contracts import encode
from ...core.data.events import Event, Spawn
from ...core.data.model_source import FinalModel, ModelSource
from ...core.math.rotations import Transform
from ...errors import BadInputError
from ...files.yaml_document import Document
from ...model.compose.objects import load_object
from ...model.compose.recompile import SpecRecompiler
from ...model.resources.assets import Assets
from ...model.resources.resolver import ConfinedResolver, Resolver
from ..parse.randomization import Randomizer
from ..parse.scenario_schema import EventKeys, SpawnEntry
from ..parse.schema import Manifest
from ..parse.validate import convert
from .object_factory import LoadedModel, ObjectFactory
from .read_files import with_concave_collisions

if TYPE_CHECKING:
    import mujoco

MAX_SPAWN_BYTES = 128 << 20
# Under this key of a spawn, our own front ends pass the text of the model that `path` names.
MODEL_TEXT = "\0text"


class EventFactory:
    """Makes a plan's events, and the recompiler that applies them to its model.

    `folder` is the manifest's folder. It is None for a plan that comes from a trace.
    """

    def __init__(
        self,
        manifest: Manifest,
        source: ModelSource,
        folder: Path | None,
        object_factory: ObjectFactory,
        model: "mujoco.MjModel",
        final: FinalModel | None,
    ) -> None:
        self._manifest = manifest
        self._source = source
        self._folder = folder and folder.absolute()
        self._object_factory = object_factory
        self._model = model
        self._final = final

    def recompiler(self) -> SpecRecompiler:
        return SpecRecompiler(self._final, self._model, self._source.assets)

    def scripted(self, happening: EventKeys) -> Event:
        """Make an event of the manifest. The plan has its files already."""
        keys: Event | SpawnEntry = happening.keys
        return self._spawn(keys, None, {}) if isinstance(keys, SpawnEntry) else keys

    def event(
        self, verb: str, keys: Any, salt: str, known: Callable[[str], bool], is_trusted: bool
    ) -> Event:
        """Check the keys of an event that arrives during a run, and read the files that it needs.

        `salt` tells its draws from those of other events. The event leaves out the files that are
        `known`.
        """
        document = Document("an event", {verb: _as_plain_data(keys)})
        text = document.data[verb].pop(MODEL_TEXT, None) if isinstance(keys, Mapping) else None
        randomizer = Randomizer(document, self._manifest.seed, f"/{salt}")
        found: Event | SpawnEntry = convert(document, (), document.data, EventKeys, randomizer).keys
        if not isinstance(found, SpawnEntry):
            return found
        if not found.path:
            return self._spawn(found, None, {})
        resolver = self._resolver(is_trusted)
        assets = Assets()
        try:
            path = resolver.path(found.path, self._folder or Path.cwd())
            part = load_object(path, resolver, assets, text, is_trusted)
            loaded = LoadedModel(
                with_concave_collisions(part, self._manifest, assets), assets.files
            )
        except OSError as error:
            raise BadInputError(f"cannot read {error.filename}: {error.strerror}") from None
        files = {name: data for name, data in assets.files.items() if not known(name)}
        if sum(map(len, files.values())) > MAX_SPAWN_BYTES:
            raise BadInputError(f"a spawn brings at most {MAX_SPAWN_BYTES >> 20} MiB of files")
        return self._spawn(found, loaded, files)

    def _resolver(self, is_trusted: bool) -> Resolver:
        """Give a resolver that confines an untrusted caller to the manifest's folders."""
        folder = self._folder
        paths = [Resolver().path(p, folder) for p in self._manifest.package_paths] if folder else []
        if is_trusted:
            return Resolver(paths)
        return ConfinedResolver([folder, *paths] if folder else [])

    def _spawn(
        self, entry: SpawnEntry, loaded: LoadedModel | None, files: dict[str, bytes]
    ) -> Spawn:
        return Spawn(
            id=entry.id,
            pose=entry.pose,
            velocity_mps=entry.velocity_mps,
            angular_velocity_radps=entry.angular_velocity_radps,
            thing=self._object_factory.spec_of(entry, loaded) if entry.has_shape else None,
            files=files,
        )


def _as_plain_data(value: Any) -> Any:
    """Convert what a program may pass, such as paths, arrays and our poses, to plain data."""
    if isinstance(value, Transform):
        value = value._asdict()
    if isinstance(value, Mapping):
        return {key: _as_plain_data(item) for key, item in value.items() if item is not None}
    try:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return msgspec.msgpack.decode(encode(value))
    except (TypeError, OverflowError) as error:
        raise BadInputError(f"an event: {error}") from None
