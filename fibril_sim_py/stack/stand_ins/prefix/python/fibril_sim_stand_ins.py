"""Defines the launch actions that stand in for those of ros_gz. Each starts a stand-in program.

This runs in `ros2 launch`, whose Python may lack fibril_sim_py.
"""

import shlex
from collections.abc import Callable
from typing import Any, ClassVar

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch.frontend import Entity, Parser, expose_action
from launch.substitutions import LaunchConfiguration
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import Action, LaunchContext, LaunchDescription

# The parser refuses an attribute that nothing reads, so these are read and then ignored.
_IGNORED_KEYS = (
    *("container_name", "create_own_container", "use_composition", "use_respawn"),
    *("log_level", "initial_sim_time", "verbosity_level"),
)


class _StandIn(Action):
    """Takes the keyword arguments of the real action. Only those in `KEYS` matter here."""

    KEYS: ClassVar[tuple[str, ...]]

    def __init__(self, condition: Any = None, **values: Any) -> None:
        super().__init__(condition=condition)
        self._values = values

    @classmethod
    def parse(cls, entity: Entity, parser: Parser) -> tuple[type, dict[str, Any]]:
        _, values = super().parse(entity, parser)
        for key in (*cls.KEYS, *_IGNORED_KEYS):
            if (text := entity.get_attr(key, optional=True)) is not None:
                values[key] = parser.parse_substitution(text)
        return cls, values

    def execute(self, context: LaunchContext) -> list[Action]:
        def text_of(value: Any) -> str:
            if value is None or isinstance(value, bool | int | float | dict):
                return "" if value is None else str(value)
            return str(perform_substitutions(context, normalize_to_list_of_substitutions(value)))

        return [self.program({key: text_of(self._values.get(key)) for key in self.KEYS})]

    def program(self, given: dict[str, str]) -> Action:
        raise NotImplementedError


def _texts(values: dict[str, str]) -> list[dict[str, ParameterValue]]:
    return [{key: ParameterValue(text, value_type=str) for key, text in values.items() if text}]


class GzSim(_StandIn):
    """Starts `gz sim`."""

    KEYS = ("gz_args", "ign_args", "on_exit_shutdown")

    def program(self, given: dict[str, str]) -> Action:
        ends_all = given["on_exit_shutdown"].lower() in ("true", "1")
        command = ["gz", "sim", *shlex.split(given["gz_args"] or given["ign_args"])]
        on_exit = Shutdown() if ends_all else None
        return ExecuteProcess(cmd=command, name="gazebo", output="screen", on_exit=on_exit)


@expose_action("gz_server")
class GzServer(_StandIn):
    """Starts Gazebo's server."""

    KEYS = ("world_sdf_file", "world_sdf_string")

    def program(self, given: dict[str, str]) -> Action:
        return Node(
            package="ros_gz_sim", executable="gzserver", parameters=_texts(given), output="screen"
        )


@expose_action("gz_spawn_model")
class GzSpawnModel(_StandIn):
    """Spawns a model."""

    KEYS = (
        *("world", "file", "model_string", "topic", "entity_name", "allow_renaming"),
        *("x", "y", "z", "roll", "pitch", "yaw", "R", "P", "Y"),
    )

    def program(self, given: dict[str, str]) -> Action:
        names = {
            "model_string": "string",
            "entity_name": "name",
            "roll": "R",
            "pitch": "P",
            "yaw": "Y",
        }
        values = {names.get(key, key): text for key, text in given.items() if text}
        return Node(
            package="ros_gz_sim", executable="create", parameters=_texts(values), output="screen"
        )


@expose_action("ros_gz_bridge")
class RosGzBridge(_StandIn):
    """Starts a bridge, with the topics of a file."""

    KEYS = ("bridge_name", "config_file", "namespace", "bridge_params")

    def program(self, given: dict[str, str]) -> Action:
        return Node(
            package="ros_gz_bridge",
            executable="bridge_node",
            name=given["bridge_name"] or None,
            namespace=given["namespace"] or None,
            parameters=[
                *(self._values.get("extra_bridge_params") or ()),
                *_texts({key: given[key] for key in ("config_file", "bridge_params")}),
            ],
            output="screen",
        )


def description_of(*kinds: type[_StandIn]) -> Callable[[], LaunchDescription]:
    """Make the function of a launch file whose arguments are those of some actions."""
    keys = [key for kind in kinds for key in kind.KEYS]

    def start(context: LaunchContext) -> list[Action]:
        values = {key: LaunchConfiguration(key).perform(context) for key in keys}
        return [kind(**values) for kind in kinds]

    def generate() -> LaunchDescription:
        arguments = [DeclareLaunchArgument(key, default_value="") for key in keys]
        return LaunchDescription([*arguments, OpaqueFunction(function=start)])

    return generate
