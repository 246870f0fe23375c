"""Collects a Gazebo project's sensors and plugins. Only `fibril-sim import` makes them devices."""

import hashlib
import xml.etree.ElementTree as ET
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...core.data.model_source import Finding
from ...core.math.rotations import Transform
from .contents import Contents
from .frames import Scope
from .nodes import Node


class Sensor(NamedTuple):
    """A Gazebo sensor, with its `pose` in `link`. A sensor on a joint is on that joint's child."""

    node: Node
    link: str
    pose: Transform


class Attachments(NamedTuple):
    """The sensors and plugins of some models.

    Each plugin comes with the prefix that the link and joint names in it lack.
    """

    sensors: list[Sensor]
    plugins: list[tuple[Node, str]]

    def findings(self) -> Iterator[Finding]:
        hint = "left out, until `fibril-sim import` makes devices:"
        for sensor in self.sensors:
            node = sensor.node
            yield Finding("info", f'{hint} sensor "{node.name}" ({node.attribute("type")})')
            yield from (Finding("info", f"{hint} {label(p)}") for p in node.children("plugin"))
        yield from (Finding("info", f"{hint} {label(plugin)}") for plugin, _ in self.plugins)


def label(plugin: Node) -> str:
    return f'plugin "{plugin.name}" ({plugin.attribute("filename")})'


def of_sdf(contents: Contents, models: Iterable[Scope], prefix: str = "") -> Attachments:
    """Collect the sensors and plugins of SDF models, with `prefix` removed from their names.

    The world's own scope may be among the models.
    """
    graph = contents.graph
    chosen = set(models)
    found = Attachments([], [])
    for frame in (*graph.links.values(), *graph.joints.values()):
        if frame.scope.top not in chosen:
            continue
        for node in frame.node.children("sensor"):
            if link := graph.link_of(frame):
                pose = graph.in_link(node, frame)
                if link is not frame:
                    pose = graph.in_world(link).inverse() @ graph.in_world(frame) @ pose
                found.sensors.append(Sensor(node, link.name.removeprefix(prefix), pose))
    for scope in contents.scopes:
        if scope.top in chosen:
            found.plugins.extend(
                (node, scope.prefix.removeprefix(prefix)) for node in scope.plugins
            )
    return found


def of_urdf(robot: Node) -> Attachments:
    """Collect the sensors and plugins in a URDF's `<gazebo>` elements."""
    found = Attachments([], [])
    children = {j.name: j.part("child").attribute("link") for j in robot.children("joint")}
    links = {link.name for link in robot.children("link")}
    for extension in robot.children("gazebo"):
        name = extension.attribute("reference")
        link = name if name in links else children.get(name, name)
        for node in extension.children("sensor"):
            found.sensors.append(Sensor(node, link, node.pose()[0]))
        found.plugins.extend((node, "") for node in extension.children("plugin"))
    return found


def tags_hash(source: Contents | Node) -> str:
    """Hash all that an import copies from SDF or URDF, whatever its layout and comments."""
    if isinstance(source, Contents):
        found = of_sdf(source, [source.scope, *source.models.values()])
        nodes = [*(sensor.node for sensor in found.sensors), *(node for node, _ in found.plugins)]
        nodes += [actor.node.part("script") for actor in source.actors.values()]
    else:
        nodes = [*source.children("gazebo"), *source.children("ros2_control")]
    values = [_content(element) for node in nodes for element in node.element.iter()]
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def _content(element: ET.Element) -> object:
    text = element.text or ""
    if element.tag == "parameters":  # xacro gives a path, which differs between machines.
        text = text.rpartition("/")[2]
    return element.tag, sorted(element.items()), text.split()
