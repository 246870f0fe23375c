"""Writes a sweep's `index.html`, and the reports of its first failures."""

import itertools
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.data.time import format_s
from ..errors import BadInputError, SimulationError
from ..trace.reader import Trace
from ..views.pages import render
from ..views.report import report_page
from .job import Job
from .output_folder import SweepFolder, trace_name
from .results import Done, failures_by_cause, measures, pass_rate, pass_rates_by_value
from .results_csv import escaped

MAX_REPORTS = 5
MAX_ROWS = 1000
_MAX_COLUMNS = 40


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
    traces = [
        trace_name(job)
        for job, row in filter(None, in_turn)
        if row.outcome == "failed" and row.session_time_ns
    ]
    for trace in (folder.folder / file for file in ("minimal.mcap", *traces[:MAX_REPORTS])):
        if trace.is_file() and not stop.is_set():
            try:
                page = report_page(Trace(trace), plugins, lambda share: None).html
            except (BadInputError, SimulationError) as error:
                warn(f"there is no report of {trace}: {error}")
                continue
            folder.write({trace.with_suffix(".html").name: page.encode()})
    folder.write({"index.html": _index(folder.folder, done, len(jobs), name).encode()})


class _Table(NamedTuple):
    """Holds some runs as the template shows them. A row has a run's links, and its cells."""

    run_count: int
    columns: list[str]
    rows: list[tuple[dict[str, str], list[str]]]


def _text(value: object) -> str:
    return escaped(f"{value:.6g}" if isinstance(value, float) else str(value))


def _links(folder: Path, trace: str, **more: str) -> dict[str, str]:
    """Give those files of a run that exist, by their labels."""
    files = {"report": trace.replace(".mcap", ".html"), "trace": trace, **more}
    return {label: file for label, file in files.items() if (folder / file).exists()}


def _index(folder: Path, done: Done, planned: int, name: str) -> str:
    passed = [(job, result) for job, result in done if result.outcome == "passed"]
    failures = [
        (_text(cause), _table(folder, runs, with_messages=True))
        for cause, runs in failures_by_cause(done).items()
    ]
    return render(
        "sweep.html",
        name=_text(name),
        planned=planned,
        pass_rate=pass_rate(done) if done else "",
        rates=[(_text(value), rate) for value, rate in pass_rates_by_value(done)[:MAX_ROWS]],
        smallest=_links(folder, "minimal.mcap", manifest="minimal.yaml"),
        failures=failures,
        passed=_table(folder, passed, with_messages=False),
        max_rows=MAX_ROWS,
    )


def _table(folder: Path, done: Done, with_messages: bool) -> _Table:
    links = []
    runs = []
    for job, result in done[:MAX_ROWS]:
        values: dict[str, object] = {"run": job.run, "seed": job.seed, **job.variant.values}
        values["time"] = format_s(result.session_time_ns)
        if with_messages:
            values["message"] = result.message
        runs.append(values | measures(result))
        links.append(_links(folder, trace_name(job)))
    columns = list(dict.fromkeys(itertools.chain(*runs)))[:_MAX_COLUMNS]
    cells = [[_text(values.get(column, "")) for column in columns] for values in runs]
    return _Table(len(done), list(map(_text, columns)), list(zip(links, cells, strict=True)))
