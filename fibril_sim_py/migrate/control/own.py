"""Runs the controllers that we lack in the real controller_manager, with topics as its hardware."""

import copy
import io
import xml.etree.ElementTree as ET
from collections import defaultdict
from collections.abc import Sequence

from ruamel.yaml import YAML

from ...files.yaml_writer import comment
from ...model.sdf.nodes import Node
from ..draft import Keys, Lost, Part
from ..item import Item
from ..texts import IMPORTED
from .hardware import MODES, Manager
from .parameters import MANAGER, Controller

URDF_NAME = "control.urdf"
PARAMETERS_NAME = "control.yaml"
LAUNCH_NAME = "control.launch.xml"
FILE_NAMES = (URDF_NAME, PARAMETERS_NAME, LAUNCH_NAME)
_HARDWARE = "joint_state_topic_hardware_interface/JointStateTopicSystem"
_STATES = "hardware/joint_states"


def _mode(controller: Controller, offered: Sequence[str]) -> str:
    """Choose, among a joint's command interfaces, the one that the controller mentions."""
    mentioned = controller.values.get("command_interfaces") or controller.mentions()
    return next((mode for mode in offered if mode in mentioned), offered[0])


class OwnControllers:
    """Collects the user's own controllers, and writes the files that launch them.

    Each drive is a hardware component of its own, since a message that mixes modes cannot be read
    unambiguously.
    """

    def __init__(self, manager: Manager, urdf: Node | None) -> None:
        self._manager = manager
        self._urdf = urdf
        self._controllers: list[Controller] = []
        self._drives: list[Part] = []

    def add(self, item: Item, controller: Controller) -> None:
        """Add the drives that a controller commands through topics, or raise `Lost`."""
        manager = self._manager
        groups: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        if not (self._urdf and manager.joints):
            raise Lost("we have no such controller, and the robot no <ros2_control> to run it on")
        if not controller.name.isidentifier():
            raise Lost("that is no name for a node")
        commanded = [name for name, joint in manager.joints.items() if joint.commands]
        named = [name for name in commanded if name in controller.mentions()]
        is_broadcaster = "broadcaster" in controller.kind.lower()
        free = [name for name in named or commanded if name not in item.driven_joints()]
        if not named and (is_broadcaster or not free):
            raise Lost("we have no such controller, and it names no joint; topics carry only those")
        if not is_broadcaster and len(free) < len(named):
            raise Lost("another controller has its joints")
        driven = [] if is_broadcaster else free
        for name in driven:
            commands = manager.joints[name].commands
            if others := [interface for interface in commands if interface not in MODES]:
                item.note(f"the topics do not carry {', '.join(others)}")
            if offered := [mode for mode in MODES if mode in commands]:
                groups[_mode(controller, offered), *offered].append(name)
        for (mode, *offered), joints in groups.items():
            if len(offered) > 1:
                item.note(f"of {' and '.join(offered)}, its joints follow {mode}")
            config: Keys = {"joints": joints, "mode": mode, "out_of_range": "clamp"}
            config["limits"] = manager.limits(item, joints, mode) or None
            name = item.draft.free_id(f"{controller.name}_{mode}")
            bridge = {"topic": manager.topic("", f"hardware/{name}"), "skip_nan": True}
            self._drives.append(item.add(name, "joint_drive", config, "joint_command", **bridge))
        if not self._controllers:
            config = {"rate_hz": item.rate(manager.rate_hz, 100)}
            item.add("hardware", "joint_state", config, topic=manager.topic("", _STATES))
        item.entry.became.append(LAUNCH_NAME)
        item.note(f"we have no such controller, so {LAUNCH_NAME} runs it, in controller_manager")
        self._controllers.append(controller)

    def files(self) -> dict[str, str]:
        """Give the URDF, the parameter file and the launch file by name, if they are needed."""
        if not self._controllers:
            return {}
        texts = self._description(), self._parameters(), self._launch()
        return dict(zip(FILE_NAMES, texts, strict=True))

    def _description(self) -> str:
        """Write the robot's URDF, with topic-based hardware in its `<ros2_control>`."""
        assert self._urdf
        robot = copy.deepcopy(self._urdf.element)
        joints = self._manager.joints
        robot[:] = [child for child in robot if child.tag not in ("ros2_control", "gazebo")]
        driven = {name for drive in self._drives for name in drive.config["joints"]}
        components = [(d.id, d.bridge["topic"], d.config["joints"]) for d in self._drives]
        if watched := [name for name in joints if name not in driven]:
            components.append(("watched", self._manager.topic("", "hardware/unused"), watched))
        for name, topic, members in components:
            component = ET.SubElement(robot, "ros2_control", name=name, type="system")
            hardware = ET.SubElement(component, "hardware")
            ET.SubElement(hardware, "plugin").text = _HARDWARE
            for key, text in (
                ("joint_commands_topic", f"/{topic}"),
                ("joint_states_topic", f"/{self._manager.topic('', _STATES)}"),
                # The hardware sends only while positions are further off than this threshold, so
                # by default it would send no commands of another mode.
                ("trigger_joint_command_threshold", "-1" if members is not watched else "1e9"),
            ):
                ET.SubElement(hardware, "param", name=key).text = text
            for member in members:
                joint = ET.SubElement(component, "joint", name=member, mimic="false")
                for interface in joints[member].commands if member in driven else ():
                    ET.SubElement(joint, "command_interface", name=interface)
                for mode in MODES:
                    state = ET.SubElement(joint, "state_interface", name=mode)
                    start = joints[member].initial_position if mode == "position" else None
                    ET.SubElement(state, "param", name="initial_value").text = str(start or 0.0)
        ET.indent(robot)
        return ET.tostring(robot, encoding="unicode") + "\n"

    def _parameters(self) -> str:
        manager = {"use_sim_time": True, "update_rate": max(1, round(self._manager.rate_hz))}
        nodes = {MANAGER: manager | {c.name: {"type": c.kind} for c in self._controllers}}
        for controller in self._controllers:
            values = {key: value for key, value in controller.values.items() if key != "type"}
            nodes[controller.name] = values | {"use_sim_time": True}
        lines = comment(f"{IMPORTED}: the controllers that run as they are.")
        # ROS tells 1.0 from 1, and takes a bare `on` for a flag, as YAML 1.1 does.
        yaml = YAML(typ="safe", pure=True)
        text = io.StringIO()
        yaml.version = (1, 1)
        yaml.dump({f"/**/{name}": {"ros__parameters": own} for name, own in nodes.items()}, text)
        return "\n".join([*lines, text.getvalue()])

    def _launch(self) -> str:
        launch = ET.Element("launch")
        here = "$(dirname)"

        def node(package: str, program: str, **more: str) -> ET.Element:
            keys = {"pkg": package, "exec": program, "namespace": f"/{self._manager.namespace}"}
            return ET.SubElement(launch, "node", keys | more)

        publisher = node("robot_state_publisher", "robot_state_publisher")
        description = {"value": f"$(file-content '{here}/{URDF_NAME}')", "type": "str"}
        ET.SubElement(publisher, "param", {"name": "robot_description", **description})
        ET.SubElement(publisher, "param", name="use_sim_time", value="true")
        manager = node(MANAGER, "ros2_control_node")
        ET.SubElement(manager, "param", {"from": f"{here}/{PARAMETERS_NAME}"})
        node(MANAGER, "spawner", args=" ".join(c.name for c in self._controllers))
        ET.indent(launch)
        return ET.tostring(launch, encoding="unicode") + "\n"
