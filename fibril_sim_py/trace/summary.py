"""Summarises what a trace holds, without simulating."""

from collections import Counter
from typing import Any

from msgspec import Struct

from ..core.data.events import VERBS, WORLD, brief, read_event
from ..core.data.provenance import RunProvenance
from ..core.data.stack_records import HeardMessage, MissionEvent, Thinned
from ..core.trace_records import Commit, Digest, Reset
from ..errors import InputRefusedError
from .format import End
from .reader import Trace

MAX_EPISODES_LISTED = MAX_EVENTS_LISTED = 10_000


class InputCount(Struct, frozen=True):
    """Counts the commands of one schema that a device got, scripted or live."""

    device: str
    schema: str
    scripted: bool
    count: int


class EventInfo(Struct, frozen=True):
    """Describes one recorded event. Its `number` counts from 1."""

    number: int
    time_ns: int
    verb: str
    keys: dict[str, Any]
    scripted: bool
    id: str

    @property
    def title(self) -> str:
        return f"{self.id} ({self.verb})" if self.id else self.verb


class TopicCount(Struct):
    """Counts the messages of a ROS topic that a trace holds, and those that it has left out."""

    topic: str
    type: str
    count: int = 0
    size_bytes: int = 0
    left_out: int = 0


class TraceInfo(Struct, frozen=True):
    """Summarises a trace. `end` is None if the trace is cut short."""

    format_version: int
    provenance: RunProvenance
    timestep_ns: int
    steps: int
    episodes: int
    episode_starts_ns: list[int]
    inputs: list[InputCount]
    end: End | None
    event_count: int
    events: list[EventInfo]


def summarise(trace: Trace) -> TraceInfo:
    steps = 0
    episodes = 1
    starts = [0]
    end = None
    inputs: Counter[tuple[str, str, bool]] = Counter()
    event_count = 0
    events = []
    for record in trace.records():
        if isinstance(record, Commit) and record.device == WORLD:
            event_count += 1
            if event_count <= MAX_EVENTS_LISTED:
                events.append(_event(trace, record, event_count))
        elif isinstance(record, Commit):
            inputs[record.device, record.schema, record.scripted] += 1
        elif isinstance(record, Reset):
            episodes += 1
            if episodes <= MAX_EPISODES_LISTED:
                starts.append(record.step * trace.timestep_ns)
        elif isinstance(record, Digest):
            steps = record.step
        elif isinstance(record, End):
            end = record
    counts = [InputCount(*key, count) for key, count in inputs.items()]
    return TraceInfo(
        trace.format_version,
        trace.provenance,
        trace.timestep_ns,
        steps,
        episodes,
        starts,
        counts,
        end,
        event_count,
        events,
    )


class StackInfo(Struct, frozen=True):
    """Summarises the stack's side of a trace."""

    topics: list[TopicCount]
    mission: list[MissionEvent]


def summarise_stack(trace: Trace) -> StackInfo:
    topics: dict[str, TopicCount] = {}
    mission: list[MissionEvent] = []
    for record in trace.stack_records():
        if isinstance(record, HeardMessage):
            name = record.topic.name
            entry = topics.setdefault(name, TopicCount(name, record.topic.type))
            entry.count += 1
            entry.size_bytes += len(record.data)
        elif isinstance(record, Thinned):
            topics.setdefault(record.topic, TopicCount(record.topic, "")).left_out = record.count
        elif isinstance(record, MissionEvent) and record.state != "waiting":
            mission.append(record)
            del mission[MAX_EVENTS_LISTED:]
    return StackInfo([topics[name] for name in sorted(topics)], mission)


def _event(trace: Trace, commit: Commit, number: int) -> EventInfo:
    try:
        event = read_event(commit.schema, commit.payload, 0, commit.scripted).payload
    except InputRefusedError as error:
        raise trace.damaged(f"the event at step {commit.step}: {error}") from None
    time_ns = commit.step * trace.timestep_ns
    return EventInfo(number, time_ns, VERBS[type(event)], brief(event), commit.scripted, commit.id)
