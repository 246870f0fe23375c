"""Records ROS messages as a rosbag2 bag, with the run's provenance."""

import contextlib
import os
import re
import time
from pathlib import Path
from typing import Any, Self

from ..core.data import provenance as provenance_strings
from ..core.data.provenance import RunProvenance
from ..errors import BadInputError, SimulationError, WriteError
from ..files.reading import user_path
from ..files.writing import Draft, check_is_unlocked, check_writable
from ..messages.channel import Channel
from ..messages.definitions import definition, serialize, type_name
from ..trace.writer import is_trace
from .writer import BagWriter

_FLUSH_PERIOD_S = 0.5
_BAG_FILE = re.compile(
    r"metadata\.yaml(\.part)?|\.fibril-sim-.*|(.*_\d+|\d+_.*_[\d_-]+)\.(mcap|db3)(\.zstd|-wal|-shm)?"
)


def _is_part_of_a_bag(file: Path) -> bool:
    is_readable = file.is_file() and os.access(file, os.R_OK)
    return bool(_BAG_FILE.fullmatch(file.name)) and is_readable and not is_trace(file)


def check_bag_path(folder: Path, overwrite: bool) -> None:
    """Raise `BadInputError` unless a bag may be written to this folder.

    With `overwrite`, the folder may hold an earlier bag, but nothing else.
    """
    check_writable(folder)
    if not os.path.lexists(folder):
        return
    check_is_unlocked(folder)
    if folder.is_symlink() or not folder.is_dir():
        raise BadInputError(f"{folder} exists and is not a folder; a bag needs a new folder")
    if os.path.ismount(folder) or Path.cwd().is_relative_to(folder.resolve()):
        raise BadInputError(
            f"{folder} is in use; a bag needs a new folder, such as {folder / 'bag'}"
        )
    if not os.access(folder, os.R_OK | os.W_OK):
        raise BadInputError(f"cannot write {folder}: permission denied")
    names = [file.name for file in folder.iterdir()]
    if names and not overwrite:
        raise BadInputError(
            f"{folder} exists; choose another path, or pass --overwrite (overwrite:=true)"
        )
    if others := [name for name in names if not _is_part_of_a_bag(folder / name)]:
        raise BadInputError(
            f"{folder} holds {others[0]}, which is no part of a bag; it is left alone"
        )


class Rosbag2Recorder:
    """Writes a bag of one uncompressed MCAP file. It needs no ROS."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        provenance: RunProvenance | None = None,
        *,
        overwrite: bool = False,
    ) -> None:
        folder = Path(os.path.abspath(user_path(path)))
        self._folder = folder
        check_bag_path(folder, overwrite)
        custom_data = provenance_strings.to_strings(provenance) if provenance else {}
        self._draft = Draft(folder, is_a_recording=True)
        self._storage: BagWriter | None = None
        try:
            self._storage = BagWriter(self._draft, folder.name, custom_data)
        except OSError as error:
            raise self._failure(error) from None
        self._types: dict[str, str] = {}
        self._next_flush_s = 0.0

    def add_topic(
        self,
        topic: str,
        message_type: str | type,
        *,
        reliable: bool = True,
        transient_local: bool = False,
        depth: int = 10,
    ) -> None:
        """Declare a topic. That is needed only for a QoS of its own, or to write CDR bytes."""
        name = "/" + topic.lstrip("/")
        kind = type_name(message_type)
        if name not in self._types:
            channel = Channel(name, kind, reliable, transient_local, depth)
            self.add_described_topic(channel, *definition(kind))
        elif self._types[name] != kind:
            raise TypeError(f"{name} holds {self._types[name]}, not {kind}")

    def add_described_topic(self, channel: Channel, text: str, type_hash: str) -> None:
        """Declare a topic with its type's definition, unless it is declared already."""
        if channel.topic not in self._types:
            self._require_storage().add_topic(channel, text, type_hash)
            self._types[channel.topic] = channel.type

    def type_of(self, topic: str) -> str | None:
        return self._types.get(topic)

    def write(self, topic: str, message: Any, session_time_ns: int) -> None:
        """Record a ROS message, or its CDR bytes, as received at a SessionTime."""
        name = topic if topic.startswith("/") else "/" + topic
        if not isinstance(message, bytes):
            self.add_topic(name, type(message))
        elif name not in self._types:
            raise TypeError(f"call add_topic before writing bytes to {name}")
        try:
            self._require_storage().write(name, serialize(message), session_time_ns)
        except OSError as error:
            raise self._failure(error) from None
        self.flush_if_due()

    def flush_if_due(self) -> None:
        """Flush the file, unless it was flushed within the last half second of wall time."""
        if self._storage and (now_s := time.monotonic()) >= self._next_flush_s:
            self._next_flush_s = now_s + _FLUSH_PERIOD_S
            try:
                self._storage.flush()
            except OSError as error:
                raise self._failure(error) from None

    def close(self) -> None:
        storage = self._storage
        self._storage = None
        with contextlib.closing(self._draft):
            try:
                if storage:
                    storage.close()
            except OSError as error:
                raise self._failure(error) from None

    @property
    def would_replace(self) -> bool:
        return self._draft.would_replace

    def abandon(self) -> None:
        """Stop without finishing the bag. If it has not yet appeared at its path, it never does."""
        storage = self._storage
        self._storage = None
        if storage:
            with contextlib.suppress(OSError):
                storage.abandon()
        self._draft.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_storage(self) -> BagWriter:
        if self._storage is None:
            raise SimulationError(f"the bag {self._folder} is closed")
        return self._storage

    def _failure(self, error: OSError) -> WriteError:
        """Abandon the bag after a failed write, and give the error to raise."""
        self.abandon()
        kept = "; what it holds can still be read" if self._draft.is_published else ""
        return WriteError(f"cannot write the bag {self._folder}: {error.strerror}{kept}")
