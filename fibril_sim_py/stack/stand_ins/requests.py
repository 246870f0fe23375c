"""Defines what the stand-ins report. Each request is one file in a folder."""

import os
import shutil
import tempfile
from pathlib import Path

import msgspec
from msgspec import Struct

from ...files.bridge_routes import Route
from . import FOLDER_VARIABLE

_START = "start"  # This file is as old as the launch.


class World(Struct, frozen=True, tag=True):
    """Asks for a world. `model_paths` are the folders that Gazebo would have searched."""

    path: str
    model_paths: tuple[str, ...]
    is_paused: bool = False


class Model(Struct, frozen=True, tag=True):
    """Asks for a model, at x, y, z, roll, pitch and yaw."""

    path: str
    model_paths: tuple[str, ...]
    name: str
    pose: tuple[float, ...]


class Bridge(Struct, frozen=True, tag=True):
    """Asks for topics. `lost` names the settings that have no counterpart."""

    routes: tuple[Route, ...]
    file: str = ""
    lost: tuple[str, ...] = ()


class Simulator(Struct, frozen=True, tag=True):
    """Asks for our own node, with these files."""

    manifest: str
    ros_config: str


class Waiting(Struct, frozen=True, tag=True):
    """Says that a stand-in has started, and has yet to learn what it is to ask."""


class Refusal(Struct, frozen=True, tag=True):
    """Says why a stand-in cannot do what it was started for."""

    reason: str


Request = World | Model | Bridge | Simulator | Waiting | Refusal


class RequestFolder:
    """Holds the latest request of each stand-in, and the files that they have copied."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._own: Path | None = None

    @classmethod
    def of_this_process(cls) -> "RequestFolder | None":
        """Give the folder that a stand-in reports to, or None if it only answers."""
        name = os.environ.get(FOLDER_VARIABLE)
        return cls(Path(name)) if name else None

    def start(self) -> None:
        (self.path / _START).touch()

    def is_temporary(self, path: Path) -> bool:
        """Tell whether a file was written during the launch, and so may not outlast it."""
        return path.stat().st_mtime_ns >= (self.path / _START).stat().st_mtime_ns

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.path))

    def kept(self, path: Path) -> str:
        """Give the path of a file, or of a copy if it is temporary."""
        is_copied = path.is_file() and self.is_temporary(path)
        return os.path.abspath(shutil.copy(path, self.new_folder()) if is_copied else path)

    def report(self, request: Request) -> None:
        """Write a request, in place of this process's earlier one."""
        self._own = self._own or self.new_folder()
        (self._own / "part").write_bytes(msgspec.json.encode(request))
        (self._own / "part").replace(self._own / "request.json")

    def requests(self) -> list[Request]:
        files = sorted(self.path.glob("*/request.json"))
        return [msgspec.json.decode(file.read_bytes(), type=Request) for file in files]
