"""Reads the results of a finished sweep back from its `results.csv`."""

import csv
import io
import math
from pathlib import Path
from typing import NamedTuple

from ..errors import BadInputError
from ..files.reading import read_text

MAX_CSV_BYTES = 1 << 30
_OUTCOMES = ("passed", "failed", "error")


class RunKey(NamedTuple):
    """Names a run by what it shares with its partner in another sweep."""

    seed: int
    grid: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        return ", ".join([f"seed {self.seed}", *map("=".join, self.grid)])


class Measure(NamedTuple):
    """Names a column of numbers with its unit. A margin is better the larger it is."""

    column: str
    unit: str

    @property
    def is_margin(self) -> bool:
        return self.column.endswith(" margin")


class StoredRun(NamedTuple):
    """Holds what a comparison needs of one run."""

    has_passed: bool
    message: str
    values: dict[Measure, float]


def read_results(folder: Path) -> dict[RunKey, StoredRun]:
    """Give the runs of a sweep's folder."""
    file = folder / "results.csv"
    if not file.is_file():
        raise BadInputError(f"{folder} has no results.csv; give the --out folder of a sweep")
    text = read_text(file, MAX_CSV_BYTES)
    csv.field_size_limit(MAX_CSV_BYTES)
    table = csv.reader(io.StringIO(text, newline=""))
    columns = next(table, [])
    if columns[:2] != ["run", "seed"] or "state_digest" not in columns[4:]:
        raise BadInputError(f"{file}:1: these are not a sweep's columns, with commas between them")
    # A grid key may have the name of another column, so these are told by their place.
    first_fact = len(columns) - 3 - columns[::-1].index("state_digest")
    runs = {}
    for cells in filter(any, table):
        try:
            facts = dict(zip(columns[first_fact:], cells[first_fact:], strict=True))
            grid = zip(columns[2:first_fact], cells[2:first_fact], strict=True)
            key = RunKey(int(cells[1]), tuple(sorted(grid)))
            if facts["outcome"] not in _OUTCOMES:
                raise ValueError
            runs[key] = StoredRun(facts["outcome"] == "passed", facts["message"], _values(facts))
        except (ValueError, KeyError):
            raise BadInputError(
                f"{file}:{table.line_num}: this is not as a sweep writes it"
            ) from None
    return runs


def _values(facts: dict[str, str]) -> dict[Measure, float]:
    """Give the times, the path lengths and the margins of a run."""
    values = {}
    for column, cell in facts.items():
        name, _, field = column.rpartition(" ")
        units = {"path_m": "m", "duration_s": "s", "margin": facts.get(f"{name} unit", "")}
        unit = "s" if column == "time_s" else units.get(field)
        if (
            unit is not None
            and cell
            and not column.startswith("drawn ")
            and math.isfinite(float(cell))
        ):
            values[Measure(column, unit)] = float(cell)
    return values
