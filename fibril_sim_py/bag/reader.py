"""Reads a bag in any form that users have: a folder or a bare file, with or without metadata."""

import heapq
import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from ..core.data import provenance
from ..core.data.provenance import RunProvenance
from ..errors import BadInputError
from ..files.reading import read_bytes, user_path
from ..files.yaml_document import Document
from .files import BagFile, BagMessage

REORDER_WINDOW = 2048  # Recorders write nearly in order. This many messages are held, to sort.
_STORAGE_FILE = re.compile(r".*\.(mcap|db3)(\.zstd)?")


def _natural_sort_key(path: Path) -> list[int | str]:
    """Give a key that compares the numbers in file names by value, so that 2 comes before 10."""
    parts = re.split(r"(\d+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


class Bag:
    """Reads all storage files of a bag as one stream of messages.

    `path` is the bag's folder, its `metadata.yaml` or one storage file. Each warning is given once.
    """

    def __init__(
        self, path: str | os.PathLike[str], warn: Callable[[str], None] | None = None
    ) -> None:
        self.path = user_path(path)
        self._report = warn or logging.getLogger("fibril_sim_py").warning
        self._warned = set[str]()
        if self.path.name == "metadata.yaml" and os.path.isfile(self.path):
            self.path = self.path.parent
        self._metadata: dict[str, Any] = {}
        paths = self._paths_in_folder() if os.path.isdir(self.path) else [self.path]
        for file in paths:
            if not os.path.isfile(file):
                read_bytes(file, 0)  # This raises an error that says what is wrong with the path.
        self._files = [BagFile(path, self._warn) for path in paths]

    def messages(self, topics: Collection[str] | None = None) -> Iterator[BagMessage]:
        """Yield the messages lazily, in order of receive time."""
        held: list[tuple[int, int, BagMessage]] = []
        in_file_order = (message for file in self._files for message in file.messages(topics))
        for order, message in enumerate(in_file_order):
            heapq.heappush(held, (message.time_ns, order, message))
            if len(held) > REORDER_WINDOW:
                yield heapq.heappop(held)[2]
        yield from (message for _, _, message in sorted(held))

    def contents(self) -> dict[str, tuple[str, int]]:
        """Give each topic's type and message count, from the storage and not from the metadata."""
        counts = Counter(message.topic for file in self._files for message in file.messages(None))
        types = {topic: kind for file in self._files for topic, kind in file.types.items()}
        return {topic: (types[topic], counts[topic]) for topic in sorted(types)}

    def custom_data(self) -> dict[str, str]:
        """Give the `custom_data` of `metadata.yaml`, or else of its copy in the first file."""
        metadata = self._metadata
        if not metadata and (text := self._files[0].embedded_metadata()):
            metadata = Document.parse(text, str(self._files[0].path), as_text=True).data
        data = metadata.get("custom_data") if isinstance(metadata, dict) else None
        return data if isinstance(data, dict) else {}

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._report(message)

    def _paths_in_folder(self) -> list[Path]:
        """Load `metadata.yaml` if there is one, and give the storage files in reading order."""
        found = [path for path in self.path.iterdir() if _STORAGE_FILE.fullmatch(path.name)]
        # Playing a compressed bag leaves its unpacked files behind.
        paths = sorted((p for p in found if Path(f"{p}.zstd") not in found), key=_natural_sort_key)
        if not paths:
            raise BadInputError(f"{self.path} is not a bag: it holds no .mcap or .db3 file")
        file = self.path / "metadata.yaml"
        if file.exists():
            try:
                self._metadata = dict(
                    Document.read(file, as_text=True).data["rosbag2_bagfile_information"]
                )
            except (KeyError, TypeError, ValueError):
                self._warn(f"{file} cannot be read; the storage files are read without it")
        listed = self._metadata.get("relative_file_paths") or ()
        names = [PureWindowsPath(str(name)).name.removesuffix(".zstd") for name in listed]
        by_name = {path.name.removesuffix(".zstd"): path for path in paths}
        if not by_name.keys() & names:  # There is no list, or the files were renamed.
            return paths
        if missing := [name for name in names if name not in by_name]:
            raise BadInputError(
                f"{self.path} lacks {missing[0]}, which its metadata.yaml lists; "
                "restore the file, or delete metadata.yaml to read the others"
            )
        return [by_name[name] for name in names]


def read_rosbag2_run_provenance(path: str | os.PathLike[str]) -> RunProvenance | None:
    """Give the provenance that a bag was recorded with, or None for a bag that has none."""
    return provenance.from_strings(Bag(path).custom_data())
