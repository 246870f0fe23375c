"""Starts the shipped example, and with `rviz:=true` RViz beside it."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.conditions import IfCondition
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from launch import LaunchDescription

HERE = Path(__file__).parent
DEMO = HERE.parent / "config" / "demo"


def generate_launch_description() -> LaunchDescription:
    simulation = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(HERE / "simulation.launch.py")),
        launch_arguments=[
            ("manifest_path", str(DEMO / "simulation.yaml")),
            ("ros_config_path", str(DEMO / "ros.yaml")),
        ],
    )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(DEMO / "demo.rviz")],
        parameters=[{"use_sim_time": True}],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    argument = DeclareLaunchArgument("rviz", default_value="false", description="Start RViz too.")
    return LaunchDescription([argument, simulation, rviz])
