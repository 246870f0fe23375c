"""Starts `fibril_simulation_node`. Each of its parameters is a launch argument."""

import difflib
import itertools
import os
import signal
import sys
from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.events.process import ProcessExited
from launch.launch_description_sources import get_launch_description_from_python_launch_file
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
    "web": ("false", "Show the run in 3D, in a browser."),
    "replay_path": ("", "Play this trace onto the graph."),
    "live_from_s": ("0", "Fast-forward the trace to this time, and go live."),
    "plugin_path": ("", "A Python file with devices, bridges or expectations of your own."),
    "seed": ("-1", "Replaces the manifest's seed; -1 keeps that."),
}
HERE = Path(__file__).parent
OF_EVERY_LAUNCH = ("launch-prefix", "launch-prefix-filter", "ros_namespace", "use_sim_time")
MISSPELT = 0.9  # How alike two names are where one is the other with a slip of the finger.


def our_file_on_the_command_line() -> Path | None:
    """Give the file of this package that `ros2 launch` was asked for, unless it was another's."""
    for before, word in itertools.pairwise(sys.argv):
        file = HERE / word if before == "fibril_sim_py" else Path(word)
        if os.path.isfile(file) and file.resolve().parent == Path(__file__).resolve().parent:
            return file
    return None


def refuse_unknown_arguments(context: LaunchContext) -> None:
    """`ros2 launch` takes any name in silence, so a misspelt one would leave the default."""
    names, typed = {*ARGUMENTS, *OF_EVERY_LAUNCH}, list[str]()
    if file := our_file_on_the_command_line():
        description = get_launch_description_from_python_launch_file(str(file))
        names |= {argument.name for argument in description.get_launch_arguments()}
        if file.name != "nav2.launch.py":  # That one passes Nav2's arguments on.
            typed = [word.partition(":=")[0] for word in context.argv]
    for name in sorted(context.launch_configurations.keys() - names):
        if name in typed or difflib.get_close_matches(name, names, cutoff=MISSPELT):
            (nearest,) = difflib.get_close_matches(name, names, n=1, cutoff=0)
            raise ValueError(f'unknown launch argument "{name}"; did you mean "{nearest}"?')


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
    return LaunchDescription(
        [*declarations, OpaqueFunction(function=refuse_unknown_arguments), node]
    )
