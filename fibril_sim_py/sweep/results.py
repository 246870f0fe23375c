"""Summarises a sweep's results, and gives the columns of their table."""

import math
from collections import defaultdict
from collections.abc import Sequence

from ..core.data.time import NS_PER_S
from .job import Job, RunResult

_Z = 1.959964  # The normal quantile for 95% confidence.
Done = Sequence[tuple[Job, RunResult]]


def pass_rate(done: Done) -> str:
    """Describe the pass rate, with Wilson's interval unless every seed gave the same run."""
    runs = len(done)
    passed = sum(row.outcome == "passed" for _, row in done)
    points = {tuple(job.variant.texts.values()) for job, _ in done}
    different = {(*job.variant.texts.values(), *_result(row)) for job, row in done}
    if len(different) == len(points) < runs:
        return f"{passed / runs:.1%}, but every seed gave the same run, so this is no estimate"
    lower, upper = wilson_interval(passed, runs)
    return f"{passed / runs:.1%}, between {lower:.1%} and {upper:.1%} with 95% confidence"


def pass_rates_by_value(done: Done) -> list[tuple[str, str]]:
    """Describe the pass rate for each `KEY=VALUE` of the grid, where a key has several values."""
    groups: dict[str, dict[str, list[tuple[Job, RunResult]]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for job, row in done:
        for key, text in job.variant.texts.items():
            groups[key][text].append((job, row))
    return [
        (f"{key}={text}", pass_rate(runs))
        for key, values in groups.items()
        if len(values) > 1
        for text, runs in values.items()
    ]


def wilson_interval(passed: int, runs: int) -> tuple[float, float]:
    """Give the 95% Wilson interval of a pass rate. It also holds if none or all have passed."""
    middle = passed + _Z**2 / 2
    spread = _Z * math.sqrt(passed * (1 - passed / runs) + _Z**2 / 4)
    lower = abs(middle - spread) / (runs + _Z**2)
    upper = min(1.0, (middle + spread) / (runs + _Z**2))
    return lower, upper


def _result(row: RunResult) -> tuple[object, ...]:
    """Give the fields that tell whether two runs went the same way."""
    return row.state_digest, row.message, row.standings, repr(row.drawn)


def failures_by_cause(done: Done) -> dict[str, list[tuple[Job, RunResult]]]:
    """Group the runs that did not pass by their cause, with the commonest cause first."""
    groups = defaultdict(list)
    for job, row in done:
        if row.outcome != "passed":
            groups[row.cause].append((job, row))
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def measures(row: RunResult) -> dict[str, object]:
    """Give a run's measurements, by the names of their columns."""
    repeats = {None: "unknown", "": "yes"}.get(row.not_repeatable, "no")
    cells: dict[str, object] = {"repeatable": repeats}
    if row.cpu_load is not None:
        cells["stack_cpu_per_s"] = round(row.cpu_load, 3)
    if row.warning:
        cells["warning"] = row.warning
    cells |= {f"{robot} path_m": round(length_m, 4) for robot, length_m in row.paths_m.items()}
    for verdict in row.standings:
        fields = {
            "met": "yes" if verdict.met else "no",
            "time_s": verdict.episode_time_ns / NS_PER_S,
            "margin": "" if verdict.margin is None else round(verdict.margin, 6),
            "unit": verdict.unit,
        }
        fields |= {name: round(value, 4) for name, value in verdict.measures}
        cells |= {f"{verdict.expectation} {key}": value for key, value in fields.items()}
    return cells | {f"drawn {key}": value for key, value in row.drawn.items()}
