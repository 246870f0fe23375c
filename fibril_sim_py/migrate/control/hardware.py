"""Reads what `<ros2_control>` says of a robot's joints."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

from ...model.sdf.nodes import Node
from ..draft import Keys
from ..item import Item
from ..ros_rules import remapped

MODES = ("position", "velocity", "effort")


class HardwareJoint(NamedTuple):
    """Describes a `<joint>` of `<ros2_control>`."""

    commands: dict[str, tuple[float, float]]  # Its command interfaces, with their limits.
    initial_position: float | None


def _parameter(element: Node, name: str, default: float) -> float:
    return element.number(f"param[@name='{name}']", default, is_bounded=False)


def read_joints(urdf: Node | None) -> dict[str, HardwareJoint]:
    joints = {}
    for joint in urdf.children("ros2_control/joint") if urdf else ():
        commands = {
            c.name: (_parameter(c, "min", -math.inf), _parameter(c, "max", math.inf))
            for c in joint.children("command_interface")
        }
        start = _parameter(
            joint.part("state_interface[@name='position']"), "initial_value", math.nan
        )
        start = _parameter(joint, "initial_position", start)
        joints[joint.name] = HardwareJoint(commands, start if math.isfinite(start) else None)
    return joints


class Manager(NamedTuple):
    """Holds what all the controllers of one robot share."""

    joints: dict[str, HardwareJoint]
    namespace: str
    remappings: list[str]
    rate_hz: float
    enforces_limits: bool
    is_classic: bool

    def topic(self, controller: str, name: str) -> str:
        """Give the full, remapped name of a controller's topic, such as `~/odom`."""
        rules = (rule for rule in self.remappings if not re.match(r"(\w+:)?__n", rule))
        return remapped(name, rules, controller, self.namespace)

    def limits(self, item: Item, joints: Iterable[str], mode: str) -> Keys:
        """Give the limits of these joints' command interfaces for `mode`, if they are enforced."""
        found = {}
        for name in joints:
            given = self.joints[name].commands.get(mode, ()) if name in self.joints else ()
            if any(map(math.isfinite, given)):
                found[name] = [min(max(bound, -1e9), 1e9) for bound in given]
        if found and not self.enforces_limits:
            item.note(
                "as on Jazzy, a <command_interface> limits it only with enforce_command_limits"
            )
        return found if self.enforces_limits else {}
