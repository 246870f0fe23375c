"""A sweep's rows as a table, and in sum."""

import math
from collections import defaultdict
from collections.abc import Sequence

from ..core.data.time import NS_PER_S
from .job import Job, RunResult

_Z = 1.959964  # For 95%.
Done = Sequence[tuple[Job, RunResult]]


def pass_rate(done: Done) -> str:
    """Give it with Wilson's interval, unless the seeds have only repeated the same runs."""
    runs, passed = len(done), sum(row.outcome == "passed" for _, row in done)
    points = {tuple(job.variant.texts.values()) for job, _ in done}
    different = {(*job.variant.texts.values(), *_result(row)) for job, row in done}
    if len(different) == len(points) < runs:
        return f"{passed / runs:.1%}, but every seed gave the same run, so this is no estimate"
    least, most = wilson_interval(passed, runs)
    return f"{passed / runs:.1%}, between {least:.1%} and {most:.1%} with 95% confidence"


def wilson_interval(passed: int, runs: int) -> tuple[float, float]:
    """It also holds where none or all have passed."""
    middle, spread = passed + _Z**2 / 2, _Z * math.sqrt(passed * (1 - passed / runs) + _Z**2 / 4)
    return abs(middle - spread) / (runs + _Z**2), min(1.0, (middle + spread) / (runs + _Z**2))


def _result(row: RunResult) -> tuple[object, ...]:
    return row.state_digest, row.message, row.standings, repr(row.drawn)


def failures_by_cause(done: Done) -> dict[str, list[tuple[Job, RunResult]]]:
    """The commonest first."""
    groups = defaultdict(list)
    for job, row in done:
        if row.outcome != "passed":
            groups[row.cause].append((job, row))
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def measures(row: RunResult) -> dict[str, object]:
    """By the name of their column."""
    repeats = {None: "unknown", "": "yes"}.get(row.not_repeatable, "no")
    cells: dict[str, object] = {"repeatable": repeats}
    cells |= {"warning": row.warning} if row.warning else {}
    cells |= {f"{robot} path_m": round(length_m, 4) for robot, length_m in row.paths_m.items()}
    for verdict in row.standings:
        own = {
            "met": "yes" if verdict.met else "no",
            "time_s": verdict.episode_time_ns / NS_PER_S,
            "margin": "" if verdict.margin is None else round(verdict.margin, 6),
            "unit": verdict.unit,
        }
        cells |= {f"{verdict.expectation} {key}": value for key, value in own.items()}
    return cells | {f"drawn {key}": value for key, value in row.drawn.items()}
