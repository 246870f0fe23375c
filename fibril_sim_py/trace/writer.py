"""Writes a trace, so that whatever has been written can be replayed."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from mcap.writer import Writer

from .._version import VERSION
from ..core.data import provenance
from ..core.data.stack_records import HeardMessage, HeardTopic, StackRecord
from ..core.outcome import Outcome
from ..core.plan import SimulationPlan
from ..core.trace_records import Digest
from ..errors import BadInputError, WriteError
from ..files.writing import Draft, check_is_unlocked, check_writable
from .digests import digested_fields
from .format import (
    ARCHIVE_NAME,
    FORMAT_VERSION,
    METADATA_NAME,
    STACK_TOPICS,
    TOPICS,
    Archive,
    Decisions,
    End,
    TraceRecord,
    to_yaml,
)
from .mcap_file import MAGIC

_TOPICS: dict[Any, str] = {**TOPICS, **STACK_TOPICS}


def check_trace_path(path: Path, overwrite: bool) -> None:
    """Raise `BadInputError` unless a trace may be written to `path`."""
    check_writable(path)
    if path.is_dir():
        raise BadInputError(f"{path} is a folder; a trace is one file, such as {path / 'run.mcap'}")
    if path.exists() and not (path.is_file() or path.is_char_device()):
        raise BadInputError(f"{path} is a pipe or the like; a trace needs a file")
    check_is_unlocked(path)
    if path.exists() and not overwrite:
        raise BadInputError(
            f"{path} exists; choose another path, or pass --overwrite (overwrite:=true)"
        )
    if path.exists() and not os.access(path, os.R_OK | os.W_OK):
        raise BadInputError(f"cannot write {path}: permission denied")
    if path.is_file() and path.stat().st_size and not is_trace(path):
        raise BadInputError(f"{path} is not a trace, so it is not overwritten")


def is_trace(path: Path) -> bool:
    """Tell whether a file is a trace.

    A bag's storage is MCAP too, but only a trace starts with our metadata.
    """
    with path.open("rb") as file:
        start = file.read(256)
    return start.startswith(MAGIC) and METADATA_NAME.encode() in start


def _archive(plan: SimulationPlan, ros_config: Any) -> Archive:
    decisions = Decisions(
        step_revision=plan.step_implementation.revision,
        device_revisions={d.type_name: d.kind.behaviour_revision for d in plan.devices},
        declared={d.id: d.declared_data for d in plan.devices if d.declared_data is not None},
        start=dict(plan.final.start) if plan.final else {},
        digested=digested_fields(plan),
    )
    return Archive(
        to_yaml(msgspec.msgpack.decode(plan.manifest)),
        to_yaml(ros_config) if ros_config else None,
        plan.source,
        decisions,
        plan.final.mjcf if plan.final else None,
    )


class TraceWriter:
    """Writes the records of a run to a trace file.

    The new trace replaces an earlier file only once it holds a step, or is closed.
    """

    def __init__(
        self, path: Path, plan: SimulationPlan, ros_config: Any = None, overwrite: bool = False
    ) -> None:
        check_trace_path(path, overwrite)
        self._path = path
        self._timestep_ns = plan.timestep_ns
        self._step = 0
        self._heard_channels: dict[tuple[HeardTopic, bool], int] = {}
        archive = _archive(plan, ros_config)
        self._draft = Draft(path, is_a_recording=True)
        self._file: BinaryIO | None = None
        with self._writing():
            self._file = self._draft.path.open("wb")
            self._mcap = Writer(self._file)
            self._mcap.start(library=f"fibril_sim_py {VERSION}")
            facts = {"format_version": str(FORMAT_VERSION), "timestep_ns": str(plan.timestep_ns)}
            self._mcap.add_metadata(METADATA_NAME, facts | provenance.to_strings(plan.provenance))
            self._mcap.add_attachment(0, 0, ARCHIVE_NAME, "application/zip", archive.pack())
            self._channels = {
                kind: self._register_channel(kind, name) for kind, name in _TOPICS.items()
            }
            self._mcap.flush()

    def write(self, records: Sequence[TraceRecord | StackRecord]) -> None:
        """Append records and flush them. After a failed write, this does nothing.

        The write that failed has already reported the error.
        """
        if not (records and self._file):
            return
        with self._writing():
            for record in records:
                if isinstance(record, Digest):
                    self._step = record.step
                time_ns = record.step * self._timestep_ns
                if isinstance(record, HeardMessage):
                    channel = self._heard_channel(record.topic, record.is_ours)
                    data = record.data
                else:
                    channel = self._channels[type(record)]
                    data = msgspec.json.encode(record)
                self._mcap.add_message(channel, time_ns, data, time_ns)
            self._mcap.flush()
            if self._step:
                self._draft.publish()

    def close(self, outcome: Outcome) -> None:
        """Write how the run ended, and finish the file."""
        if self._file:
            message = outcome.message.encode(errors="replace").decode()  # It may name any file.
            self.write([End(self._step, outcome.status, message)])
            with self._writing():
                self._mcap.finish()
                self._file.close()
                self._draft.publish()
            self.abandon()

    def _register_channel(self, kind: type, topic: str) -> int:
        """Register a topic with the JSON Schema of its record type, and give the channel's id."""
        schema = msgspec.json.schema(kind)
        definitions = schema["$defs"]
        inline = definitions.pop(kind.__name__)
        if definitions:  # Foxglove follows no references.
            inline["properties"]["lanes"]["additionalProperties"] = definitions["LaneDigest"]
        name = f"fibril_sim.{kind.__name__}"
        schema_id = self._mcap.register_schema(name, "jsonschema", msgspec.json.encode(inline))
        return self._mcap.register_channel(topic, "json", schema_id)

    def _heard_channel(self, topic: HeardTopic, is_ours: bool) -> int:
        """Give the id of a ROS topic's channel. A new one is registered with its definition."""
        if (topic, is_ours) not in self._heard_channels:
            text = (topic.definition or "").encode()
            schema_id = self._mcap.register_schema(topic.type, "ros2msg", text)
            facts = {
                "topic_type_hash": topic.type_hash,
                "durability": "transient_local" if topic.latched else "volatile",
                "sender": "simulator" if is_ours else "stack",
            }
            channel = self._mcap.register_channel(topic.name, "cdr", schema_id, facts)
            self._heard_channels[topic, is_ours] = channel
        return self._heard_channels[topic, is_ours]

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Turn an `OSError` into a `WriteError`, and abandon the file."""
        try:
            yield
        except OSError as error:
            self.abandon()
            kept = "; what it holds still replays" if self._draft.is_published else ""
            raise WriteError(
                f"cannot write the trace {self._path}: {error.strerror}{kept}"
            ) from None

    @property
    def would_replace(self) -> bool:
        return self._draft.would_replace

    def abandon(self) -> None:
        """Close the file without writing anything more."""
        file = self._file
        self._file = None
        if file:
            with contextlib.suppress(OSError):
                file.close()
        self._draft.close()
