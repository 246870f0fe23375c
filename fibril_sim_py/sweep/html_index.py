"""A sweep's `index.html`, and the reports of its first failures."""

import html
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..core.data.time import format_s
from ..errors import BadInputError, SimulationError, counted
from ..trace.reader import Trace
from ..views.report import STYLE, report_page
from .job import Job
from .output_folder import SweepFolder, escaped, trace_name
from .results import Done, failures_by_cause, measures, pass_rate

MAX_REPORTS, MAX_ROWS, _MAX_COLUMNS = 5, 1000, 40


def write_pages(
    folder: SweepFolder,
    jobs: Sequence[Job],
    name: str,
    plugins: Sequence[Path],
    stop: threading.Event,
    warn: Callable[[str], None],
) -> None:
    """Each cause gets a report before any gets a second."""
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
    folder.write({"index.html": "\n".join(_index(folder.folder, done, len(jobs), name)).encode()})


def _text(value: object) -> str:
    return html.escape(escaped(f"{value:.6g}" if isinstance(value, float) else str(value)))


def _links(folder: Path, trace: str) -> str:
    files = {"report": trace.replace(".mcap", ".html"), "trace": trace}
    return " ".join(
        f'<a href="{f}">{label}</a>' for label, f in files.items() if (folder / f).exists()
    )


def _index(folder: Path, done: Done, planned: int, name: str) -> Iterator[str]:
    passed = sum(row.outcome == "passed" for _, row in done)
    yield f'<!doctype html><meta charset="utf-8"><title>{_text(name)}</title><style>{STYLE}</style>'
    yield f"<h1>{_text(name)}: {passed} of {planned} runs passed</h1>"
    yield f"<p>Pass rate: {pass_rate(done)}.</p>" if done else ""
    if (folder / "minimal.yaml").exists():
        manifest = '<a href="minimal.yaml">manifest</a>'
        yield f"<p>The smallest failure: {_links(folder, 'minimal.mcap')} {manifest}</p>"
    for cause, runs in failures_by_cause(done).items():
        yield f'<h2 class="bad">{counted(len(runs), "run")}: {_text(cause)}</h2>'
        yield from _table(folder, runs, with_messages=True)
    yield "<h2>Passed</h2>" if passed else ""
    yield from _table(folder, [pair for pair in done if pair[1].outcome == "passed"], False)
    yield f'<p>A table has {MAX_ROWS} runs at most; <a href="results.csv">the CSV</a> has all.</p>'


def _table(folder: Path, done: Done, with_messages: bool) -> Iterator[str]:
    rows = [
        {
            "run": job.run,
            "seed": job.seed,
            **job.variant.values,
            "time": format_s(row.session_time_ns),
        }
        | ({"message": row.message} if with_messages else {})
        | measures(row)
        for job, row in done[:MAX_ROWS]
    ]
    if columns := list(dict.fromkeys(itertools.chain(*rows)))[:_MAX_COLUMNS]:
        yield '<div class="wide"><table><tr><th>' + "".join(
            f"<th>{_text(name)}" for name in columns
        )
        for (job, _), cells in zip(done, rows, strict=False):
            own = "".join(f"<td>{_text(cells.get(name, ''))}" for name in columns)
            yield f"<tr><td>{_links(folder, trace_name(job))}{own}"
        yield "</table></div>"
