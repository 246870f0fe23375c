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
    """An entry with a `count` gives so many, each with draws of its own."""
    entries = convert(document, ("objects",), document.data.get("objects"), tuple[Any, ...])
    named, objects = _texts_in(document), list[ObjectEntry]()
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
            is_plain = not (entry.path or entry.mass_kg or name in named)
            group = entry.group or (entry.id if is_plain else None)
            objects.append(structs.replace(entry, id=name, group=group))
        if len(objects) > MAX_OBJECTS:
            break
    if len(objects) > MAX_OBJECTS:
        raise document.error(("objects",), f"there are more than the limit of {MAX_OBJECTS}")
    return tuple(objects)


def with_awaited(document: Document, manifest: Manifest) -> Manifest:
    """What an event spawns starts out as absent, if a device or an expectation names it."""
    named, objects, events = _texts_in(document), list(manifest.objects), list(manifest.events)
    taken = {e.id for e in manifest.objects} | {robot.id for robot in manifest.robots}
    shapes: dict[str, dict[str, Any]] = {}
    for index, event in enumerate(events):
        if (spawn := event.spawn) and spawn.has_shape and spawn.id in named - taken:
            keys = {
                key: getattr(spawn, key) for key in ShapeKeys.__struct_fields__ if key != "pose"
            }
            if spawn.id not in shapes:
                objects.append(ObjectEntry(**keys, pose=spawn.pose, absent=True))
            if shapes.setdefault(spawn.id, keys) == keys:
                bare = dict.fromkeys(keys.keys() - {"id"}) | {"fixed": False}
                events[index] = structs.replace(event, spawn=structs.replace(spawn, **bare))
    return structs.replace(manifest, objects=tuple(objects), events=tuple(events))


def check_names(document: Document, manifest: Manifest) -> None:
    owners = {robot.id: "a robot" for robot in manifest.robots}
    owners |= {entry.group: "a group" for entry in manifest.objects if entry.group}
    for entry in manifest.objects:
        if entry.id in owners:
            raise document.error(
                place_of(document, entry), f'{owners[entry.id]} is called "{entry.id}" too'
            )
        owners[entry.id] = "another object"


def place_of(document: Document, entry: ShapeKeys) -> KeyPath:
    """Of the entry that an object comes from."""
    for name in (entry.id, re.sub(r"_\d+$", "", entry.id)):
        for index, data in reversed(list(enumerate(document.data.get("objects") or ()))):
            if data["id"] == name:
                return "objects", index
    for index, data in enumerate(document.data.get("events") or ()):
        if (data.get("spawn") or {}).get("id") == entry.id:
            return "events", index, "spawn"
    return ()


def _texts_in(document: Document) -> set[str]:
    """Each text in the configs of devices and expectations, of which some are names."""

    def texts(data: Any) -> Iterator[str]:
        if isinstance(data, str):
            yield data.partition("/")[0]
        for item in (
            data.values()
            if isinstance(data, dict)
            else data
            if isinstance(data, list | tuple)
            else ()
        ):
            yield from texts(item)

    entries = [document.data.get(key) for key in ("devices", "expect")]
    configs = [
        e.get("config")
        for one in entries
        if isinstance(one, list)
        for e in one
        if isinstance(e, dict)
    ]
    return set(texts(configs))
