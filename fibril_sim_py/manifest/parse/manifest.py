"""A manifest's document as its typed keys, with all that is left to chance drawn."""

from typing import Any

from msgspec import structs

from ...files.yaml_document import Document
from .objects import check_names, read_objects, with_awaited
from .randomization import Dice
from .schema import Manifest, Seed, check_unique_ids
from .validate import convert


def dice_of(document: Document) -> Dice:
    kind: Any = Seed
    return Dice(document, convert(document, ("seed",), document.data.get("seed", 0), kind))


def parse_manifest(document: Document, dice: Dice | None = None) -> Manifest:
    if not isinstance(document.data, dict):
        return convert(document, (), document.data, Manifest)  # It says what is wrong.
    dice = dice or dice_of(document)
    manifest = convert(document, (), document.data | {"objects": []}, Manifest, dice)
    check_unique_ids(document, "robots", manifest.robots)
    check_unique_ids(document, "devices", manifest.devices)
    manifest = with_awaited(
        document, structs.replace(manifest, objects=read_objects(document, dice))
    )
    check_names(document, manifest)
    return manifest
