"""Gives `run` and `sweep` their manifest, from the launch file if that is where the world is."""

import hashlib
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from ..errors import BadInputError
from ..files.reading import cache_folder, user_path
from ..files.writing import write_files
from ..manifest.includes import has_no_world, read_manifest
from ..runner.launch_command import LaunchCommand
from ..subprocesses import die_with, python_command
from .signals import exit_after, loaded, restart_with_library, stop_on_signal, stopped_status
from .terminal import warn

if TYPE_CHECKING:
    from ..migrate.importer import Imported


class Project(NamedTuple):
    """Names a manifest and its ROS configuration. `remarks` say what an import has lost."""

    manifest: str = ""
    ros_config: str = ""
    remarks: tuple[str, ...] = ()


def files_for(
    manifest: Path | None,
    ros_config: Path | None,
    launch: LaunchCommand | None,
    grid: Mapping[str, Sequence[str]],
    stop: threading.Event,
) -> tuple[Path, Path | None]:
    """Give the manifest and the ROS configuration that a run is to have."""
    if manifest and not (launch and has_no_world(read_manifest(user_path(manifest)))):
        return manifest, ros_config
    if not launch:
        raise BadInputError("give a manifest, or a --launch command that starts Gazebo")
    if not launch.runs_here:
        raise BadInputError(
            "a cluster needs the world first; get it with: fibril-sim import --launch"
        )
    project = _one_project(launch, grid, stop)
    if not project.manifest:
        if manifest:
            return manifest, ros_config
        raise BadInputError(f"{shlex.join(launch.words)} starts no Gazebo; give a manifest")
    for remark in project.remarks:
        warn(remark)
    own_ros_config = Path(project.ros_config) if project.ros_config else None
    return with_scenario(Path(project.manifest), manifest), ros_config or own_ros_config


def with_scenario(world: Path, scenario: Path | None) -> Path:
    """Give a manifest that adds a scenario's manifest to a world's."""
    if not scenario:
        return world
    files = [os.path.abspath(user_path(path)) for path in (world, scenario)]
    text = msgspec.json.encode({"include": files})
    path = _cached(text) / scenario.name
    write_files({path: text})
    return path


def import_folder() -> Path:
    """Give a folder as deep as those of `store`, so that an import's relative paths hold there."""
    return cache_folder() / "imports" / "new"


def store(imported: "Imported") -> Project:
    """Keep an import in the cache, where a shrunk scenario can go on referring to it."""
    from ..migrate.importer import MANIFEST_NAME, ROS_NAME
    from ..migrate.texts import losses

    folder = _cached(repr(imported.files).encode(errors="replace"))
    files = {folder / name: os.fsencode(text) for name, text in imported.files.items()}
    write_files({path: data for path, data in files.items() if not path.exists()})
    remarks = tuple(dict.fromkeys((*imported.minor, *reversed(losses(imported.entries)))))
    return Project(str(folder / MANIFEST_NAME), str(folder / ROS_NAME), remarks)


def _cached(content: bytes) -> Path:
    return import_folder().with_name(hashlib.sha256(content).hexdigest()[:16])


def _one_project(
    launch: LaunchCommand, grid: Mapping[str, Sequence[str]], stop: threading.Event
) -> Project:
    """Try each value of each placeholder, since all the runs of a sweep share one world."""
    launch.check_filled_by(grid)
    choices = {"seed": ["0", "1"], **grid}
    first = {key: texts[0] for key, texts in choices.items()}
    project = _ask_in_a_child(launch.filled(first), stop)
    for key in filter(launch.mentions, choices):
        for text in choices[key][1:]:
            if _ask_in_a_child(launch.filled(first | {key: text}), stop)[:2] != project[:2]:
                raise BadInputError(
                    f"{{{key}}} changes what the launch file asks of Gazebo, and all runs share "
                    "one import; write a value in its place, or vary a key of the manifest"
                )
    return project


def _ask_in_a_child(launch: LaunchCommand, stop: threading.Event) -> Project:
    """Try the launch in a process of its own, since a process cannot leave virtual time."""
    clock = "machine" if launch.settles is False else "virtual"
    parent = os.getpid()
    done = subprocess.run(
        python_command(__name__, clock, *launch.words),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        preexec_fn=lambda: die_with(parent),
    )
    if stop.is_set():
        sys.exit(stopped_status())
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BadInputError(last_line.removeprefix("error: "))
    return msgspec.json.decode(done.stdout.splitlines()[-1], type=Project)


def _answer(clock: str, words: Sequence[str]) -> None:
    from ..migrate.importer import Imported
    from ..migrate.launch.trial import import_launch
    from ..migrate.sources import Sources

    if clock == "virtual":
        restart_with_library(f"{__package__}.projects")
    stop = stop_on_signal()
    loaded()
    found = import_launch(words, Sources(), import_folder(), clock == "virtual", stop)
    project = Project()
    if found:
        project = (
            store(found)
            if isinstance(found, Imported)
            else Project(found.manifest, found.ros_config)
        )
    print(msgspec.json.encode(project).decode())


if __name__ == "__main__":
    exit_after(lambda: _answer(sys.argv[1], sys.argv[2:]))
