"""Starts `fibril_simulation_node`. Each of its parameters is a launch argument."""

from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

ARGUMENTS = {
    "manifest_path": ("", "The simulation's YAML file."),
    "ros_config_path": ("", "The bridges; by default each device gets its own."),
    "trace_path": ("", "Record a trace, for replay."),
    "bag_path": ("", "Record a rosbag2 bag."),
    "input_bag_path": ("", "Take commands from a bag."),
    "overwrite": ("false", "Replace an earlier trace or bag."),
    "realtime_factor": ("0", "Simulated seconds per second, or .inf; 0 keeps the manifest's."),
    "start_paused": ("false", "Wait for ~/play."),
    "duration_s": ("0", "Stop at this simulated time; 0 never stops."),
    "viewer": ("false", "Show the run in a window."),
    "replay_path": ("", "Play this trace onto the graph."),
    "live_from_s": ("0", "Fast-forward the trace to this time, and go live."),
}


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    # As text, so that a path is never read as YAML; the node converts what needs converting.
    values = {name: ParameterValue(LaunchConfiguration(name), value_type=str) for name in ARGUMENTS}
    node = Node(
        package="fibril_sim_py",
        executable="fibril_simulation_node",
        parameters=[values],
        output="screen",
    )
    return LaunchDescription([*declarations, node])
