"""Finds the first step at which two series of digests differ."""

import itertools
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ..core.data.time import format_s
from ..core.trace_records import INPUTS_LANE, OUTPUT_LANE, STATE_LANE, Digest


class Difference(Struct, frozen=True):
    """Tells where and how two runs first differ.

    `step` counts the steps before the one that differs, which starts at `session_time_ns`.
    """

    step: int
    session_time_ns: int
    what: str

    def __str__(self) -> str:
        return f"step {self.step} ({format_s(self.session_time_ns)}): {self.what}"


def describe_lane(lane: str) -> str:
    """Say in words what differs when this lane of the digests does."""
    if lane == INPUTS_LANE:
        return "the committed input differs"
    if lane == STATE_LANE:
        return "the state (positions and velocities) differs"
    return f'the output of device "{lane.removeprefix(OUTPUT_LANE)}" differs'


class LaneDifference(NamedTuple):
    """Names a lane of the digests, and the first step at which it differs."""

    step: int
    lane: str


def _causes_first(found: LaneDifference) -> tuple[int, int, str]:
    """Give a sort key by which, within a step, inputs come first, then the state, then outputs."""
    return found.step, {INPUTS_LANE: 0, STATE_LANE: 1}.get(found.lane, 2), found.lane


class Comparison:
    """Compares the digests of two runs, which are called sides 0 and 1.

    The two sides may close their digests at different steps.
    """

    def __init__(self, first_step: int = 0) -> None:
        self.steps = [first_step, first_step]
        self._marks: list[dict[str, deque[tuple[int, int]]]] = [
            defaultdict(deque),
            defaultdict(deque),
        ]

    def add(self, side: int, digest: Digest) -> None:
        first = self.steps[side]
        for name, lane in digest.lanes.items():
            steps: Iterator[int] = itertools.count(first)
            if name != STATE_LANE:
                steps = (first + offset for offset in itertools.accumulate(lane.gaps))
            marks = np.frombuffer(lane.marks, "<u2", len(lane.marks) // 2).tolist()
            self._marks[side][name].extend(zip(steps, marks, strict=False))
        self.steps[side] = digest.step

    def first_difference(self) -> LaneDifference | None:
        """Give the first difference among the steps that both sides have reached."""
        end = min(self.steps)
        found = []
        for lane in sorted({*self._marks[0], *self._marks[1]}):
            ours = self._marks[0][lane]
            theirs = self._marks[1][lane]
            while ours and theirs and ours[0] == theirs[0]:
                ours.popleft()
                theirs.popleft()
            unmatched_steps = [marks[0][0] for marks in (ours, theirs) if marks]
            if unmatched_steps and min(unmatched_steps) < end:
                found.append(LaneDifference(min(unmatched_steps), lane))
        return min(found, key=_causes_first, default=None)
