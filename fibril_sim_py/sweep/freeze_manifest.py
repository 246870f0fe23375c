"""Rewrites a manifest as one of its runs had it, with every random draw replaced by its value."""

import os
from pathlib import Path
from typing import Any

import msgspec

from ..core.plan import SimulationPlan
from ..files.yaml_document import Document
from ..manifest.build.plan_builder import start_pose
from ..manifest.build.read_files import device_files
from ..manifest.parse.manifest import parse_manifest, randomizer_of
from ..manifest.parse.objects import read_objects


def pinned(document: Document, plan: SimulationPlan) -> dict[str, Any]:
    """Give the data of `document` with the values that were drawn for `plan`.

    `plan` must have been built from `document`. Each object gets an entry, and each robot its own
    pose.
    """
    data: dict[str, Any] = randomizer_of(document).recalled(
        (), document.data | {"objects": []}, plan.drawn
    )
    # The plan has further objects after these, which are made for spawn events.
    count = len(read_objects(document, randomizer_of(document)))
    data["objects"] = [
        _without_defaults(entry)
        for entry in msgspec.msgpack.decode(plan.manifest)["objects"][:count]
    ]
    for keys, robot in zip(data.get("robots") or (), parse_manifest(document).robots, strict=True):
        if keys.pop("pose_spread", None):
            xyz_m, quat_wxyz = start_pose(robot, plan.seed)
            keys["pose"] = {"xyz_m": list(xyz_m), "quat_wxyz": list(quat_wxyz)}
    return data


def _without_defaults(keys: dict[str, Any]) -> dict[str, Any]:
    """Drop the keys whose values are empty or zero, and so are the defaults."""
    kept = {
        key: value
        for key, value in keys.items()
        if value or (value is not None and key in ("friction", "angle_rad"))
    }
    return {
        key: _without_defaults(value) if isinstance(value, dict) else value
        for key, value in kept.items()
    }


def moved(data: dict[str, Any], old_folder: Path, new_folder: Path) -> dict[str, Any]:
    """Give a copy of a manifest whose relative paths start from `new_folder`."""

    def path_of(reference: Any) -> Any:
        if (
            not isinstance(reference, str)
            or "://" in reference
            or reference.startswith(("/", "~", "$"))
        ):
            return reference
        return os.path.relpath(old_folder.resolve() / reference, new_folder.resolve())

    # The round trip makes a copy in which no entry is an alias of another.
    data = msgspec.msgpack.decode(msgspec.msgpack.encode(data), type=dict[str, Any])
    files = device_files(parse_manifest(Document("it", data)))
    places = [(data["devices"][index]["config"], key) for index, key in files]
    places += [(data.get("model") or {}, key) for key in ("path", "map")]
    spawns = [event.get("spawn") or {} for event in data.get("events") or ()]
    for entries in (data.get("robots") or (), data.get("objects") or (), spawns):
        places += [(keys, "path") for keys in entries]
    for keys, key in places:
        if key in keys:
            keys[key] = path_of(keys[key])
    if folders := data.get("package_paths"):
        data["package_paths"] = list(map(path_of, folders))
    return data
