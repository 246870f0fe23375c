"""Starts `fibril_simulation_node`. Each of its parameters is a launch argument."""

import signal

from launch.actions import DeclareLaunchArgument
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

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
    "plugin_path": ("", "A Python file with devices, bridges or expectations of your own."),
}


def fail_with_the_node(event: ProcessExited, context: LaunchContext) -> None:
    """Only an exception makes `ros2 launch` end with a status other than 0."""
    is_interrupted = event.returncode in (-signal.SIGINT, -signal.SIGTERM, 128 + signal.SIGINT)
    if event.returncode and not (is_interrupted and context.is_shutdown):
        raise RuntimeError(f"the simulation ended with status {event.returncode}")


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
        on_exit=fail_with_the_node,
    )
    return LaunchDescription([*declarations, node])
