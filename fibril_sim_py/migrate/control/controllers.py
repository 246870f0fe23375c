"""Finds a robot's controllers, and gives each to its converter."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ...errors import BadInputError
from ...model.resources.resolver import Resolver
from ...model.sdf.nodes import Node
from ..draft import ListedController, Lost
from ..item import Item, remappings_of, valid_topic
from ..ros_rules import VARIABLE, remapped
from ..sources import Spawned
from . import bases, broadcasters, joints
from .hardware import HardwareJoint, Manager, read_joints
from .own import OwnControllers
from .parameters import MANAGER, Controller, ControllerFiles

_Converter = Callable[[Item, Controller, Manager], None]
# Each key is a pattern of controller types. Where two controllers want one joint, the one that is
# earlier here is active.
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
    mimics = _followers(urdf)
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


def _manager_of(plugin: Node | None) -> tuple[str, str]:
    """Give the namespace and the name of the manager that a plugin runs."""
    if not plugin:
        return "", MANAGER
    name = plugin.text("controller_manager_name") or MANAGER
    path = remapped("~", remappings_of(plugin), name, plugin.text("ros/namespace"))
    namespace, _, name = path.rpartition("/")
    return valid_topic(namespace), name


class Control:
    """Converts the ros2_control setup of one robot.

    The `given` files take the place of those that the plugin names. A bad given file is an error,
    while a bad file of the plugin is only reported as lost. `spawned` has what a launch file has
    asked of each manager, and is None if there is no launch file.
    """

    def __init__(
        self,
        description: Node | None,
        plugin: Node | None,
        given: Sequence[Path],
        resolver: Resolver,
        variables: Mapping[str, str],
        spawned: Mapping[str, Spawned] | None,
    ) -> None:
        self._description = description
        self._plugin = plugin
        namespace, self._name = _manager_of(plugin)
        self.manager_name = f"/{namespace}/{self._name}".replace("//", "/") if plugin else ""
        self._spawned = None if spawned is None else spawned.get(self.manager_name, Spawned())
        more, types, _ = self._spawned or Spawned()
        self.files: ControllerFiles | None = None
        self._no_files_reason = "it names no file of controllers"
        try:
            if paths := [*(given or (_named_files(plugin, resolver) if plugin else ())), *more]:
                known = namespace if namespace or spawned is not None else None
                self.files = ControllerFiles(paths, variables, self._name, known, types)
        except BadInputError as error:
            if given:
                raise
            self._no_files_reason = str(error)
        self.names = {c.name for c in self.files.controllers} if self.files else set()

    def convert(
        self, item_for: Callable[[str], AbstractContextManager[Item]], without: Collection[str]
    ) -> None:
        """Convert each controller but those in `without`. `item_for` makes the item for each."""
        manager = None
        hardware_joints = read_joints(self._description)
        with item_for("ros2_control") as general:
            manager = self._manager(general, hardware_joints)
        if manager and self.files:
            own = OwnControllers(manager, self._description)
            listed = []
            for controller in sorted(self.files.controllers, key=_rank):
                with item_for(f'controller "{controller.name}" ({controller.kind})') as item:
                    if controller.name in without:
                        raise Lost("--without leaves it out")
                    self._convert(item, controller, manager, own)
                    listed.append(ListedController(controller.name, controller.kind, item.entry))
            if files := own.files():  # The real manager runs, and answers for itself.
                general.draft.extras |= files
            else:
                general.draft.managers[manager.topic("", self._name)] = listed
        holds = not self._plugin or self._plugin.flag("hold_joints", True)
        if holds and (loose := _loose_joints(general, hardware_joints, self._description)):
            with item_for("the joints that no controller holds") as item:
                config = {"joints": loose, "mode": "position"}
                item.add("held", "joint_drive", config).active = False
        if self._plugin:
            self._plugin.ignore("parameters", "robot_param", "robot_param_node", "robot_sim_type")
            general.note_unread(self._plugin)

    def _convert(
        self, item: Item, controller: Controller, manager: Manager, own: OwnControllers
    ) -> None:
        if unset := VARIABLE.search(" ".join(sorted(controller.mentions()))):
            raise Lost(f"its launch file sets {unset[0]}; pass --xacro-arg {unset[1]}:=VALUE")
        if _rank(controller) < len(_CONVERTERS):
            is_active = None if self._spawned is None else controller.name in self._spawned.active
            _convert(item, controller, manager, is_active)
        elif self._spawned is not None:
            raise Lost("we have no such controller; a plain import runs it in the real manager")
        else:
            own.add(item, controller)
            if _is_of_a_known_package(controller):
                item.note("we know its package; is its type misspelt?")

    def _manager(self, item: Item, hardware_joints: dict[str, HardwareJoint]) -> Manager:
        """Set the initial joints, and gather the settings that all of the controllers share."""
        _set_initial_joints(item, hardware_joints, self._description)
        if not (files := self.files):
            raise Lost(
                f"{self._no_files_reason}; give the file to a spawner, or with --controllers"
            )
        item.entry.became.append("its controllers")
        plugin = self._plugin
        return Manager(
            hardware_joints,
            valid_topic(files.namespace),
            remappings_of(plugin) if plugin else [],
            files.manager.limit("update_rate") or 100,
            files.manager.get("enforce_command_limits", default=False),
            bool(plugin and "gazebo_ros2_control" in plugin.attribute("filename")),
        )


def _followers(description: Node | None) -> set[str]:
    """Give the joints that mimic another."""
    paths = (
        "joint/mimic/..",
        "joint/axis/mimic/../..",
        "ros2_control/joint/param[@name='mimic']/..",
    )
    return (
        {joint.name for path in paths for joint in description.children(path)}
        if description
        else set()
    )


def _loose_joints(
    item: Item, joints: dict[str, HardwareJoint], description: Node | None
) -> list[str]:
    """Give the commanded joints that would hang free while no controller of theirs is active."""
    held = _followers(description)
    for part in item.draft.parts:
        if part.holder is item.holder and (
            part.active is None or part.config.get("mode") != "effort"
        ):
            held.update(part.driven_joints)
    return [
        n
        for n, joint in joints.items()
        if joint.commands and n in item.holder.joints and n not in held
    ]


def _convert(item: Item, controller: Controller, manager: Manager, is_active: bool | None) -> None:
    """Run a controller's converter, and refuse a controller that is chained.

    Unless that is given, it `is_active` if no earlier one has its joints.
    """
    taken = item.driven_joints()
    try:
        converter = list(_CONVERTERS.values())[_rank(controller)]
        converter(item, controller, manager)
    except Lost:
        if controller.values.keys() - {"type"}:
            raise
        raise Lost("no file has parameters under its name") from None
    own = [part for part in item.draft.parts if part.entry is item.entry]
    driven = [name for part in own for name in part.driven_joints]
    for name in driven:
        if "/" in name and name not in item.holder.joints:
            raise Lost(f'it commands "{name}", of another controller, and we do not chain them')
    shared = [name for name in driven if name in taken]
    if shared and is_active is not False:
        item.note(f'it starts inactive, since "{taken[shared[0]]}" has joint "{shared[0]}"')
    for part in own:
        part.active = is_active is not False and not shared
    if unread := controller.unread():
        item.note(f"left out: {', '.join(unread)}")
