"""Implements `fibril-sim import`."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from ..files.reading import files_read, user_path
from ..files.writing import check_is_free, write_files
from ..migrate.control.own import FILE_NAMES, LAUNCH_NAME
from ..migrate.importer import MANIFEST_NAME, ROS_NAME, import_project
from ..migrate.project import Sources
from ..migrate.texts import report
from .terminal import say, still_busy, warn


def write_project(sources: Sources, out: Path, overwrite: bool) -> None:
    """Import a project, write its files in `out`, and print how to start it."""
    out = user_path(out)
    for name in (MANIFEST_NAME, ROS_NAME):
        check_is_free(out / name, overwrite)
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
    say(report(imported.entries))
    manifest = shlex.quote(str(out / MANIFEST_NAME))
    ros = shlex.quote(str(out / ROS_NAME))
    parameters = f"-p manifest_path:={manifest} -p ros_config_path:={ros}"
    say(f"wrote {', '.join(imported.files)} in {out}; to start it, type:")
    say(f"  fibril_simulation_node --ros-args {parameters}")
    if LAUNCH_NAME in imported.files:
        say(f"  ros2 launch {shlex.quote(str(out / LAUNCH_NAME))}")


def _unused_arguments(sources: Sources, inputs: set[Path]) -> Iterator[str]:
    """Give a warning for each xacro argument that no input file mentions."""
    texts = [path.read_bytes() for path in inputs] if sources.xacro_args else []
    for name in sources.xacro_args:
        mention = re.compile(rb"""((arg|var)\W+(name\W+)?)%s\b""" % re.escape(os.fsencode(name)))
        if not any(map(mention.search, texts)):
            yield f'no xacro file has an argument "{name}"'
