"""Opens a trace, whole or cut short."""

import os
from collections.abc import Iterator

import msgspec
from mcap.records import Attachment, Channel, Message, Metadata, Schema

from ..core.data import provenance
from ..core.data.provenance import RunProvenance
from ..core.data.stack_records import HeardMessage, HeardTopic, Log, StackRecord
from ..core.trace_records import STATE_LANE, Digest
from ..errors import BadInputError
from ..files.reading import read_bytes, user_path
from ..files.yaml_document import Document
from . import mcap_file
from .format import (
    ARCHIVE_NAME,
    FORMAT_VERSION,
    METADATA_NAME,
    STACK_TOPICS,
    TOPICS,
    Archive,
    End,
    TraceRecord,
)

_DECODERS = {topic: msgspec.json.Decoder(kind) for kind, topic in TOPICS.items()}
_STACK_DECODERS: dict[str, msgspec.json.Decoder[StackRecord]] = {
    topic: msgspec.json.Decoder(kind) for kind, topic in STACK_TOPICS.items()
}


def _heard_topic(channel: Channel, schema: Schema) -> HeardTopic:
    return HeardTopic(
        channel.topic,
        schema.name,
        schema.data.decode(errors="replace"),
        channel.metadata.get("topic_type_hash", ""),
        channel.metadata.get("durability") == "transient_local",
    )


class Trace:
    """Reads a trace file: its header at once, and its records on demand."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = user_path(path)
        self.bytes_read = 0
        self._cut_short = False  # It is known once the file has been read to its end.
        if os.path.isdir(self.path):
            raise BadInputError(f"{self.path} is a folder; a bag goes to run --input-bag")
        if not os.path.isfile(self.path):
            read_bytes(self.path, 0)  # Says what is wrong with the path.
        facts, packed = self._header()
        numbers = [facts.get(key, "") for key in ("format_version", "timestep_ns")]
        if not all(number.isdecimal() and len(number) < 20 for number in numbers):
            raise self.damaged("its format version or timestep is not a number")
        self.format_version, self.timestep_ns = map(int, numbers)
        if self.format_version > FORMAT_VERSION:
            raise BadInputError(
                f"{self.path} has trace format {self.format_version}, and this version reads "
                f"up to {FORMAT_VERSION}; upgrade fibril_sim_py"
            )
        try:
            self.archive = Archive.unpack(packed)
        except BadInputError as error:
            raise self.damaged(str(error)) from None
        if (self.archive.decisions is None) != (self.format_version == 1):
            raise self.damaged(f"its {ARCHIVE_NAME} is not that of format {self.format_version}")
        self.provenance = provenance.from_strings(facts) or RunProvenance()

    def damaged(self, cause: str) -> BadInputError:
        """Make the error that says that this trace is damaged."""
        return BadInputError(f"{self.path} is damaged: {cause}")

    def ros_config(self) -> Document | None:
        text = self.archive.ros_yaml
        return None if text is None else self._document(text, "ros.yaml")

    def manifest(self) -> Document:
        return self._document(self.archive.manifest_yaml, "manifest.yaml")

    def check_has_steps(self) -> None:
        """Raise `BadInputError` if the trace holds no digest of any step."""
        if not any(isinstance(record, Digest) for record in self.records()):
            raise BadInputError(
                f"{self.path} holds no whole step; it is cut short, or its run never began"
            )

    def records(self) -> Iterator[TraceRecord]:
        """Yield the records that a replay needs, and check that no step lacks a digest."""
        topics: dict[int, str] = {}
        step = sealed = 0
        for record in self._mcap_records():
            if isinstance(record, Channel) and record.message_encoding != "cdr":
                topics[record.id] = record.topic
            elif isinstance(record, Message) and topics.get(record.channel_id) in _DECODERS:
                try:
                    decoded: TraceRecord = _DECODERS[topics[record.channel_id]].decode(record.data)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    raise self.damaged(f"a record after step {step}: {error}") from None
                if isinstance(decoded, Digest):
                    state = decoded.lanes.get(STATE_LANE)
                    marked_steps = len(state.marks) // 2 if state else 0
                    if not 0 < decoded.step - sealed <= marked_steps + 1:
                        raise self.damaged(f"steps are missing after step {sealed}")
                    sealed = decoded.step
                elif isinstance(decoded, End) and decoded.step > sealed:
                    raise self.damaged(f"it has no digest after step {sealed}, of {decoded.step}")
                step = decoded.step
                yield decoded

    def logs(self) -> Iterator[Log]:
        """Yield the lines that the nodes logged or printed."""
        return (record for record in self.stack_records() if isinstance(record, Log))

    def stack_records(self) -> Iterator[StackRecord]:
        """Yield what the stack said, in the order in which it came."""
        schemas: dict[int, Schema] = {}
        decoders: dict[int, msgspec.json.Decoder[StackRecord]] = {}
        heard: dict[int, tuple[HeardTopic, bool]] = {}
        for record in self._mcap_records(shows_progress=False):
            if isinstance(record, Schema):
                schemas[record.id] = record
            elif isinstance(record, Channel) and record.message_encoding == "cdr":
                if record.schema_id not in schemas:
                    raise self.damaged(f"{record.topic} has no message definition")
                topic = _heard_topic(record, schemas[record.schema_id])
                heard[record.id] = topic, record.metadata.get("sender") == "simulator"
            elif isinstance(record, Channel) and record.topic in _STACK_DECODERS:
                decoders[record.id] = _STACK_DECODERS[record.topic]
            elif isinstance(record, Message) and record.channel_id in heard:
                topic, is_ours = heard[record.channel_id]
                step = record.log_time // max(self.timestep_ns, 1)
                yield HeardMessage(step, topic, record.data, is_ours)
            elif isinstance(record, Message) and record.channel_id in decoders:
                try:
                    yield decoders[record.channel_id].decode(record.data)
                except (msgspec.DecodeError, UnicodeDecodeError) as error:
                    raise self.damaged(f"a log or another record of the stack: {error}") from None

    def _document(self, text: str, name: str) -> Document:
        if self.format_version == 1:
            from ..compat.v1.stored_yaml import parse_stored_yaml

            return parse_stored_yaml(text, f"{self.path}[{name}]")
        return Document.parse(text, f"{self.path}[{name}]", from_trace=True)

    def _header(self) -> tuple[dict[str, str], bytes]:
        """Give the trace's metadata and its packed archive."""
        facts = packed = None
        is_bag = False
        for record in self._mcap_records():
            if isinstance(record, Metadata) and record.name == METADATA_NAME:
                facts = record.metadata
            elif isinstance(record, Attachment) and record.name == ARCHIVE_NAME:
                packed = record.data
            elif isinstance(record, Channel) and record.topic not in _DECODERS:
                is_bag = record.message_encoding == "cdr"
                break
            if facts is not None and packed is not None:
                return facts, packed
        else:
            if self._cut_short:
                raise BadInputError(
                    f"{self.path} is cut short inside its header: nothing to replay"
                )
        kind = "a ROS bag (it goes to run --input-bag), not" if is_bag else "not"
        raise BadInputError(f"{self.path} is {kind} a fibril_sim trace")

    def _mcap_records(self, shows_progress: bool = True) -> Iterator[mcap_file.Record]:
        try:
            with self.path.open("rb") as file:
                mcap = mcap_file.McapFile(file, self.path)
                for record in mcap.records():
                    if shows_progress:
                        self.bytes_read = file.tell()
                    yield record
                self._cut_short = mcap.cut_short
        except OSError as error:
            raise BadInputError(f"cannot read {self.path}: {error.strerror}") from None
