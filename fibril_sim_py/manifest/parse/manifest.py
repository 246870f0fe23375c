"""A manifest's document as its typed keys, with all that is left to chance drawn."""

from typing import Any

from msgspec import structs

from ...files.yaml_document import Document
from .objects import check_names, read_objects, with_awaited
from .randomization import Randomizer
from .schema import Manifest, Seed, check_unique_ids
from .validate import convert


def randomizer_of(document: Document) -> Randomizer:
    kind: Any = Seed
    return Randomizer(document, convert(document, ("seed",), document.data.get("seed", 0), kind))


def parse_manifest(document: Document, randomizer: Randomizer | None = None) -> Manifest:
    if not isinstance(document.data, dict):
        return convert(document, (), document.data, Manifest)  # It says what is wrong.
    randomizer = randomizer or randomizer_of(document)
    manifest = convert(document, (), document.data | {"objects": []}, Manifest, randomizer)
    check_unique_ids(document, "robots", manifest.robots)
    check_unique_ids(document, "devices", manifest.devices)
    manifest = with_awaited(
        document, structs.replace(manifest, objects=read_objects(document, randomizer))
    )
    check_names(document, manifest)
    return manifest
