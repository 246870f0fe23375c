"""Describes what an import reads: a world, robots, bridges and controllers."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.math.rotations import Transform
from ..files.bridge_routes import Route


class Robot(NamedTuple):
    """Names a model's file. A `name` and a `pose` replace its own, as when it is spawned."""

    path: Path
    pose: Transform | None = None
    name: str = ""
    controllers: Sequence[Path] = ()


class Spawned(NamedTuple):
    """Holds what spawners have told one controller manager."""

    files: Sequence[Path] = ()
    types: Mapping[str, str] = {}
    active: Collection[str] = ()


class Launched(NamedTuple):
    """Holds what only a launch file can tell: all of its bridges, and its spawners by manager.

    `copies` are the files that are to go beside the manifest, since the originals will not last.
    `lost` has what else it asked for, each with its reason.
    """

    routes: Sequence[Route]
    bridge_files: Sequence[Path]
    managers: Mapping[str, Spawned]
    copies: Collection[Path]
    lost: Mapping[str, str]
    is_temporary: Callable[[Path], bool]  # Whether a file lasts only as long as the launch.


@dataclasses.dataclass(frozen=True)
class Sources:
    """Names the files and options of an import. `command` makes that import again."""

    world: Path | None = None
    robots: Sequence[Robot] = ()
    bridge: Path | None = None
    package_paths: Sequence[Path] = ()
    model_paths: Sequence[Path] = ()
    xacro_args: Mapping[str, str] = dataclasses.field(default_factory=dict)
    without: Sequence[str] = ()
    without_missing: bool = False
    launched: Launched | None = None
    command: str = ""
