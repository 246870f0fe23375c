"""What must hold of any run, whatever went wrong in it. Each check raises `BrokenError`."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fibril_sim_py import BadInputError, SimulationHostFrame
from fibril_sim_py.trace import ReplayResult, replay

from .draw import Draw
from .sabotage import DEAD_RENDERER

MAX_LOST_NS = 1_000_000_000
_LONGEST_WAY_NS = 350_000_000  # Of a sample: a turn of a lidar, then delay and jitter.


class BrokenError(Exception):
    """A promise."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise BrokenError(complaint)


def check_ending(drawn: Draw, error: str) -> None:
    """`error` is why the run failed, if it did."""
    expected = {"full disk": "File too large", "dead renderer": DEAD_RENDERER}.get(drawn.fault)
    require(not error or (expected and expected in error), f"the run failed: {error}")
    require(error or drawn.fault != "dead renderer", "the run passed without its renderer")


def replayed(trace: Path, seen_ns: int, is_whole: bool) -> tuple[int, list[SimulationHostFrame]]:
    """Gives how far the trace goes, and its frames. Somebody has seen the run up to `seen_ns`."""
    frames: list[SimulationHostFrame] = []
    try:
        result: ReplayResult = replay(trace, on_frame=frames.append)
    except BadInputError as error:  # One that holds no step yet is refused.
        require(not is_whole and seen_ns <= MAX_LOST_NS, f"the trace is refused: {error}")
        return 0, []
    require(result.identical, f"the replay differs: {result.difference}")
    require(not (is_whole and result.cut_short), "the trace of a whole run is cut short")
    lost_ns = seen_ns - result.session_time_ns
    require(lost_ns <= (0 if is_whole else MAX_LOST_NS), f"{lost_ns / 1e9} s are lost")
    return result.session_time_ns, frames


def check_agree(what: str, ours: Sequence[Any], theirs: Sequence[Any], is_whole: bool) -> None:
    """Where the run was cut, one may go further than the other."""
    pairs = itertools.zip_longest(ours, theirs) if is_whole else zip(ours, theirs, strict=False)
    for index, (one, other) in enumerate(pairs):
        counts = f"{len(ours)} against {len(theirs)}"
        require(one == other, f"{what} differ at {index}, of {counts}: {one!r:.99}, {other!r:.99}")


def check_no_gaps(drawn: Draw, frames: Sequence[SimulationHostFrame]) -> None:
    """By arithmetic alone, so it also finds what a run and its replay both lack."""
    rates_hz = {d["id"]: d["config"].get("rate_hz") for d in drawn.manifest["devices"]}
    for _, some in itertools.groupby(frames, lambda frame: frame.episode):
        times_ns: Mapping[str, list[int]] = defaultdict(list)
        for frame in some:
            start_ns = frame.session_time_ns - frame.episode_time_ns
            for output in frame.outputs:
                times_ns[output.device].append(output.nominal_time_ns - start_ns)
        for device, rate_hz in rates_hz.items():
            if rate_hz and device not in drawn.disturbed:
                got = [
                    round(time_ns * rate_hz / 1e9) for time_ns in dict.fromkeys(times_ns[device])
                ]
                least = int((frame.episode_time_ns - _LONGEST_WAY_NS) * rate_hz / 1e9)
                due = range(1, max(least, len(got)) + 1)
                check_agree(f"the samples of {device} and those due", got, due, True)
