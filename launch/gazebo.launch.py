"""Imports a Gazebo project and starts the node: in place of Gazebo, the spawn and the bridge.

It also takes each argument of `simulation.launch.py`.
"""

import atexit
import shlex
import subprocess
import tempfile
from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.substitutions import ExecutableInPackage

from launch import Action, LaunchContext, LaunchDescription

POSE = ("x", "y", "z", "yaw")
ARGUMENTS = {
    "world": "The world: SDF, also as xacro.",
    "robot": "The robot: SDF, URDF or xacro.",
    "bridge": "The YAML file of ros_gz_bridge.",
    "controllers": "The YAML file of the robot's controller_manager.",
    **dict.fromkeys(POSE, "Where the robot starts, in metres and radians."),
    "package_paths": "Folders with packages or models, with colons between them.",
    "xacro_args": "NAME:=VALUE pairs, with spaces between them.",
    "without": "Models or controllers to leave out, as words are written in a shell.",
    "without_missing": "If true, leave out each model whose files are absent.",
    "out": "Keep the imported files in this folder, in place of those there.",
}


def import_arguments(given: dict[str, str]) -> list[str]:
    words = [
        f"--{name}={given[name]}" for name in ("robot", "bridge", "controllers") if given[name]
    ]
    if any(given[name] for name in POSE):
        words += ["--pose", *(given[name] or "0" for name in POSE)]
    words += [f"--package-path={folder}" for folder in given["package_paths"].split(":") if folder]
    words += [f"--xacro-arg={pair}" for pair in shlex.split(given["xacro_args"])]
    words += [f"--without={name}" for name in shlex.split(given["without"])]
    words += ["--without-missing"] if given["without_missing"].lower() in ("true", "1") else []
    return [*words, "--", given["world"]] if given["world"] else words


def import_and_start(context: LaunchContext) -> list[Action]:
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    scratch = tempfile.TemporaryDirectory(prefix="fibril_sim_")
    atexit.register(scratch.cleanup)
    out = Path(given["out"] or scratch.name).expanduser().absolute()
    program = ExecutableInPackage("fibril-sim", "fibril_sim_py").perform(context)
    command = [program, "import", f"--out={out}", "--overwrite", *import_arguments(given)]
    if status := subprocess.run(command).returncode:
        raise RuntimeError(f"the import ended with status {status}")
    node = PythonLaunchDescriptionSource(str(Path(__file__).with_name("simulation.launch.py")))
    files = {"manifest_path": out / "simulation.yaml", "ros_config_path": out / "ros.yaml"}
    return [
        IncludeLaunchDescription(node, launch_arguments=[(k, str(v)) for k, v in files.items()])
    ]


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=import_and_start)])
