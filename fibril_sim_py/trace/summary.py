"""What a trace holds, read without simulating."""

from collections import Counter

from msgspec import Struct

from ..core.journal import Commit, Digest, Reset
from ..core.provenance import RunProvenance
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
            if episodes <= MOST_EPISODES_LISTED:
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
    )
