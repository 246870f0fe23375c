"""The settings of a plugin, and which of them nobody has asked for."""

import re

from ..model.sdf.nodes import Node

_GZ_FILE = re.compile(r"(?:gz-sim|ignition-gazebo)\d*-(.+)-system")
_GZ_NAME = re.compile(r"(?:gz::sim|ignition::gazebo)::.*?(\w+)$")
_CLASSIC_FILE = re.compile(r"gazebo_ros_(\w+)")


def _plain(name: str) -> str:
    return re.sub(r"[-_]", "", name).lower()


class Tags:
    """`wheel_radius` also finds `wheelRadius`, as ROS 1 has it. Of several names, the first wins.

    `kind` is such as `gz/diffdrive` or `classic/diffdrive`; it is empty for a stranger's plugin.
    """

    def __init__(self, plugin: Node) -> None:
        self.node, file = plugin, plugin.attribute("filename")
        self._read = {"ros", "alwayson", "rosdebuglevel"}
        self.is_ros1 = any(re.search("[a-z][A-Z]", child.tag) for child in plugin.children())
        if match := _GZ_FILE.search(file) or _GZ_NAME.match(plugin.name):
            self.kind = f"gz/{_plain(match[1])}"
        else:
            self.kind = f"classic/{_plain(m[1])}" if (m := _CLASSIC_FILE.search(file)) else ""

    def all(self, *names: str) -> list[Node]:
        self._read.update(wanted := [_plain(name) for name in names])
        found = [[c for c in self.node.children() if _plain(c.tag) == name] for name in wanted]
        return next(filter(None, found), [])

    def texts(self, *names: str) -> list[str]:
        return [text for node in self.all(*names) if (text := node.text("."))]

    def text(self, *names: str) -> str:
        return next(iter(self.texts(*names)), "")

    def number(self, *names: str, default: float = 0.0) -> float:
        return next((n.number(".", default, is_bounded=False) for n in self.all(*names)), default)

    def flag(self, *names: str, default: bool = False) -> bool:
        return next((node.flag(".", default) for node in self.all(*names)), default)

    def unread(self) -> list[str]:
        tags = (child.tag for child in self.node.children() if _plain(child.tag) not in self._read)
        return list(dict.fromkeys(tags))
