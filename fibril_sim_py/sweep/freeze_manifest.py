"""Rewrites a manifest as one of its runs had it, with every random draw replaced by its value."""

from typing import Any

import msgspec

from ..core.plan import SimulationPlan
from ..files.yaml_document import Document
from ..manifest.build.place_robots import start_pose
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
