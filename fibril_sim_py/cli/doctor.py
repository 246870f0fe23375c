"""Implements `fibril-sim doctor`."""

import importlib.util
import os
import platform
import sys
from collections.abc import Iterator
from importlib import metadata

import mujoco

from .._requirements import is_installed, pip_command
from .._version import VERSION
from ..errors import BadInputError, counted
from ..manifest.plugins import DEVICES, EXPECTATIONS
from ..messages.config import BRIDGES
from ..ros.env.context import private_node
from ..ros.topics.publishers import NO_TF
from .signals import FAILED
from .terminal import say

# For each optional module: what its absence means, and the package that provides it.
_FROM_ROS = {
    "simulation_interfaces": ("its standard services are not offered", "simulation-interfaces"),
}
_FROM_PIP = {
    "glfw": ("there is no viewer", "mujoco"),
    "viser": ("there is no --web and no view", "'viser~=1.1.1'"),
    "OpenGL": ("cameras show plain colours", "PyOpenGL"),
    "pxr": ("USD robots cannot be read", "usd-core"),
    "iceoryx2": ("drivers cannot connect", "iceoryx2==0.10.0"),
    "matplotlib": ("there is no trace plot", "matplotlib"),
    "distributed": ("sweeps cannot use a cluster", "dask[distributed]"),
}
_DEPENDENTS = {"numpy": ("scipy", "cv2", "matplotlib"), "pytest": ("launch_testing",)}


def _has_ros_wheels() -> bool:
    return is_installed("ros_wheels_bootstrapper")


def _missing_packages() -> Iterator[str]:
    """Describe each optional package that is not installed, and how to install it."""
    distribution = os.environ.get("ROS_DISTRO")
    for module, (effect, package) in _FROM_ROS.items():
        if not is_installed(module):
            fix = f"type: sudo apt install ros-{distribution}-{package}"
            yield f"no {module}, so {effect}; {fix if distribution else 'the wheels lack it'}"
    for module, (effect, package) in _FROM_PIP.items():
        if not is_installed(module):
            yield f"no {module}, so {effect}; type: {pip_command(package)}"


def _shadowed_packages() -> Iterator[str]:
    """Describe each library of the virtual environment that hides another major version.

    That breaks the packages outside the environment that were built on the hidden version.
    """
    for name, dependents in _DEPENDENTS.items():
        versions = list(dict.fromkeys(d.version for d in metadata.distributions(name=name)))
        outside = []
        for dependent in dependents:
            spec = importlib.util.find_spec(dependent)
            if spec and spec.origin and not spec.origin.startswith(sys.prefix):
                outside.append(dependent)
        if outside and len({version.partition(".")[0] for version in versions}) > 1:
            yield (
                f"{name} {versions[0]} hides the system's {versions[-1]}, which breaks "
                f"{' and '.join(outside)}; type: python -m pip uninstall {name}"
            )


def _installation_problems() -> Iterator[str]:
    yield from _shadowed_packages()
    if _has_ros_wheels() and os.path.isdir(f"/opt/ros/{os.environ.get('ROS_DISTRO', '-')}"):
        yield "the ROS wheels are installed beside a sourced ROS; use a shell with only one of them"
    if is_installed("rclpy") and not is_installed("tf2_msgs"):
        yield NO_TF
    for registry in (DEVICES, BRIDGES, EXPECTATIONS):
        for name in registry.names():
            try:
                registry.load(name)
            except BadInputError as error:
                yield str(error)


def run_doctor(wait_s: float) -> None:
    """Check the installation and the ROS graph, and exit with a failure if either has a problem."""
    say(f"fibril_sim_py {VERSION}, MuJoCo {mujoco.__version__}, Python {platform.python_version()}")
    problems = list(_installation_problems())
    notes = list(_missing_packages())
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
