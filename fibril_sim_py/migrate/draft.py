"""Holds the state of an import: the devices and bridges so far, and what became of each source."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core.math import rotations
from ..core.math.rotations import Quat, Transform
from ..model.sdf.attachments import Sensor
from ..model.sdf.nodes import Node

_WHEEL_LISTS = ("left", "right", "wheels")
_JOINT_LISTS = ("joints", *_WHEEL_LISTS, "steering")
Keys = dict[str, Any]


class Lost(Exception):
    """Reports that what is being converted has no counterpart. The message is the reason."""


@dataclass(eq=False)
class Entry:
    """Records what became of a sensor, plugin, tag or bridge entry of the project."""

    what: str
    became: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lost: str = ""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


@dataclass(eq=False)
class Holder:
    """Describes the model that sensors and plugins are attached to.

    It is a robot or, with no `id`, a model that stays in the world and whose names have `prefix`.
    """

    id: str | None
    name: str  # The model's name in Gazebo, if the project's files give it.
    prefix: str = ""
    # Each link has its element, and in a URDF also its <gazebo> elements.
    links: Mapping[str, Sequence[Node]] = field(default_factory=dict)
    root: str = ""
    sensors: Sequence[Sensor] = ()
    origin: Transform = field(default_factory=Transform)  # The model's pose in its root link.
    joints: Collection[str] = ()  # Hinges and slides.
    wheels: Collection[str] = ()  # The hinges that have no limits.
    forwards: Collection[str] = ()  # The wheels whose positive turn rolls along the root's X.
    turns: Mapping[str, Quat] = field(default_factory=dict)  # Each link's rotation in the root.
    children: Mapping[str, str] = field(default_factory=dict)  # The link below each joint.
    namespace: str = ""
    names_its_tf: bool = False  # Whether one of its plugins has a tf topic that ends in /tf.
    keys: Keys = field(default_factory=dict)  # Its entry under `robots`.

    def full_name(self, link: str) -> str:
        """Give the name by which any device can refer to one of its links."""
        return f"{self.id}/{link}" if self.id else self.prefix + link.removeprefix(self.prefix)


@dataclass(eq=False)
class Part:
    """Describes a device of the new manifest, with its bridge.

    If the loader refuses the device, each of `retries` changes its config in turn, and adds a note.
    """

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
    tried: str = ""  # The note of the latest retry.
    active: bool | None = None
    device: "Part | None" = None  # If this is set, the part is only a further bridge of that.

    @property
    def driven_joints(self) -> list[str]:
        if not self.kind.endswith(("_drive", "_trajectory", "gripper")):
            return []
        names = [name for key in _JOINT_LISTS for name in self.config.get(key, ())]
        return names + ([self.config["joint"]] if "joint" in self.config else [])


class ListedController(NamedTuple):
    """Names a controller that its manager lists. Its devices are those of its `entry`."""

    name: str
    type: str
    entry: Entry


@dataclass
class Draft:
    """Collects the devices, report entries and files that an import has made so far."""

    physics_hz: float
    model: Keys
    entries: list[Entry] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    camera_infos: set[str] = field(default_factory=set)  # The camera_info topics in use.
    files: dict[str, str] = field(default_factory=dict)  # The files that devices name.
    extras: dict[str, str] = field(default_factory=dict)  # More files to go beside the manifest.
    managers: dict[str, list[ListedController]] = field(default_factory=dict)  # By full name.
    holders: list[Holder] = field(default_factory=list)
    world_name: str = "default"

    @property
    def devices(self) -> list[Part]:
        return [part for part in self.parts if not part.device]

    def entry(self, what: str, lost: str = "") -> Entry:
        """Add an entry to the report, and give it."""
        self.entries.append(Entry(what, lost=lost))
        return self.entries[-1]

    def free_id(self, name: str) -> str:
        return free_name(name, {part.id for part in self.parts})

    def drop(self, part: Part, reason: str) -> None:
        """Remove a device, and record the reason in its entry."""
        self.parts = [other for other in self.parts if part not in (other, other.device)]
        if part.device:
            part.entry.note(f"left out: its topic {part.bridge['topic']}, since {reason}")
            return
        part.entry.became.remove(part.id)
        if part.entry.became:
            part.entry.note(f"left out: its {part.kind}, since {reason}")
        else:
            part.entry.lost = part.entry.lost or reason


def as_limit(value: float) -> float | None:
    """Give a limit, or None for a value that stands for no limit."""
    return value if 0 < value < 1e9 else None


def wheels_of(config: Keys) -> list[str]:
    """Give the driven wheels in the config of a base."""
    return [joint for key in _WHEEL_LISTS for joint in config.get(key, ())]


def free_name(name: str, taken: Collection[str]) -> str:
    """Turn a name into a valid id that is not in `taken`."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:56] or "unnamed"
    if stem[0].isdigit():
        stem = f"n{stem}"
    candidate = stem
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{stem}_{number}"
    return candidate


def pose_keys(pose: Transform) -> Keys | None:
    """Give the shortest manifest keys for a pose, or None for the identity."""
    keys: Keys = {}
    xyz_m = [round(value, 9) + 0 for value in pose.xyz_m]  # Adding 0 turns -0.0 into 0.0.
    if any(xyz_m):
        keys["xyz_m"] = xyz_m
    matrix = rotations.to_matrix(pose.quat_wxyz).tolist()
    if abs(matrix[2][0]) > 1 - 1e-6:  # X is vertical, so roll and yaw share one axis.
        keys["quat_wxyz"] = list(pose.quat_wxyz)
        return keys
    roll = math.atan2(matrix[2][1], matrix[2][2])
    pitch = -math.asin(matrix[2][0])
    rpy_rad = [round(value, 9) + 0 for value in (roll, pitch, pose.yaw_rad)]
    if any(rpy_rad):
        keys["rpy_rad"] = rpy_rad
    return keys or None
