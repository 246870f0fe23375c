"""Writes a sweep's `index.html`, and the reports of its first failures."""

import itertools
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.data.time import NS_PER_S
from ..errors import BadInputError, SimulationError, counted
from ..trace.reader import Trace
from ..views.pages import render
from ..views.report import Surroundings, report_page
from ..views.wording import rounded
from .job import Job
from .output_folder import SweepFolder, trace_name
from .results import Done, failures_by_cause, measures, pass_rate, pass_rates_by_value
from .results_csv import escaped

MAX_REPORTS = 50
MAX_ROWS = 1000
_MAX_KEYS = 6
_MAX_DETAILS = 60


def write_pages(
    folder: SweepFolder,
    jobs: Sequence[Job],
    name: str,
    plugins: Sequence[Path],
    stop: threading.Event,
    warn: Callable[[str], None],
) -> None:
    """Write the reports and the index. Each cause gets a report before any gets a second."""
    done = folder.done(jobs)
    in_turn = itertools.chain(*itertools.zip_longest(*failures_by_cause(done).values()))
    failed = [
        job for job, row in filter(None, in_turn) if row.outcome == "failed" and row.session_time_ns
    ]
    grids: dict[str, Mapping[str, str]] = {"minimal.mcap": {}} | {
        trace_name(job): job.variant.texts for job in failed[:MAX_REPORTS]
    }
    for file, values in grids.items():
        trace = folder.folder / file
        if trace.is_file() and not stop.is_set():
            links = {"all runs": "index.html", "its trace": file}
            surroundings = Surroundings(links, {_text(k): _text(v) for k, v in values.items()})
            try:
                page = report_page(Trace(trace), plugins, lambda share: None, surroundings).html
            except (BadInputError, SimulationError) as error:
                warn(f"there is no report of {trace}: {error}")
                continue
            folder.write({trace.with_suffix(".html").name: page.encode()})
    folder.write({"index.html": _index(folder.folder, done, len(jobs), name).encode()})


class _Row(NamedTuple):
    """Holds a run as the template shows it. Its `details` open under its `summary`."""

    links: dict[str, str]
    cells: list[str]
    summary: str
    details: list[str]


class _Table(NamedTuple):
    run_count: int
    columns: list[str]
    rows: list[_Row]


def _text(value: object) -> str:
    return escaped(f"{value:.4g}" if isinstance(value, float) else str(value))


def _links(folder: Path, trace: str, **more: str) -> dict[str, str]:
    """Give those files of a run that exist, by their labels."""
    files = {"report": trace.replace(".mcap", ".html"), "trace": trace, **more}
    return {label: file for label, file in files.items() if (folder / file).exists()}


def _index(folder: Path, done: Done, planned: int, name: str) -> str:
    passed = [(job, result) for job, result in done if result.outcome == "passed"]
    failures = [
        (_text(cause), _table(folder, runs, "failed at"))
        for cause, runs in failures_by_cause(done).items()
    ]
    return render(
        "sweep.html",
        name=_text(name),
        headline=_headline(done, planned),
        has_passed=len(passed) == planned,
        max_reports=MAX_REPORTS,
        planned=planned,
        pass_rate=pass_rate(done) if done else "",
        rates=[(_text(value), rate) for value, rate in pass_rates_by_value(done)[:MAX_ROWS]],
        smallest=_links(folder, "minimal.mcap", manifest="minimal.yaml"),
        failures=failures,
        passed=_table(folder, passed, "ended at"),
        max_rows=MAX_ROWS,
    )


def _headline(done: Done, planned: int) -> str:
    """Say in one sentence how many runs have failed, and of what most often."""
    causes = failures_by_cause(done)
    if not causes:
        return f"{len(done)} of {counted(planned, 'run')} passed, and none failed."
    cause, runs = next(iter(causes.items()))
    failed = f"{sum(map(len, causes.values()))} of {counted(planned, 'run')} failed"
    return _text(f"{failed}, {'all' if len(causes) == 1 else len(runs)} of them since {cause}.")


def _table(folder: Path, done: Done, time_column: str) -> _Table:
    keys = list(done[0][0].variant.texts)[:_MAX_KEYS] if done else []
    rows = []
    for job, result in done[:MAX_ROWS]:
        values = (
            job.run,
            job.seed,
            *(job.variant.texts[key] for key in keys),
            f"{result.failed_ns / NS_PER_S:.2f} s",
        )
        measured = (f"{name}: {_text(value)}" for name, value in measures(result).items())
        details = list(map(_text, itertools.islice(measured, _MAX_DETAILS)))
        summary = _text(rounded(result.message)) or "measures"
        rows.append(
            _Row(_links(folder, trace_name(job)), list(map(_text, values)), summary, details)
        )
    return _Table(len(done), list(map(_text, ("run", "seed", *keys, time_column))), rows)
