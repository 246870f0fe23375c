"""Implements `fibril-sim import`."""

import dataclasses
import math
import os
import re
import shlex
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.math import rotations
from ..core.math.rotations import Transform
from ..errors import BadInputError
from ..files.reading import files_read, user_path
from ..files.writing import check_is_free, write_files
from ..migrate.control.own import FILE_NAMES, LAUNCH_NAME
from ..migrate.importer import MANIFEST_NAME, ROS_NAME, Imported, import_project
from ..migrate.sources import Robot, Sources
from ..migrate.texts import report
from ..runner.launch_command import LaunchCommand
from .signals import loaded, stopped_status
from .terminal import say, still_busy, warn


def sources_of_files(
    base: Sources,
    robots: Sequence[Path],
    pose: tuple[float, float, float, float] | None,
    controllers: Sequence[Path],
) -> Sources:
    """Add the robot that the command line names."""
    if len(robots) > 1:
        raise BadInputError("give one --robot; for more, <include> them in the world")
    if pose and not (robots and all(abs(value) < 1e6 for value in pose)):
        raise BadInputError("--pose is X Y Z YAW, in metres and radians, and needs --robot")
    if controllers and not robots:
        raise BadInputError("--controllers are those of the --robot, and there is none")
    place = None
    if pose:
        place = Transform(
            rotations.vec3(pose[:3]), rotations.from_yaw(math.remainder(pose[3], math.tau))
        )
    files = list(map(user_path, controllers))
    return dataclasses.replace(
        base, robots=[Robot(user_path(path), place, "", files) for path in robots]
    )


def command_again() -> str:
    """Give this command as it is to be typed to make its files anew."""
    words = [word for word in sys.argv[1:] if word != "--overwrite"]
    return shlex.join(["fibril-sim", *words[:1], "--overwrite", *words[1:]])


def write_project(
    sources: Sources,
    launch: LaunchCommand | None,
    out: Path,
    overwrite: bool,
    stop: threading.Event,
) -> None:
    """Import a project, write its files in `out`, and print how to start it."""
    out = user_path(out)
    for name in (MANIFEST_NAME, ROS_NAME):
        check_is_free(out / name, overwrite)
    if launch:
        inputs: set[Path] = set()
        imported = _import_launch(sources, launch, out, stop)
    else:
        with files_read() as inputs, still_busy("importing"):
            imported = import_project(sources, out)
    for name in imported.files:
        check_is_free(out / name, overwrite, inputs)
    write_files({out / name: os.fsencode(text) for name, text in imported.files.items()})
    for name in FILE_NAMES:
        if name not in imported.files and (out / name).exists():
            warn(f"{out / name} is not of this import; if an earlier one wrote it, delete it")
    for warning in (*imported.warnings, *_unused_arguments(sources, inputs)):
        warn(warning)
    for line in imported.minor:
        say(line)
    say(report(imported.entries))
    manifest = shlex.quote(str(out / MANIFEST_NAME))
    ros = shlex.quote(str(out / ROS_NAME))
    parameters = f"-p manifest_path:={manifest} -p ros_config_path:={ros}"
    say(f"wrote {', '.join(imported.files)} in {out}; to start it, type:")
    if launch:
        stack = shlex.quote(shlex.join(launch.words))
        say(f"  fibril-sim run {manifest} --ros-config {ros} --duration 60 --launch {stack}")
    else:
        say(f"  fibril_simulation_node --ros-args {parameters}")
    if LAUNCH_NAME in imported.files:
        say(f"  ros2 launch {shlex.quote(str(out / LAUNCH_NAME))}")


def _import_launch(
    sources: Sources, launch: LaunchCommand, out: Path, stop: threading.Event
) -> Imported:
    from ..migrate.launch.trial import import_launch

    loaded()
    found = import_launch(launch.words, sources, out, launch.settles is not False, stop)
    if stop.is_set():
        sys.exit(stopped_status())
    if isinstance(found, Imported):
        return found
    started = f"our own node, on {found.manifest}" if found else "no Gazebo"
    raise BadInputError(
        f"{shlex.join(launch.words)} starts {started}, so there is nothing to import"
    )


def _unused_arguments(sources: Sources, inputs: set[Path]) -> Iterator[str]:
    """Give a warning for each xacro argument that no input file mentions."""
    texts = [path.read_bytes() for path in inputs] if sources.xacro_args else []
    for name in sources.xacro_args:
        mention = re.compile(rb"""((arg|var)\W+(name\W+)?)%s\b""" % re.escape(os.fsencode(name)))
        if not any(map(mention.search, texts)):
            yield f'no xacro file has an argument "{name}"'
