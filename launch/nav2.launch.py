"""Starts the simulator and Nav2, with a map, an initial pose and a rover that waits for a goal.

It also takes each argument of `simulation.launch.py`.
"""

import os
import tempfile
from pathlib import Path
from typing import Any

import yaml
from ament_index_python import get_package_share_directory
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.event_handlers import OnShutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node, PushRosNamespace, SetRemap

from launch import Action, LaunchContext, LaunchDescription

HERE = Path(__file__).parent
EXAMPLE = HERE.parent / "config" / "nav2"
ARGUMENTS = {
    "manifest_path": (str(EXAMPLE / "simulation.yaml"), "The simulation's YAML file."),
    "ros_config_path": ("", "The bridges; by default the example's, for that localization."),
    "map": (str(EXAMPLE.parent / "warehouse" / "map.yaml"), "The map, in the world's frame."),
    "namespace": ("", "For the robot's topics, its tf and Nav2."),
    "params_file": ("", "Nav2's parameters; by default its own, with config/nav2/changes.yaml."),
}


def merged(values: Any, changes: Any) -> Any:
    if not (isinstance(values, dict) and isinstance(changes, dict)):
        return changes
    return values | {key: merged(values.get(key), change) for key, change in changes.items()}


def write_parameters(bringup: Path, namespace: str, localization: str) -> str:
    own = yaml.safe_load((bringup / "params" / "nav2_params.yaml").read_text())
    changes = (EXAMPLE / "changes.yaml").read_text()
    changes = changes.replace("<robot_namespace>", f"/{namespace}" if namespace else "")
    amcl = {"amcl": {"ros__parameters": {"tf_broadcast": localization != "truth"}}}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", delete=False) as file:
        yaml.safe_dump(merged(merged(own, yaml.safe_load(changes)), amcl), file)
    return file.name


def include(path: Path, **arguments: str) -> Action:
    source = PythonLaunchDescriptionSource(str(path))
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())


def start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    namespace, localization = given["namespace"].strip("/"), given["localization"]
    bringup, actions = Path(get_package_share_directory("nav2_bringup")), list[Action]()
    if not (parameters := given["params_file"]):
        parameters = write_parameters(bringup, namespace, localization)
        tidy_up = OnShutdown(on_shutdown=lambda *_: Path(parameters).unlink(missing_ok=True))
        actions.append(RegisterEventHandler(tidy_up))
    bridges = given["ros_config_path"] or str(EXAMPLE / f"{localization}.ros.yaml")
    robot: list[Action] = [PushRosNamespace(namespace)] if namespace else []
    robot += [SetRemap("/tf", "tf"), SetRemap("/tf_static", "tf_static")]
    robot.append(include(HERE / "simulation.launch.py", ros_config_path=bridges))
    if localization == "ekf":
        filter_file = str(EXAMPLE / "ekf.yaml")
        ekf = {"package": "robot_localization", "executable": "ekf_node", "name": "ekf_filter_node"}
        robot.append(Node(**ekf, parameters=[filter_file]))
    navigation = include(
        bringup / "launch" / "bringup_launch.py",
        map=os.path.abspath(given["map"]),
        namespace=namespace,
        use_namespace=str(bool(namespace)),
        params_file=parameters,
        use_sim_time="true",
        use_keepout_zones="False",  # From Kilted on, these are on by default, and need masks.
        use_speed_zones="False",
    )
    return [*actions, GroupAction(robot), GroupAction([navigation])]


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    localization = DeclareLaunchArgument(
        "localization",
        default_value="amcl",
        choices=["amcl", "ekf", "truth"],
        description="AMCL on wheel odometry, AMCL on an EKF's, or the true pose.",
    )
    return LaunchDescription([*declarations, localization, OpaqueFunction(function=start)])
