"""What a trace holds, and how two differ, read without simulating."""

from collections import Counter, deque
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, structs

from ..core.journal import INPUTS_LANE, Commit, Digest, Reset
from ..core.provenance import RunProvenance
from .compare import Comparison, Difference, describe_lane
from .format import End
from .reader import Trace

MOST_EPISODES_LISTED = 10_000


class InputCount(Struct, frozen=True):
    device: str
    schema: str
    scripted: bool
    count: int


class TraceInfo(Struct, frozen=True):
    format_version: int
    provenance: RunProvenance
    timestep_ns: int
    steps: int
    episodes: int
    episode_starts_ns: list[int]
    inputs: list[InputCount]
    end: End | None


def summarise(trace: Trace) -> TraceInfo:
    steps, episodes, starts, end = 0, 1, [0], None
    inputs: Counter[tuple[str, str, bool]] = Counter()
    for record in trace.records():
        if isinstance(record, Commit):
            inputs[record.device, record.schema, record.scripted] += 1
        elif isinstance(record, Reset):
            episodes += 1
            starts += [record.step * trace.timestep_ns] * (episodes <= MOST_EPISODES_LISTED)
        elif isinstance(record, Digest):
            steps = record.step
        else:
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
    )


def setup_differences(first: Trace, second: Trace) -> list[str]:
    ours, theirs = (structs.asdict(trace.provenance) for trace in (first, second))
    ours["manifest_hash"] = theirs["manifest_hash"] = ours["seed"] = theirs["seed"] = None
    return [
        *_changes(first.manifest().data, second.manifest().data, "manifest"),
        *_changes(ours, theirs, "provenance"),
    ]


def _changes(ours: Any, theirs: Any, path: str) -> Iterator[str]:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in {**ours, **theirs}:
            yield from _changes(ours.get(key), theirs.get(key), f"{path}.{key}")
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            yield from _changes(pair[0], pair[1], f"{path}[{index}]")
    elif ours != theirs:
        yield f"{path}: {str(ours)[:64]} against {str(theirs)[:64]}"


def first_difference(first: Trace, second: Trace) -> Difference | None:
    if first.timestep_ns != second.timestep_ns:
        return Difference(0, 0, "the timesteps differ")
    comparison, streams = Comparison(), [first.records(), second.records()]
    events: list[deque[Commit | Reset]] = [deque(), deque()]

    def read_block(side: int) -> bool:
        for record in streams[side]:
            if isinstance(record, Digest):
                comparison.add(side, record)
                return True
            if not isinstance(record, End):
                events[side].append(record)
        return False

    def at(step: int, what: str) -> Difference:
        return Difference(step, step * first.timestep_ns, what)

    while read_block(side := comparison.steps.index(min(comparison.steps))):
        while all(events) and events[0][0] == events[1][0]:
            events[0].popleft()
            events[1].popleft()
        found = comparison.first_difference()
        step = min((queue[0].step for queue in events if queue), default=None)
        if step is not None and step < min(comparison.steps) and (not found or step <= found[0]):
            ours, theirs = (_describe(q[0] if q and q[0].step == step else None) for q in events)
            return at(step, f"{describe_lane(INPUTS_LANE)}: {ours} against {theirs}")
        if found:
            return at(found[0], describe_lane(found[1]))
    if comparison.steps[0] != comparison.steps[1] or read_block(1 - side):
        return at(comparison.steps[side], f"the {('first', 'second')[side]} run ends; equal so far")
    return None


def _describe(event: Commit | Reset | None) -> str:
    if not isinstance(event, Commit):
        return "a reset" if event else "nothing"
    try:
        return f"{event.device} {msgspec.msgpack.decode(event.payload)}"
    except (msgspec.DecodeError, UnicodeDecodeError):
        return f"{event.device} {event.payload[:32].hex()}"
