"""Helps to convert one sensor or plugin: adds its devices, and finds their rates and ROS topics."""

import math
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from ..files.bridge_routes import Route
from ..messages.namespaces import ros_name
from ..model.sdf.nodes import Node
from ..model.sdf.unread import tags as tags_of
from ..model.sdf.unread import unread
from .bridge_file import BridgeFile
from .draft import Draft, Entry, Holder, Keys, Part
from .ros_rules import remapped
from .tags import Tags


class Topic(NamedTuple):
    """Describes a ROS topic of a sensor or plugin.

    `name` is the full name in ROS, with no leading slash. It is empty if ROS never saw the topic.
    """

    name: str
    ros_type: str = ""
    frame_id: str = ""
    is_bridged: bool = False


def topic_pattern(topic: str) -> str:
    """Give the regular expression that matches one Gazebo topic."""
    return re.escape(topic.strip("/").replace(" ", "_"))


def valid_topic(topic: str) -> str:
    """Turn a topic into a valid ROS name, with no leading slash."""
    steps = filter(None, topic.split("/"))
    return "/".join(s if re.fullmatch(r"[A-Za-z_]\w*", s, re.A) else ros_name(s) for s in steps)


def remappings_of(plugin: Node) -> list[str]:
    """Give the remapping rules of a plugin that is a ROS node."""
    nodes = (*plugin.children("ros/remapping"), *plugin.children("ros/argument"))
    return [word for node in nodes for word in node.text(".").split() if ":=" in word]


class Item:
    """Gives the converter of one sensor or plugin access to the draft and the bridge file.

    `prefix` goes before each link or joint name that the sensor or plugin uses.
    """

    def __init__(
        self, draft: Draft, bridges: BridgeFile, holder: Holder, entry: Entry, prefix: str = ""
    ) -> None:
        self.draft = draft
        self.bridges = bridges
        self.holder = holder
        self.entry = entry
        self.note = entry.note
        self._prefix = holder.prefix + prefix
        # These three describe the topics that have been looked up for the next device.
        self._routes: list[Route] = []
        self._is_topic_ours = False
        self._has_gz_topic = False
        self.model_pattern = topic_pattern(holder.name) or "[^/]+"

    def named(self, link_or_joint: str) -> str:
        """Give the name that a link or joint has in our model."""
        return self._prefix + link_or_joint

    def link_called(self, frame_id: str) -> str | None:
        """Find the link that a frame id means. The id may have the robot's name in front."""
        names = (self.named(frame_id), self.named(re.split("/|::", frame_id)[-1]))
        return next((name for name in names if name in self.holder.links), None)

    def add(self, name: str, kind: str, config: Keys, via: str = "", **bridge: object) -> Part:
        """Add a device to the draft, and leave out the keys that are None.

        The device gets a bridge if `bridge` has a `topic`. The type of the bridge is `via`, or else
        `kind`.
        """
        given_config = {key: value for key, value in config.items() if value is not None}
        part = Part(self.draft.free_id(name), kind, given_config, self.holder, self.entry)
        is_unbridged = self.bridges.is_complete and self._has_gz_topic and not self._routes
        if "topic" in bridge and is_unbridged:
            self.note("the launch file does not bridge it, so it has no topic")
        elif "topic" in bridge:
            part.bridge_kind = via or kind
            part.bridge = {key: value for key, value in bridge.items() if value is not None}
            part.bridge["topic"] = bridge["topic"] or part.id
            for key in (key for key in part.bridge if key.endswith("frame_id")):
                part.bridge[key] = part.bridge[key].replace("::", "/")  # So does ros_gz_bridge.
        for route in self._routes:
            self.bridges.users[route].append(part)
        if qos := self.bridges.qos_of(part):
            part.bridge["qos"] = qos
        part.is_topic_ours = self._is_topic_ours
        self._routes = []
        self._is_topic_ours = self._has_gz_topic = False
        self.draft.parts.append(part)
        self.entry.became.append(part.id)
        return part

    def add_bridge(self, device: Part, kind: str, topic: str, **keys: Any) -> None:
        """Give a device a further bridge."""
        part = self.add(f"{device.id}_{topic.rpartition('/')[2]}", kind, {}, topic=topic, **keys)
        part.device = device
        self.entry.became.remove(part.id)

    def driven_joints(self) -> dict[str, str]:
        """Map each joint of this robot that has an active drive to the id of that device."""
        parts = (p for p in self.draft.parts if p.holder is self.holder and p.active is not False)
        return {name: part.id for part in parts for name in part.driven_joints}

    def note_unread(self, node: Node, skipped: Collection[str] = ()) -> None:
        """Note the tags of a sensor or a plugin that no converter has read."""
        if paths := dict.fromkeys(path for path, _ in unread(node, skipped)):
            self.note(f"left out: {', '.join(map(tags_of, paths))}")

    def rate(self, given_hz: float, usual_hz: float) -> float:
        """Give a device's rate: `given_hz`, or else `usual_hz`, and at most the physics rate."""
        max_hz = math.floor(self.draft.physics_hz * 1000 + 1e-6) / 1000
        if not given_hz > 0:
            self.note(
                f"it has no rate, and so ran at every step; it gets {min(usual_hz, max_hz):g} Hz"
            )
            return min(usual_hz, max_hz)
        if given_hz > self.draft.physics_hz:
            self.note(f"{given_hz:g} Hz is above the physics rate, so it gets {max_hz:g} Hz")
        return min(given_hz, max_hz)

    def gz_topic(self, given: str, usual: str, ours: str | None = None) -> Topic:
        """Find the ROS topic that a Gazebo topic was bridged to.

        `usual` is the pattern of Gazebo's default, for when no topic is `given`. `ours` is the type
        of message that we send. A topic that the bridge file lacks keeps its name, since a launch
        file may bridge it.
        """
        self._has_gz_topic = True
        found = self.bridges.find(topic_pattern(given) if given else usual)
        if not found:
            return Topic(valid_topic(given))
        route, name = found
        self._routes.append(route)
        if ours and route.ros_type and not re.search(f"/(?:{ours})$", route.ros_type):
            self.note(f"/{name} was a {route.ros_type}, and is a {ours.partition('|')[0]} here")
        return Topic(valid_topic(name), route.ros_type, route.frame_id, True)

    def usual_topic(self, gz_ending: str, ours: str) -> str:
        """Choose the topic for a plugin that names none.

        Gazebo's default has the model's name in it, which a spawn may change. So `ours` is used if
        neither that name nor a bridge file is given.
        """
        self._is_topic_ours = True
        if self.holder.name or self.bridges.is_given:
            return valid_topic(f"model/{self.holder.name or self.holder.id}/{gz_ending}")
        return ours

    def classic_topic(self, tags: Tags, usual: str, *ros1_tags: str) -> str:
        """Give the topic of a Gazebo Classic plugin, with its namespace and remappings applied.

        `ros1_tags` count only for a ROS 1 plugin, since no tag names a topic in ROS 2.
        """
        namespace = tags.node.text("ros/namespace") or tags.text("robot_namespace")
        named = tags.text(*ros1_tags) if tags.is_ros1 else ""
        return valid_topic(
            remapped(named or usual, remappings_of(tags.node), tags.node.name, namespace)
        )
