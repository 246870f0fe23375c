"""Reads one storage file of a bag: MCAP or SQLite, compressed or not.

The format is recognized from the file's content, not from its name.
"""

import contextlib
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import zstandard
from mcap.records import Channel, Message, Metadata, Schema

from ..errors import BadInputError
from ..trace.format import METADATA_NAME
from ..trace.mcap_file import MAGIC, McapFile, read_up_to

MAX_MESSAGE_BYTES = 1 << 30
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_SQLITE_MAGIC = b"SQLite format 3\0"


class BagMessage(NamedTuple):
    """Holds one serialized message of a bag, with the time at which it was received."""

    time_ns: int
    topic: str
    type: str
    data: bytes


def _partial_page_bytes(path: Path) -> int:
    """Give the size of an SQLite file's last page if it is incomplete, and otherwise 0.

    SQLite would pad such a page, and so invent data.
    """
    with path.open("rb") as file:
        page_size = int.from_bytes(file.read(18)[16:], "big")
    return path.stat().st_size % (page_size if page_size > 1 else 1 << 16)


class BagFile:
    """Reads the messages and the metadata of one storage file."""

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        self.path = path
        self._warn = warn
        self.types: dict[str, str] = {}  # The type of each topic that has been read so far.

    def messages(self, topics: Collection[str] | None) -> Iterator[BagMessage]:
        """Yield the messages on `topics`, or on all topics if it is None, in the file's order.

        Topic names get a leading slash.
        """
        with self._errors_as_bad_input():
            start = self._first_bytes()
            if start == _SQLITE_MAGIC:
                rows = self._sqlite_messages(topics)
            elif MAGIC.startswith(start[: len(MAGIC)]):
                rows = self._mcap_messages(topics)
            elif start.startswith(b"#ROSBAG"):
                raise BadInputError(f"{self.path} is a ROS 1 bag; convert it with rosbags-convert")
            else:
                raise BadInputError(f"{self.path} is neither an MCAP nor an SQLite bag")
            for message in rows:
                if message.data.startswith(_ZSTD_MAGIC):  # CDR never starts like this.
                    reader = zstandard.ZstdDecompressor().stream_reader(message.data)
                    message = message._replace(data=read_up_to(reader, MAX_MESSAGE_BYTES))
                yield message

    def embedded_metadata(self) -> str | None:
        """Give the copy of `metadata.yaml` that rosbag2 puts into a file as it opens it."""
        with self._errors_as_bad_input():
            if self._first_bytes() == _SQLITE_MAGIC:
                with self._database() as database, contextlib.suppress(sqlite3.OperationalError):
                    rows = database.execute("SELECT metadata FROM metadata")
                    return next((row[0] for row in rows), None)
                return None
            with self._open() as stream:
                for record in McapFile(stream, self.path).records():
                    if isinstance(record, Metadata) and record.name == "rosbag2":
                        return record.metadata.get("serialized_metadata")
                    if isinstance(record, Message):
                        break
        return None

    @contextlib.contextmanager
    def _errors_as_bad_input(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BadInputError(f"cannot read {self.path}: {error.strerror}") from None
        except (sqlite3.Error, zstandard.ZstdError) as error:
            raise BadInputError(f"{self.path} is damaged: {error}") from None

    @contextlib.contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        """Open the file as a stream, which is decompressed if the whole file is compressed."""
        with self.path.open("rb") as file:
            if file.peek(4).startswith(_ZSTD_MAGIC):
                yield zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
            else:
                yield file

    def _first_bytes(self) -> bytes:
        with self._open() as stream:
            return read_up_to(stream, len(_SQLITE_MAGIC))

    def _note_topic(
        self, name: str, kind: str, encoding: str, wanted: Collection[str] | None
    ) -> str:
        """Remember a topic's type, and give its name with a leading slash.

        A wanted topic must be encoded as CDR.
        """
        topic = "/" + name.lstrip("/")
        self.types[topic] = kind
        if wanted and topic in wanted and encoding != "cdr":
            raise BadInputError(f"{self.path}: {topic} is encoded as {encoding}, not as cdr")
        return topic

    def _mcap_messages(self, topics: Collection[str] | None) -> Iterator[BagMessage]:
        schemas: dict[int, str] = {}
        channels: dict[int, tuple[str, str]] = {}
        with self._open() as stream:
            mcap = McapFile(stream, self.path, salvage=True)
            for record in mcap.records():
                if isinstance(record, Message):
                    if record.channel_id not in channels:
                        raise BadInputError(f"{self.path} is damaged: a message has no channel")
                    topic, kind = channels[record.channel_id]
                    if topics is None or topic in topics:
                        yield BagMessage(record.log_time, topic, kind, record.data)
                elif isinstance(record, Schema):
                    schemas[record.id] = record.name
                elif isinstance(record, Channel):
                    kind = schemas.get(record.schema_id, "")
                    topic = self._note_topic(record.topic, kind, record.message_encoding, topics)
                    channels[record.id] = topic, kind
                elif isinstance(record, Metadata) and record.name == METADATA_NAME:
                    raise BadInputError(f"{self.path} is a trace, not a bag; use fibril-sim replay")
        if mcap.cut_short:
            self._warn(f"{self.path} is cut short; it is read as far as it goes")

    @contextlib.contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """Open the SQLite database without writing to the user's file or beside it.

        A file that needs unpacking or recovery is first copied to a temporary folder.
        """
        possible_logs = [Path(f"{self.path}{suffix}") for suffix in ("-wal", "-journal")]
        logs = [log for log in possible_logs if os.path.isfile(log)]
        with self._open() as stream, tempfile.TemporaryDirectory() as scratch:
            address = self.path.absolute().as_uri() + "?immutable=1"
            if logs or not stream.seekable() or _partial_page_bytes(self.path):
                copy = Path(scratch, self.path.name)
                with copy.open("wb") as file:
                    shutil.copyfileobj(stream, file)
                os.truncate(copy, copy.stat().st_size - _partial_page_bytes(copy))
                for log in logs:
                    shutil.copyfile(log, Path(scratch, log.name))
                address = copy.as_uri()
            with contextlib.closing(
                sqlite3.connect(address, uri=True, check_same_thread=False)
            ) as db:
                db.execute("PRAGMA writable_schema = ON")  # Lets a truncated file open.
                db.execute("PRAGMA trusted_schema = OFF")
                yield db

    def _sqlite_messages(self, topics: Collection[str] | None) -> Iterator[BagMessage]:
        with self._database() as database:
            listed = database.execute("SELECT id, name, type, serialization_format FROM topics")
            names = {
                index: self._note_topic(name, kind, encoding, topics)
                for index, name, kind, encoding in listed
            }
            wanted = [int(i) for i, name in names.items() if topics is None or name in topics]
            query = "SELECT timestamp, topic_id, data FROM messages NOT INDEXED WHERE topic_id IN"
            try:
                for time_ns, index, data in database.execute(f"{query} ({str(wanted)[1:-1]})"):
                    if data is not None:
                        yield BagMessage(time_ns, names[index], self.types[names[index]], data)
            except sqlite3.DatabaseError as error:
                self._warn(f"{self.path} is cut short or damaged ({error}); it is read up to there")
