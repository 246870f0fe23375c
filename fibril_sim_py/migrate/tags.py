"""Reads the settings of a plugin."""

import itertools
import re

from ..core.math.rotations import ZERO, Vec3
from ..model.sdf.nodes import Node
from .draft import as_limit

_GZ_FILE = re.compile(r"(?:gz-sim|ignition-gazebo)\d*-(.+)-system")
_GZ_NAME = re.compile(r"(?:gz::sim|ignition::gazebo)::.*?(\w+)$")
_CLASSIC_FILE = re.compile(r"gazebo_ros_(\w+)")


def _normalized(name: str) -> str:
    return re.sub(r"[-_]", "", name).lower()


class Tags:
    """Looks up the child elements of a `<plugin>` by name.

    `wheel_radius` also finds `wheelRadius`, as ROS 1 spells it. Of several names, the first that is
    present wins.

    `kind` identifies the plugin, as in `gz/diffdrive` or `classic/diffdrive`. It is empty for a
    third party's plugin.
    """

    def __init__(self, plugin: Node) -> None:
        self.node = plugin
        file = plugin.attribute("filename")
        self.is_ros1 = any(re.search("[a-z][A-Z]", child.tag) for child in plugin.children())
        if match := _GZ_FILE.search(file) or _GZ_NAME.match(plugin.name):
            self.kind = f"gz/{_normalized(match[1])}"
        elif match := _CLASSIC_FILE.search(file):
            self.kind = f"classic/{_normalized(match[1])}"
        else:
            self.kind = ""
        self.ignore("always_on", "ros_debug_level")

    def all(self, *names: str) -> list[Node]:
        """Give the elements of the first name that has any, and note all of them as read."""
        children = self.node.children()
        found = [[c for c in children if _normalized(c.tag) == _normalized(name)] for name in names]
        for node in itertools.chain(*found):
            node.ignore(".")
        return next(filter(None, found), [])

    def ignore(self, *names: str) -> None:
        """Note elements as read, since they make no difference."""
        self.all(*names)

    def texts(self, *names: str) -> list[str]:
        return [text for node in self.all(*names) if (text := node.text("."))]

    def text(self, *names: str) -> str:
        return next(iter(self.texts(*names)), "")

    def number(self, *names: str, default: float = 0.0) -> float:
        return next((n.number(".", default, is_bounded=False) for n in self.all(*names)), default)

    def limit(self, *names: str, default: float = 0.0) -> float | None:
        return as_limit(self.number(*names, default=default))

    def vector(self, *names: str) -> Vec3:
        return next((node.vector(".") for node in self.all(*names)), ZERO)

    def flag(self, *names: str, default: bool = False) -> bool:
        return next((node.flag(".", default) for node in self.all(*names)), default)
