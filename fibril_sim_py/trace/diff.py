"""Finds how two traces differ, without simulating."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import structs

from ..core.trace_records import INPUTS_LANE, OUTPUT_LANE, Commit, Digest, Reset
from ..manifest.parse.manifest import parse_manifest
from .compare import Comparison, Difference, describe_lane
from .reader import Trace
from .restore import device_revision, step_revision


def setup_differences(first: Trace, second: Trace) -> list[str]:
    """List the differences between two traces' manifests, provenance and behaviour revisions."""
    ours, theirs = (structs.asdict(trace.provenance) for trace in (first, second))
    for shown_with_the_manifest in ("manifest_hash", "seed"):
        del ours[shown_with_the_manifest], theirs[shown_with_the_manifest]
    return [
        *_changes(first.manifest().data, second.manifest().data, "manifest"),
        *_changes(ours, theirs, "provenance"),
        *_changes(_revisions(first), _revisions(second), "revision"),
    ]


def can_compare_outputs(first: Trace, second: Trace) -> bool:
    """Tell whether both traces' digests cover the same fields, in each schema that both have."""
    ours = first.archive.decisions
    theirs = second.archive.decisions
    if not (ours and theirs):
        return ours is theirs
    return all(
        theirs.digested.get(name, fields) == fields for name, fields in ours.digested.items()
    )


def _revisions(trace: Trace) -> dict[str, int]:
    types = [entry.type for entry in parse_manifest(trace.manifest()).devices]
    return {"step": step_revision(trace)} | {name: device_revision(trace, name) for name in types}


def _changes(ours: Any, theirs: Any, path: str) -> Iterator[str]:
    """Yield a line for each place at which two nested structures differ."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in {**ours, **theirs}:
            yield from _changes(ours.get(key), theirs.get(key), f"{path}.{key}")
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, (our_item, their_item) in enumerate(zip(ours, theirs, strict=True)):
            yield from _changes(our_item, their_item, f"{path}[{index}]")
    elif ours != theirs:
        yield f"{path}: {str(ours)[:64]} against {str(theirs)[:64]}"


def first_difference(first: Trace, second: Trace) -> Difference | None:
    """Give the first step at which the inputs, states or outputs of two traces differ."""
    first.check_has_steps()
    second.check_has_steps()
    if first.timestep_ns != second.timestep_ns:
        return Difference(0, 0, "the timesteps differ")
    comparison = Comparison()
    streams = [first.records(), second.records()]
    events: list[deque[Commit | Reset]] = [deque(), deque()]
    with_outputs = can_compare_outputs(first, second)

    def read_block(side: int) -> bool:
        for record in streams[side]:
            if isinstance(record, Digest):
                comparison.add(side, record if with_outputs else _without_outputs(record))
                return True
            if isinstance(record, Commit):
                events[side].append(structs.replace(record, id=""))
            elif isinstance(record, Reset):
                events[side].append(record)
        return False

    def at(step: int, what: str) -> Difference:
        return Difference(step, step * first.timestep_ns, what)

    while True:
        side = comparison.steps.index(min(comparison.steps))  # Read from the one that is behind.
        if not read_block(side):
            break
        while all(events) and events[0][0] == events[1][0]:
            events[0].popleft()
            events[1].popleft()
        found = comparison.first_difference()
        step = min((queue[0].step for queue in events if queue), default=None)
        if step is not None and step < min(comparison.steps) and (not found or step <= found.step):
            ours, theirs = (_describe(q[0] if q and q[0].step == step else None) for q in events)
            return at(step, f"{describe_lane(INPUTS_LANE)}: {ours} against {theirs}")
        if found:
            return at(found.step, describe_lane(found.lane))
    if comparison.steps[0] != comparison.steps[1] or read_block(1 - side):
        shorter = "second" if side else "first"
        return at(comparison.steps[side], f"the {shorter} run ends; equal so far")
    return None


def _without_outputs(digest: Digest) -> Digest:
    lanes = {name: lane for name, lane in digest.lanes.items() if not name.startswith(OUTPUT_LANE)}
    return Digest(digest.step, lanes)


def _describe(event: Commit | Reset | None) -> str:
    if not isinstance(event, Commit):
        return "a reset" if event else "nothing"
    try:
        return f"{event.device} {str(msgspec.msgpack.decode(event.payload))[:500]}"
    except (msgspec.DecodeError, UnicodeDecodeError):
        return f"{event.device} {event.payload[:32].hex()}"
