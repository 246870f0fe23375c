"""Writes a bag through ROS's own `rosbag2_py`."""

import contextlib
import errno
import os
import tempfile
from pathlib import Path

import rosbag2_py

from ..trace.mcap_file import MAGIC
from .definitions import definition
from .storage import Topic

# rosbag2 cannot flush. Small chunks keep what a SIGKILL loses small.
_MCAP_OPTIONS = "chunkSize: 65536\ncompression: None\nnoChunkCRC: false\n"
_MOST_BUFFERED_BYTES = 1 << 18


class Rosbag2Storage:
    def __init__(self, folder: Path, custom_data: dict[str, str]) -> None:
        self._path = folder / f"{folder.name}_0.mcap"
        self._writer, self._topics, self._bytes = rosbag2_py.SequentialWriter(), 0, 0
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            file.write(_MCAP_OPTIONS)
            file.flush()
            options = rosbag2_py.StorageOptions(
                uri=str(folder),
                storage_id="mcap",
                max_cache_size=0,
                storage_config_uri=file.name,
                custom_data=custom_data,
            )
            try:
                self._writer.open(options, rosbag2_py.ConverterOptions("cdr", "cdr"))
            except RuntimeError as error:
                raise OSError(errno.EIO, str(error)) from None

    def add_topic(self, topic: Topic) -> None:
        qos = rosbag2_py._storage.QoS(topic.depth)
        qos = qos.reliable() if topic.reliable else qos.best_effort()
        qos = qos.transient_local() if topic.transient_local else qos.durability_volatile()
        self._topics += 1
        type_hash = definition(topic.type)[1]
        self._writer.create_topic(
            rosbag2_py.TopicMetadata(self._topics, topic.name, topic.type, "cdr", [qos], type_hash)
        )

    def write(self, topic: str, data: bytes, time_ns: int) -> None:
        self._writer.write(topic, data, time_ns)
        self._bytes += len(data)

    # Its MCAP writer ignores a failed write, so the file itself has to tell.
    def flush(self) -> None:
        if self._path.stat().st_size < self._bytes - _MOST_BUFFERED_BYTES:
            raise OSError(errno.ENOSPC, "the file has stopped growing (is the disk full?)")

    def close(self) -> None:
        try:
            self._writer.close()
        except RuntimeError as error:
            raise OSError(errno.EIO, str(error)) from None
        with self._path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - len(MAGIC)))
            if file.read() != MAGIC:
                raise OSError(errno.ENOSPC, "its end is missing (is the disk full?)")

    def abandon(self) -> None:
        size = self._path.stat().st_size
        with contextlib.suppress(RuntimeError):
            self._writer.close()
        os.truncate(self._path, size)
        self._path.with_name("metadata.yaml").unlink(missing_ok=True)
