"""What an import has so far: devices with their bridges, and what became of each thing it met."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.math import rotations
from ..core.math.rotations import Transform

Keys = dict[str, Any]


class Lost(Exception):
    """What is being converted has no counterpart. The message is the reason."""


@dataclass(eq=False)
class Entry:
    """A sensor, plugin, tag or bridge entry of the project."""

    what: str
    became: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lost: str = ""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


@dataclass(eq=False)
class Holder:
    """A robot, or with no `id` a model that stays in the world, whose names have `prefix`."""

    id: str | None
    name: str  # Gazebo's, if the project's files give it.
    prefix: str = ""
    links: Collection[str] = ()
    root: str = ""
    origin: Transform = field(default_factory=Transform)  # Of the model, in its root link.
    joints: Collection[str] = ()  # Hinges and slides.
    wheels: Collection[str] = ()  # The hinges that have no limits.
    forwards: Collection[str] = ()  # Those of them whose positive turn rolls along the root's X.
    children: Mapping[str, str] = field(default_factory=dict)  # The link below each joint.
    namespace: str = ""
    keys: Keys = field(default_factory=dict)  # Its entry under `robots`.


@dataclass(eq=False)
class Part:
    """A device. Where it is refused, each of `retries` changes its config in turn, with a note."""

    id: str
    kind: str
    config: Keys
    holder: Holder
    entry: Entry
    bridge_kind: str = ""
    bridge: Keys = field(default_factory=dict)
    is_topic_ours: bool = False
    first_input: Keys | None = None
    retries: list[tuple[Keys, str]] = field(default_factory=list)
    tried: str = ""  # The note of the last of them.


@dataclass
class Draft:
    physics_hz: float
    model: Keys
    entries: list[Entry] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    camera_infos: set[str] = field(default_factory=set)  # Their topics.
    files: dict[str, str] = field(default_factory=dict)  # Those that devices name.
    extras: dict[str, str] = field(default_factory=dict)  # Others, to write beside the manifest.

    def entry(self, what: str, lost: str = "") -> Entry:
        self.entries.append(Entry(what, lost=lost))
        return self.entries[-1]

    def free_id(self, name: str) -> str:
        return free_name(name, {part.id for part in self.parts})

    def drop(self, part: Part, reason: str) -> None:
        self.parts.remove(part)
        part.entry.became.remove(part.id)
        if part.entry.became:
            part.entry.note(f"left out: its {part.kind}, since {reason}")
        else:
            part.entry.lost = part.entry.lost or reason


def free_name(name: str, taken: Collection[str]) -> str:
    stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:56] or "unnamed"
    stem = f"n{stem}" if stem[0].isdigit() else stem
    return next(
        n for n in (stem, *(f"{stem}_{i + 2}" for i in range(len(taken)))) if n not in taken
    )


def pose_keys(pose: Transform) -> Keys | None:
    """The shortest way to write it; None if it changes nothing."""
    keys: Keys = {}
    if any(xyz_m := [round(value, 9) + 0 for value in pose.xyz_m]):
        keys["xyz_m"] = xyz_m
    matrix = rotations.to_matrix(pose.quat_wxyz).tolist()
    if abs(matrix[2][0]) > 1 - 1e-6:  # Straight up or down, where roll and yaw are one.
        keys["quat_wxyz"] = list(pose.quat_wxyz)
        return keys
    roll, pitch = math.atan2(matrix[2][1], matrix[2][2]), -math.asin(matrix[2][0])
    if any(rpy_rad := [round(value, 9) + 0 for value in (roll, pitch, pose.yaw_rad)]):
        keys["rpy_rad"] = rpy_rad
    return keys or None
