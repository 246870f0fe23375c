"""One sensor or plugin while it is converted: its devices, their rates and their ROS topics."""

import itertools
import math
import re
from typing import NamedTuple

from ..messages.namespaces import ros_name
from .bridge_file import BridgeFile, Route
from .draft import Draft, Entry, Holder, Keys, Part
from .tags import Tags

_JOINT_LISTS = ("joints", "left", "right", "wheels", "steering")


class Topic(NamedTuple):
    """`name` is the full one in ROS, with no slash in front; it is empty if ROS never saw it."""

    name: str
    ros_type: str = ""
    frame_id: str = ""
    is_bridged: bool = False


def exact(topic: str) -> str:
    """The pattern of one Gazebo topic."""
    return re.escape(topic.strip("/").replace(" ", "_"))


def valid(topic: str) -> str:
    steps = filter(None, topic.split("/"))
    return "/".join(s if re.fullmatch(r"[A-Za-z_]\w*", s, re.A) else ros_name(s) for s in steps)


class Item:
    """`prefix` is what the names in it lack."""

    def __init__(
        self, draft: Draft, bridges: BridgeFile, holder: Holder, entry: Entry, prefix: str = ""
    ) -> None:
        self.draft, self.bridges, self.holder, self.entry = draft, bridges, holder, entry
        self.note, self._prefix = entry.note, holder.prefix + prefix
        # Of the topics that have been looked up for the next device.
        self._routes, self._is_topic_ours = list[Route](), False
        self.model_pattern = exact(holder.name) or "[^/]+"

    def named(self, link_or_joint: str) -> str:
        return self._prefix + link_or_joint

    def link_called(self, frame_id: str) -> str | None:
        """A frame's id may have the robot's name in front."""
        names = (self.named(frame_id), self.named(re.split("/|::", frame_id)[-1]))
        return next((name for name in names if name in self.holder.links), None)

    def add(self, name: str, kind: str, config: Keys, via: str = "", **bridge: object) -> Part:
        """Keys that are None are left out. A device gets a bridge if that has a `topic`."""
        given = [{k: v for k, v in keys.items() if v is not None} for keys in (config, bridge)]
        part = Part(self.draft.free_id(name), kind, given[0], self.holder, self.entry)
        if "topic" in bridge:
            part.bridge_kind, part.bridge = via or kind, given[1]
            part.bridge["topic"] = bridge["topic"] or part.id
        for route in self._routes:
            route.users.append(part)
        part.is_topic_ours, self._routes, self._is_topic_ours = self._is_topic_ours, [], False
        self.draft.parts.append(part)
        self.entry.became.append(part.id)
        return part

    def driven_joints(self, entry: Entry | None = None) -> dict[str, str]:
        """Each with its device, among those of this robot, or of one entry."""
        found: dict[str, str] = {}
        for part in self.draft.parts:
            is_a_drive = part.kind.endswith(("_drive", "_trajectory", "gripper"))
            if is_a_drive and part.holder is self.holder and entry in (None, part.entry):
                lists = (part.config.get(key, ()) for key in _JOINT_LISTS)
                names = [*itertools.chain(*lists), *filter(None, [part.config.get("joint")])]
                found |= dict.fromkeys(names, part.id)
        return found

    def note_unread(self, tags: Tags) -> None:
        if unread := tags.unread():
            self.note(f"left out: {', '.join(f'<{tag}>' for tag in unread)}")

    def rate(self, given_hz: float, usual_hz: float) -> float:
        most_hz = math.floor(self.draft.physics_hz * 1000 + 1e-6) / 1000
        if not given_hz > 0:
            self.note(
                f"it has no rate, and so ran at every step; it gets {min(usual_hz, most_hz):g} Hz"
            )
            return min(usual_hz, most_hz)
        if given_hz > self.draft.physics_hz:
            self.note(f"{given_hz:g} Hz is above the physics rate, so it gets {most_hz:g} Hz")
        return min(given_hz, most_hz)

    def gz_topic(self, given: str, usual: str, ours: str | None = None) -> Topic:
        """`usual` is the pattern of Gazebo's default. `ours` is the type of message that we send.

        A topic that the bridge file lacks keeps its name, since a launch file may bridge it.
        """
        if not (found := self.bridges.find(exact(given) if given else usual)):
            return Topic(valid(given))
        route, name = found
        self._routes.append(route)
        if ours and route.ros_type and not re.search(f"/(?:{ours})$", route.ros_type):
            self.note(f"/{name} was a {route.ros_type}, and is a {ours.partition('|')[0]} here")
        return Topic(valid(name), route.ros_type, route.frame_id, True)

    def usual_topic(self, gazebos: str, ours: str) -> str:
        """For a plugin that names none. Gazebo's has the model's name, which a spawn may change."""
        self._is_topic_ours = True
        if self.holder.name or self.bridges.is_given:
            return valid(f"model/{self.holder.name or self.holder.id}/{gazebos}")
        return ours

    def classic_topic(self, tags: Tags, usual: str, *ros1_tags: str) -> str:
        """With the plugin's namespace and remappings. Since ROS 2, no tag names a topic."""
        namespace = tags.node.text("ros/namespace") or tags.text("robot_namespace")

        def full(name: str) -> str:
            name = name.replace("~", tags.node.name, 1) if name.startswith("~") else name
            return valid(name if name.startswith("/") else f"{namespace}/{name}")

        named = tags.text(*ros1_tags)
        topic = full(named if named and tags.is_ros1 else usual)
        for rule in (*tags.node.children("ros/remapping"), *tags.node.children("ros/argument")):
            old, is_rule, new = rule.text(".").rpartition(" ")[2].partition(":=")
            if is_rule and new and full(old) == topic:
                return full(new)
        return topic
