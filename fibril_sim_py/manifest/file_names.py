"""Finds the names of files in a manifest's data, and makes them relative to another folder."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .plugins import DEVICES


def moved(data: dict[str, Any], old_folder: Path, new_folder: Path) -> dict[str, Any]:
    """Give a copy of a manifest whose relative paths start from `new_folder`.

    The manifest need not have been checked: what is malformed stays as it is.
    """

    def path_of(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(path_of, value))
        if isinstance(value, dict) and value.keys() == {"choice"}:
            return {"choice": path_of(value["choice"])}
        if not isinstance(value, str) or "://" in value or value[:1] in ("", "/", "~", "$"):
            return value
        return os.path.relpath(old_folder.resolve() / value, new_folder.resolve())

    copy: dict[str, Any] = _unshared(data)
    for keys, key in _places(copy):
        if isinstance(keys, dict) and key in keys:
            keys[key] = path_of(keys[key])
    return copy


def _unshared(value: Any) -> Any:
    """Make a deep copy in which no part is an alias of another."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return list(map(_unshared, value)) if isinstance(value, list | tuple) else value


def _entries(data: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = data.get(key)
    return [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []


def _places(data: dict[str, Any]) -> Iterator[tuple[Any, str]]:
    """Yield each mapping that may name a file, with the key for that."""
    yield data, "package_paths"
    yield data.get("model"), "path"
    yield data.get("model"), "map"
    if isinstance(imported := data.get("imported"), dict):
        yield imported, "folder"
        yield from ((entry, "path") for entry in _entries(imported, "files"))
    for entry in (*_entries(data, "robots"), *_entries(data, "objects")):
        yield entry, "path"
    for event in _entries(data, "events"):
        yield event.get("spawn"), "path"
    known = DEVICES.names()
    for device in _entries(data, "devices"):
        if isinstance(kind := device.get("type"), str) and kind in known:
            for key in DEVICES.load(kind).file_keys:
                yield device.get("config"), key
