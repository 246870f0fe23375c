"""Parses a manifest's document into typed keys, with all of its random values drawn."""

from typing import Any

from msgspec import structs

from ...expectations.mission_schema import MissionEntry
from ...files.yaml_document import Document
from .objects import check_names, read_objects, with_named_spawns
from .order import check_order
from .randomization import Randomizer
from .schema import Manifest, Seed, check_unique_ids
from .validate import convert


def randomizer_of(document: Document) -> Randomizer:
    """Make the randomizer for a document, from its `seed`."""
    kind: Any = Seed
    return Randomizer(document, convert(document, ("seed",), document.data.get("seed", 0), kind))


def parse_manifest(document: Document, randomizer: Randomizer | None = None) -> Manifest:
    """Check a document's keys and names, draw its random values, and expand its objects."""
    if not isinstance(document.data, dict):
        return convert(document, (), document.data, Manifest)  # This raises the error.
    randomizer = randomizer or randomizer_of(document)
    manifest = convert(document, (), document.data | {"objects": []}, Manifest, randomizer)
    if manifest.include:
        raise document.error(("include",), "only the file itself can say what it includes")
    check_unique_ids(document, "robots", manifest.robots)
    check_unique_ids(document, "devices", manifest.devices)
    check_order(document, manifest)
    mission = tuple(_with_draws(*numbered, randomizer) for numbered in enumerate(manifest.mission))
    manifest = structs.replace(
        manifest, objects=read_objects(document, randomizer), mission=mission
    )
    manifest = with_named_spawns(document, manifest)
    check_names(document, manifest)
    return manifest


def _with_draws(index: int, step: MissionEntry, randomizer: Randomizer) -> MissionEntry:
    """Draw the values within the goal, request or message of a step."""
    if not step.type:
        return step
    key = step.fields_key
    fields = randomizer.drawn_in(("mission", index, key), getattr(step, key))
    return structs.replace(step, **{key: fields})
