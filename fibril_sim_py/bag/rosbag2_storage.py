"""Writes a bag through ROS's own `rosbag2_py`.

Its MCAP writer meets a failed write by aborting or by ignoring it, depending on how it was built.
So we stop just before the disk is full, and also watch that the file grows.
"""

import contextlib
import errno
import math
import os
import resource
import shutil
import tempfile
from pathlib import Path

import rosbag2_py

from ..messages.channel import Channel
from ..messages.definitions import definition
from ..trace.mcap_file import MAGIC

# rosbag2 cannot flush. Small chunks keep what a SIGKILL loses small.
_MCAP_OPTIONS = "chunkSize: 65536\ncompression: None\nnoChunkCRC: false\n"
_MOST_BUFFERED_BYTES = 160 << 10
_CHECK_ROOM_BYTES = 16 << 10
_FRAMING_BYTES = 47  # Of each message, with its index entry.


class Rosbag2Storage:
    def __init__(self, folder: Path, custom_data: dict[str, str]) -> None:
        self._folder = folder
        self._writer, self._topics = rosbag2_py.SequentialWriter(), 0
        self._bytes = self._check_at_bytes = 0
        self._has_failed = False
        folder.parent.mkdir(parents=True, exist_ok=True)
        self._check_room(0)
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
        # Its name depends on the distribution, and may have the time in it.
        if not (files := list(folder.glob("*.mcap"))):
            raise OSError(errno.ENOENT, "rosbag2 has made no MCAP file in it")
        self._path = files[0]

    def add_topic(self, channel: Channel) -> None:
        qos = rosbag2_py._storage.QoS(channel.depth)
        qos = qos.reliable() if channel.reliable else qos.best_effort()
        qos = qos.transient_local() if channel.transient_local else qos.durability_volatile()
        self._topics += 1
        type_hash = definition(channel.type)[1]
        self._writer.create_topic(
            rosbag2_py.TopicMetadata(
                self._topics, channel.topic, channel.type, "cdr", [qos], type_hash
            )
        )

    def write(self, topic: str, data: bytes, time_ns: int) -> None:
        if self._bytes + len(data) >= self._check_at_bytes:
            self._check_room(len(data))
        self._writer.write(topic, data, time_ns)
        self._bytes += len(data) + _FRAMING_BYTES

    def flush(self) -> None:
        if self._path.stat().st_size < self._bytes - _MOST_BUFFERED_BYTES:
            self._has_failed = True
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
        if self._has_failed:
            os.truncate(self._path, size)
            self._path.with_name("metadata.yaml").unlink(missing_ok=True)

    def _check_room(self, size: int) -> None:
        limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        allowed = math.inf if limit == resource.RLIM_INFINITY else limit - self._bytes
        free = shutil.disk_usage(self._folder.parent).free
        # Closing writes what is buffered, and an index that grows with the file.
        if min(allowed, free) < size + _MOST_BUFFERED_BYTES + self._bytes // 256:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._check_at_bytes = self._bytes + _CHECK_ROOM_BYTES
