"""Reads a manifest's objects, with one entry for each."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from ...files.yaml_document import Document, KeyPath
from .randomization import Randomizer
from .scenario_schema import MAX_OBJECTS, Count, ObjectEntry, ShapeKeys
from .schema import Manifest
from .validate import convert


def read_objects(document: Document, randomizer: Randomizer) -> tuple[ObjectEntry, ...]:
    """Give an entry for each object. One with a `count` gives that many, each drawn anew."""
    entries = convert(document, ("objects",), document.data.get("objects"), tuple[Any, ...])
    named = _texts_in(document)
    objects: list[ObjectEntry] = []
    for index, data in enumerate(entries):
        path: KeyPath = ("objects", index)
        if not isinstance(data, dict) or data.get("count") is None:
            objects.append(convert(document, path, data, ObjectEntry, randomizer))
            continue
        count: int = convert(document, (*path, "count"), data["count"], Count, randomizer)
        for number in range(count):
            name = f"{data.get('id')}_{number}"
            entry = convert(
                document, path, data | {"count": None}, ObjectEntry, randomizer.calling(path, name)
            )
            if not (entry.region or entry.pose):
                raise document.error(path, "several objects need a region to be scattered over")
            can_be_grouped = not (entry.path or entry.mass_kg or name in named)
            group = entry.group or (entry.id if can_be_grouped else None)
            objects.append(structs.replace(entry, id=name, group=group))
        if len(objects) > MAX_OBJECTS:
            break
    if len(objects) > MAX_OBJECTS:
        raise document.error(("objects",), f"there are more than the limit of {MAX_OBJECTS}")
    return tuple(objects)


def with_named_spawns(document: Document, manifest: Manifest) -> Manifest:
    """Add an absent object for each spawn that a device or an expectation names.

    The model then has that name from the start, and the spawn only brings the object back.
    """
    named = _texts_in(document)
    objects = list(manifest.objects)
    events = list(manifest.events)
    taken = {e.id for e in manifest.objects} | {robot.id for robot in manifest.robots}
    shapes: dict[str, dict[str, Any]] = {}
    for index, event in enumerate(events):
        spawn = event.spawn
        if spawn and spawn.has_shape and spawn.id in named - taken:
            keys = {
                key: getattr(spawn, key) for key in ShapeKeys.__struct_fields__ if key != "pose"
            }
            if spawn.id not in shapes:
                objects.append(ObjectEntry(**keys, pose=spawn.pose, absent=True))
            if shapes.setdefault(spawn.id, keys) == keys:
                no_shape = dict.fromkeys(keys.keys() - {"id"}) | {"fixed": False}
                events[index] = structs.replace(event, spawn=structs.replace(spawn, **no_shape))
    return structs.replace(manifest, objects=tuple(objects), events=tuple(events))


def check_names(document: Document, manifest: Manifest) -> None:
    """Refuse an object whose id is also that of a robot, a group or another object."""
    owners = {robot.id: "a robot" for robot in manifest.robots}
    owners |= {entry.group: "a group" for entry in manifest.objects if entry.group}
    for entry in manifest.objects:
        if entry.id in owners:
            raise document.error(
                place_of(document, entry), f'{owners[entry.id]} is called "{entry.id}" too'
            )
        owners[entry.id] = "another object"


def place_of(document: Document, entry: ShapeKeys) -> KeyPath:
    """Give the key path of the object or spawn in the document that an entry comes from."""
    for name in (entry.id, re.sub(r"_\d+$", "", entry.id)):
        for index, data in reversed(list(enumerate(document.data.get("objects") or ()))):
            if data["id"] == name:
                return "objects", index
    for index, data in enumerate(document.data.get("events") or ()):
        if (data.get("spawn") or {}).get("id") == entry.id:
            return "events", index, "spawn"
    return ()


def _texts_in(document: Document) -> set[str]:
    """Collect the strings in the configs of devices and expectations, each up to its first slash.

    Some of them are the names of entities.
    """

    def texts(data: Any) -> Iterator[str]:
        if isinstance(data, str):
            yield data.partition("/")[0]
        elif isinstance(data, dict):
            for item in data.values():
                yield from texts(item)
        elif isinstance(data, list | tuple):
            for item in data:
                yield from texts(item)

    configs = []
    for key in ("devices", "expect"):
        entries = document.data.get(key)
        if isinstance(entries, list):
            configs += [entry.get("config") for entry in entries if isinstance(entry, dict)]
    return set(texts(configs))
