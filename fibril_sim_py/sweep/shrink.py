"""Makes a failed run as small as it can be while it still fails in the same way."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..core.data.time import NS_PER_S, to_ns
from ..errors import BadInputError
from ..files.yaml_document import Document
from ..manifest.loader import build_plan, with_overrides
from .freeze_manifest import pinned
from .job import Job, RunResult

TRIES, LAST_TRIES = 3, 5  # Of each candidate, and of the result, where the stack does not repeat.
_LISTS = ("events", "objects")
_AFTERMATH_S = 0.5
Piece = tuple[str, int]


class Shrunk(NamedTuple):
    """It failed `failures` times of `tries`. If it `is_least`, no single piece of it can go."""

    manifest: dict[str, Any]
    duration_ns: int
    row: RunResult
    pieces_before: int
    runs: int
    is_least: bool
    failures: int
    tries: int


class Shrinker:
    """`run` makes jobs, `width` of them at once. It gives fewer rows only if it is interrupted."""

    def __init__(
        self,
        job: Job,
        row: RunResult,
        run: Callable[[list[Job]], Iterable[RunResult]],
        budget: int,
        width: int,
    ) -> None:
        self._job, self._run, self._width = job, run, width
        document = with_overrides(job.variant.manifest, {"seed": job.seed})
        self._data = pinned(document, build_plan(document, job.variant.model, None))
        self._row, self._duration_ns = row, job.duration_ns
        self._cause = self._what_failed(row, job.duration_ns)
        self._pieces = [(key, i) for key in _LISTS for i in range(len(self._data.get(key) or ()))]
        self._repeats = row.not_repeatable == ""
        self._budget, self._runs, self._kept_back = budget, 0, 0 if self._repeats else LAST_TRIES
        self._tried: set[tuple[tuple[Piece, ...], int]] = set()
        self._is_cut_short = False
        self._runs_for_the_cut = 1  # Kept back, since a smaller scenario may fail sooner.

    def shrink(self) -> Shrunk | None:
        """None if the run does not fail again."""
        before = len(self._pieces)
        if not (self._shorten() or self._take_the_first([self._pieces], self._duration_ns)):
            return None
        self._drop_pieces()
        self._runs_for_the_cut = 0
        self._shorten()
        failures = tries = 1
        if not self._repeats:
            self._kept_back = 0
            rows = self._rows([self._candidate(self._pieces, self._duration_ns)] * LAST_TRIES)
            failures, tries = sum(self._fails(row, self._duration_ns) for row in rows), len(rows)
        manifest = self._manifest(self._pieces, self._duration_ns)
        is_least = not self._is_cut_short
        return Shrunk(
            manifest, self._duration_ns, self._row, before, self._runs, is_least, failures, tries
        )

    def _shorten(self) -> bool:
        """Cut the time to just after the failure, and leave out the events that come later."""
        duration_ns = to_ns(math.ceil(10 * (self._row.failed_ns / NS_PER_S + _AFTERMATH_S)) / 10)
        starts_ns = {piece: to_ns(self._entry(piece).get("at_s") or 0) for piece in self._pieces}
        in_time = [piece for piece, start_ns in starts_ns.items() if start_ns < duration_ns]
        return duration_ns < self._duration_ns and self._take_the_first([in_time], duration_ns)

    def _drop_pieces(self) -> None:
        """Tries to do without all of them, each half, each quarter, and so on to each one."""
        size = len(self._pieces)
        while self._pieces and not self._is_cut_short:
            pieces = self._pieces
            rests = (pieces[:at] + pieces[at + size :] for at in range(0, len(pieces), size))
            if self._take_the_first(rests, self._duration_ns):
                self._shorten()
                size = min(size, math.ceil(len(self._pieces) / 2)) or 1
            elif size == 1:
                break
            else:
                size = math.ceil(size / 2)

    def _take_the_first(self, candidates: Iterable[list[Piece]], duration_ns: int) -> bool:
        """Goes on with the first that fails as the run did."""
        waiting = self._new(candidates, duration_ns)
        while batch := list(itertools.islice(waiting, self._width)):
            for _ in range(TRIES):
                rows = self._rows([job for _, job in batch])
                for (pieces, _), row in zip(batch, rows, strict=False):
                    if self._fails(row, duration_ns):
                        self._pieces, self._duration_ns, self._row = pieces, duration_ns, row
                        return True
                if self._is_cut_short:
                    return False
                if self._repeats:
                    break
            self._tried.update((tuple(pieces), duration_ns) for pieces, _ in batch)
        return False

    def _new(
        self, candidates: Iterable[list[Piece]], duration_ns: int
    ) -> Iterator[tuple[list[Piece], Job]]:
        for pieces in candidates:
            if (tuple(pieces), duration_ns) not in self._tried:
                job = self._candidate(pieces, duration_ns)
                try:
                    build_plan(job.variant.manifest, job.variant.model, None)
                except BadInputError:  # Something that is left names what has gone.
                    continue
                yield pieces, job

    def _rows(self, jobs: Sequence[Job]) -> list[RunResult]:
        kept_back = self._kept_back + self._runs_for_the_cut
        room = max(self._budget - kept_back - self._runs, 0 if self._runs else 1)
        numbered = [job._replace(run=number) for number, job in enumerate(jobs[:room])]
        rows = sorted(self._run(numbered), key=lambda row: row.run) if numbered else []
        self._runs += len(rows)
        self._is_cut_short |= len(rows) < len(jobs)
        if self._repeats and any(row.not_repeatable != "" for row in rows):
            self._repeats, self._kept_back = False, LAST_TRIES
        return rows if len(rows) == len(numbered) else []

    def _fails(self, row: RunResult, duration_ns: int) -> bool:
        return row.outcome == "failed" and self._what_failed(row, duration_ns) == self._cause

    def _what_failed(self, row: RunResult, duration_ns: int) -> object:
        """A miss is known by its bodies and its entry, whose number changes as others go."""
        if not (number := re.fullmatch(r"expect\[(\d+)\].* missed", row.cause)):
            return row.cause
        return self._manifest((), duration_ns)["expect"][int(number[1])], row.missed[0].bodies

    def _entry(self, piece: Piece) -> Any:
        return self._data[piece[0]][piece[1]]

    def _manifest(self, pieces: Sequence[Piece], duration_ns: int) -> dict[str, Any]:
        """An expectation whose deadline is past its end goes too."""
        lists = {key: [self._entry(p) for p in pieces if p[0] == key] for key in _LISTS}
        lists["expect"] = [
            entry
            for entry in self._data.get("expect") or ()
            if to_ns((entry.get("config") or {}).get("by_s") or 0) <= duration_ns
        ]
        return {key: value for key, value in (self._data | lists).items() if value != []}

    def _candidate(self, pieces: Sequence[Piece], duration_ns: int) -> Job:
        job, manifest = self._job, self._manifest(pieces, duration_ns)
        has_goals = any(
            "by_s" in (entry.get("config") or {}) for entry in manifest.get("expect", ())
        )
        return job._replace(
            variant=job.variant._replace(manifest=Document("minimal.yaml", manifest)),
            duration_ns=duration_ns,
            setup=job.setup._replace(until_met=job.setup.until_met and has_goals),
        )
