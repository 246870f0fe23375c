"""`fibril-sim doctor`."""

import importlib.util
import os
import platform
import sys
from collections.abc import Iterator

import mujoco

from .._version import VERSION
from ..core.errors import BadInputError, counted
from ..manifest.registry import DEVICES, EXPECTATIONS
from ..messages.config import BRIDGES
from ..ros.context import private_node
from ..ros.publishers import NO_TF
from .terminal import FAILED, say

_OPTIONAL = {
    "rosbag2_py": "bags are written by our own writer",
    "simulation_interfaces": "its standard services are not offered",
    "glfw": "the viewer needs the viewer extra",
    "pxr": "USD robots need the usd extra",
    "iceoryx2": "drivers need the ipc extra",
}


def _has(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def _installation_problems() -> Iterator[str]:
    if _has("ros_wheels_bootstrapper") and os.path.isdir(
        f"/opt/ros/{os.environ.get('ROS_DISTRO', '-')}"
    ):
        yield "the ROS wheels are installed beside a sourced ROS; use a shell with only one of them"
    if _has("rclpy") and not _has("tf2_msgs"):
        yield NO_TF
    for registry in (DEVICES, BRIDGES, EXPECTATIONS):
        for name in registry.names():
            try:
                registry.load(name)
            except BadInputError as error:
                yield str(error)


def run_doctor(wait_s: float) -> None:
    say(f"fibril_sim_py {VERSION}, MuJoCo {mujoco.__version__}, Python {platform.python_version()}")
    problems = list(_installation_problems())
    notes = [f"no {module}: {effect}" for module, effect in _OPTIONAL.items() if not _has(module)]
    try:
        with private_node("_fibril_sim_doctor", []) as node:
            from ..ros.doctor import GraphCheck

            say(f"listening in ROS domain {node.context.get_domain_id()}")
            check = GraphCheck(node, wait_s)
            problems += check.problems()
            notes += check.notes
    except BadInputError as error:
        problems.append(str(error))
    for label, lines in (("note", notes), ("problem", problems)):
        for line in lines:
            say(f"{label}: {line}")
    say(f"{counted(len(problems), 'problem')} found")
    if problems:
        sys.exit(FAILED)
