"""Writes a sweep's results as `results.csv`, in which a user's text stays text."""

import csv
import io
import json
import re
from collections.abc import Callable

from ..core.data.time import NS_PER_S
from .job import Job
from .results import Done, measures


def escaped(text: str) -> str:
    """Escape each control character as Python would, so that a row is one plain line."""
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], text
    )


def _cell(value: object) -> object:
    """Format a value for the CSV file. Quote text that a spreadsheet would run as a formula."""
    if not isinstance(value, str):
        return value if isinstance(value, int | float) else json.dumps(value)
    value = escaped(value)
    return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value


def results_csv(done: Done, trace_of: Callable[[Job], str]) -> str:
    """Give the file's text. `trace_of` names a job's trace, or gives "" if it has none."""
    first_job, _ = done[0]
    with io.StringIO(newline="") as file:
        table = csv.writer(file)
        keys = map(_cell, first_job.variant.values)
        columns = list(dict.fromkeys(name for _, row in done for name in measures(row)))
        usual = ["run", "seed", *keys, "outcome", "time_s", "state_digest", "trace", "message"]
        table.writerow([*usual, *map(_cell, columns)])
        for job, row in done:
            facts = (row.outcome, row.session_time_ns / NS_PER_S, row.state_digest)
            cells = (job.run, job.seed, *job.variant.values.values(), *facts)
            measured = measures(row)
            more = (measured.get(name, "") for name in columns)
            table.writerow(map(_cell, (*cells, trace_of(job), row.message, *more)))
        return file.getvalue()
