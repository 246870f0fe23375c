"""A manifest as one of its runs had it, with nothing left to draw."""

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
    """`plan` was made of `document`. Each object gets an entry, and each robot its own pose."""
    data: dict[str, Any] = randomizer_of(document).recalled(
        (), document.data | {"objects": []}, plan.drawn
    )
    count = len(
        read_objects(document, randomizer_of(document))
    )  # Those after it are made for spawns.
    data["objects"] = [
        _brief(entry) for entry in msgspec.msgpack.decode(plan.manifest)["objects"][:count]
    ]
    for keys, robot in zip(data.get("robots") or (), parse_manifest(document).robots, strict=True):
        if keys.pop("pose_spread", None):
            xyz_m, quat_wxyz = start_pose(robot, plan.seed)
            keys["pose"] = {"xyz_m": list(xyz_m), "quat_wxyz": list(quat_wxyz)}
    return data


def _brief(keys: dict[str, Any]) -> dict[str, Any]:
    """Without what is there by default."""
    kept = {
        k: v for k, v in keys.items() if v or (v is not None and k in ("friction", "angle_rad"))
    }
    return {key: _brief(value) if isinstance(value, dict) else value for key, value in kept.items()}


def moved(data: dict[str, Any], old_folder: Path, new_folder: Path) -> dict[str, Any]:
    """With its paths as they are from another folder."""

    def path_of(reference: Any) -> Any:
        if (
            not isinstance(reference, str)
            or "://" in reference
            or reference.startswith(("/", "~", "$"))
        ):
            return reference
        return os.path.relpath(old_folder.resolve() / reference, new_folder.resolve())

    # A copy in which no entry is another's alias.
    data = msgspec.msgpack.decode(msgspec.msgpack.encode(data), type=dict[str, Any])
    files = device_files(parse_manifest(Document("it", data)))
    places = [(data["devices"][index]["config"], key) for index, key in files]
    places += [(data.get("model") or {}, key) for key in ("path", "map")]
    spawns = [event.get("spawn") or {} for event in data.get("events") or ()]
    places += [
        (keys, "path")
        for keys in (*(data.get("robots") or ()), *(data.get("objects") or ()), *spawns)
    ]
    for keys, key in places:
        keys |= {key: path_of(keys[key])} if key in keys else {}
    if folders := data.get("package_paths"):
        data["package_paths"] = list(map(path_of, folders))
    return data
