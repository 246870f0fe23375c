"""Implements `fibril-sim compare`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from ..errors import BadInputError, counted
from ..files.reading import user_path
from ..files.writing import check_is_free, write_files
from ..sweep.comparison import Comparison, listed
from ..sweep.stored_results import read_results
from ..views.pages import render
from .signals import FAILED
from .terminal import say, warn

_MAX_RUNS_SHOWN = 20
_MAX_ROWS = 1000


def compare_sweeps(first: Path, second: Path, out: Path | None, overwrite: bool) -> None:
    """Print how a sweep differs from an earlier one, and exit with a failure if it is worse."""
    page = user_path(out) if out else None
    if page:
        if page.suffix.lower() != ".html":
            raise BadInputError(f"--out must end in .html, and {page} does not")
        check_is_free(page, overwrite, [])
    comparison = Comparison(read_results(user_path(first)), read_results(user_path(second)))
    for folder, alone in ((first, comparison.only_in_a), (second, comparison.only_in_b)):
        if alone:
            warn(f"only {folder} has {counted(len(alone), 'run')}, left out here: {listed(alone)}")
    for line in _lines(comparison):
        say(line)
    if page:
        names = {"A": str(first), "B": str(second)}
        html = render(
            "comparison.html",
            name=f"{second} against {first}",
            headline=comparison.summary(),
            has_passed=not comparison.regressions(),
            comparison=comparison,
            names=names,
            max_rows=_MAX_ROWS,
        )
        write_files({page: html.encode(errors="replace")})
        say(f"wrote {page}")
    say(comparison.summary())
    if comparison.regressions():
        sys.exit(FAILED)


def _lines(comparison: Comparison) -> Iterator[str]:
    pairs = comparison.pairs
    passed = [sum(runs[key].has_passed for key in pairs) for runs in (comparison.a, comparison.b)]
    yield f"of {counted(len(pairs), 'run')}, {passed[0]} passed in A and {passed[1]} in B"
    if comparison.newly_failed:
        yield f"newly failing: {len(comparison.newly_failed)} (p = {comparison.failure_chance:.2g})"
    for key in comparison.newly_failed[:_MAX_RUNS_SHOWN]:
        yield f"  {key}: {comparison.b[key].message}"
    if comparison.newly_passed:
        yield f"newly passing: {len(comparison.newly_passed)}"
    for key in comparison.newly_passed[:_MAX_RUNS_SHOWN]:
        yield f"  {key}"
    for shift in comparison.shifts:
        column, unit = shift.measure
        line = f"{column}: median {shift.median_a:.4g} to {shift.median_b:.4g} {unit}".rstrip()
        line += f", and a run's change {shift.median_change:+.3g}"
        yield line + (f" (p = {shift.chance:.2g} for a fall)" if shift.measure.is_margin else "")
