"""Finds a robot's controllers, and gives each to its converter."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ...errors import BadInputError
from ...model.resources.resolver import Resolver
from ...model.sdf.nodes import Node
from ..draft import Lost
from ..item import Item, valid
from . import bases, broadcasters, joints
from .hardware import HardwareJoint, Manager, read_joints
from .own import OwnControllers
from .parameters import VARIABLE, Controller, ControllerFiles

_Converter = Callable[[Item, Controller, Manager], None]
# Each key is a pattern of controller types. Where two controllers want one joint, only one can be
# active, and the one that comes earlier here is taken.
_CONVERTERS: dict[str, _Converter] = {
    r"(joint_trajectory_controller/|ur_controllers/Scaled)JointTrajectoryController": (
        joints.convert_trajectory
    ),
    r"(position_controllers|effort_controllers|parallel_gripper_action_controller)/Gripper\w+": (
        joints.convert_gripper
    ),
    r"diff_drive_controller/\w+": bases.convert_differential,
    r"mecanum_drive_controller/\w+": bases.convert_mecanum,
    r"(ackermann|bicycle|tricycle)_steering_controller/\w+": bases.convert_steering,
    r"tricycle_controller/\w+": bases.convert_tricycle,
    r"forward_command_controller/ForwardCommandController"
    r"|(position|velocity|effort)_controllers/JointGroup\w+": joints.convert_forward,
    r"joint_state_broadcaster/\w+": broadcasters.convert_joint_states,
    r"(imu|force_torque|range|gps)_sensor_broadcaster/\w+": broadcasters.convert_sensor,
}


def is_manager(plugin: Node) -> bool:
    """Tell whether a plugin is the one that runs ros2_control in Gazebo."""
    return "ros2_control" in plugin.attribute("filename")


def _rank(controller: Controller) -> int:
    """Give the index of a controller's converter, or the number of converters if it has none."""
    matches = (i for i, kind in enumerate(_CONVERTERS) if re.fullmatch(kind, controller.kind))
    return next(matches, len(_CONVERTERS))


def _is_of_a_known_package(controller: Controller) -> bool:
    package = controller.kind.partition("/")[0]
    names = ("JointTrajectoryController", "ForwardCommandController", "JointGroupController")
    return any(re.fullmatch(kind, f"{package}/{name}") for kind in _CONVERTERS for name in names)


def _named_files(plugin: Node, resolver: Resolver) -> list[Path]:
    """Give the parameter files that the ros2_control plugin names."""
    names = [node.text(".") for node in plugin.children("parameters")]
    return [resolver.path(name, plugin.file.path.parent) for name in names if name]


def _set_initial_joints(
    item: Item, hardware_joints: dict[str, HardwareJoint], urdf: Node | None
) -> None:
    """Start the joints where `<ros2_control>` says, within the limits of the URDF."""
    urdf_joints = urdf.children("joint") if urdf else []
    mimics = {joint.name for joint in urdf_joints if joint.child("mimic")}
    start = {
        name: joint.initial_position
        for name, joint in hardware_joints.items()
        if joint.initial_position and name in item.holder.joints and name not in mimics
    }
    for joint in urdf_joints:
        if joint.name in start and joint.attribute("type") != "continuous":
            lower, upper = (joint.part("limit").attribute(end) or "0" for end in ("lower", "upper"))
            wanted = start[joint.name]
            lowest = float(lower)
            highest = float(upper)
            if lowest < highest and not lowest <= wanted <= highest:
                start[joint.name] = min(max(wanted, lowest), highest)
                item.note(f'joint "{joint.name}" starts at its limit, since {wanted:g} is past it')
    if start:
        item.holder.keys["initial_joints"] = start
        item.entry.became.append("robots[].initial_joints")
    for name in [
        name for name, joint in hardware_joints.items() if joint.mimics and name not in mimics
    ]:
        item.note(f'joint "{name}" follows another only if the URDF gives it a <mimic>')


class Control:
    """Converts the ros2_control setup of one robot.

    The `given` files take the place of those that the plugin names. A bad given file is an error,
    while a bad file of the plugin is only reported as lost.
    """

    def __init__(
        self,
        urdf: Node | None,
        plugin: Node | None,
        given: Sequence[Path],
        resolver: Resolver,
        variables: Mapping[str, str],
    ) -> None:
        self._urdf = urdf
        self._plugin = plugin
        self._files = ControllerFiles(list(given), variables) if given else None
        self._no_files_reason = "it names no file of controllers"
        try:
            if plugin and not given and (paths := _named_files(plugin, resolver)):
                self._files = ControllerFiles(paths, variables)
        except BadInputError as error:
            self._no_files_reason = str(error)
        self.names = {c.name for c in self._files.controllers} if self._files else set()

    def convert(
        self, item_for: Callable[[str], AbstractContextManager[Item]], without: Collection[str]
    ) -> None:
        """Convert each controller but those in `without`. `item_for` makes the item for each."""
        manager = None
        with item_for("ros2_control") as item:
            manager = self._manager(item)
        if not (manager and self._files):
            return
        own = OwnControllers(manager, self._urdf)
        for controller in sorted(self._files.controllers, key=_rank):
            with item_for(f'controller "{controller.name}" ({controller.kind})') as item:
                if controller.name in without:
                    raise Lost("--without leaves it out")
                if unset := VARIABLE.search(" ".join(sorted(controller.mentions()))):
                    raise Lost(
                        f"its launch file sets {unset[0]}; pass --xacro-arg {unset[1]}:=VALUE"
                    )
                if _rank(controller) < len(_CONVERTERS):
                    _convert(item, controller, manager)
                else:
                    own.add(item, controller)
                    if _is_of_a_known_package(controller):
                        item.note("we know its package; is its type misspelt?")
        item.draft.extras |= own.files()

    def _manager(self, item: Item) -> Manager:
        """Set the initial joints, and gather the settings that all of the controllers share."""
        hardware_joints = read_joints(self._urdf)
        _set_initial_joints(item, hardware_joints, self._urdf)
        if not (files := self._files):
            raise Lost(f"{self._no_files_reason}; give the file with --controllers")
        item.entry.became.append("its controllers")
        ros = self._plugin.part("ros") if self._plugin else None
        remappings = ros.children("remapping") if ros else []
        rules = [node.text(".").partition(":=") for node in remappings]
        return Manager(
            hardware_joints,
            valid((ros and ros.text("namespace")) or files.namespace),
            {old: new for old, _, new in rules if new},
            files.manager.limit("update_rate") or 100,
            files.manager.get("enforce_command_limits", default=True),
        )


def _convert(item: Item, controller: Controller, manager: Manager) -> None:
    """Run a controller's converter, and refuse a controller that is chained or shares a joint."""
    taken = item.driven_joints()
    try:
        converter = list(_CONVERTERS.values())[_rank(controller)]
        converter(item, controller, manager)
    except Lost:
        if controller.values.keys() - {"type"}:
            raise
        raise Lost("no file has parameters under its name") from None
    for name in item.driven_joints(item.entry):
        if "/" in name and name not in item.holder.joints:
            raise Lost(f'it commands "{name}", of another controller, and we do not chain them')
    if shared := [name for name in item.driven_joints(item.entry) if name in taken]:
        raise Lost(
            f'"{taken[shared[0]]}" has joint "{shared[0]}", and we do not switch controllers; '
            "to have this one, leave that out with --without"
        )
    if unread := controller.unread():
        item.note(f"left out: {', '.join(unread)}")
