"""Gives a stand-in its parameters and the folders of its environment."""

import contextlib
import os
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...model.resources import gazebo_paths
from ...ros.env.context import private_node

if TYPE_CHECKING:
    from rclpy.node import Node

PATIENCE_S = 30.0  # A stand-in waits this long for a file or a message.


class RosArguments(NamedTuple):
    """Holds a program's node, its parameters, and its words that are not for ROS."""

    node: "Node"
    parameters: dict[str, Any]
    words: list[str]


@contextlib.contextmanager
def ros_arguments(name: str, words: Sequence[str]) -> Iterator[RosArguments]:
    """Let rcl itself read a command line, with its parameter files and remappings."""
    with private_node(name, words, automatically_declare_parameters_from_overrides=True) as node:
        from rclpy.utilities import remove_ros_args

        values = {key: given.value for key, given in node.get_parameters_by_prefix("").items()}
        yield RosArguments(node, values, remove_ros_args(list(words)))


def model_paths() -> tuple[str, ...]:
    """Give the folders that Gazebo searches: those of its variables, and those of packages."""
    folders = list(map(str, gazebo_paths.listed((*gazebo_paths.MODEL_VARIABLES, "GZ_FILE_PATH"))))
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        for file in sorted(Path(prefix).glob("share/*/package.xml")):
            with contextlib.suppress(OSError, ET.ParseError):
                for export in ET.parse(file).findall("export/gazebo_ros"):
                    for key in ("gazebo_model_path", "gazebo_media_path"):
                        text = export.get(key, "").replace("${prefix}", str(file.parent))
                        folders += filter(None, text.split(os.pathsep))
    return tuple(dict.fromkeys(map(os.path.abspath, folders)))
