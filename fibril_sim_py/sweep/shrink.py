"""Makes a failed run as small as it can be while it still fails in the same way."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..core.data.time import NS_PER_S, to_ns
from ..errors import BadInputError
from ..files.yaml_document import Document
from ..manifest.loader import build_plan, with_overrides
from .freeze_manifest import pinned
from .job import Job, RunResult

# If the stack does not repeat, each candidate gets TRIES runs, and the result gets LAST_TRIES.
TRIES = 3
LAST_TRIES = 5
_LISTS = ("events", "objects", "mission")
_AFTER_FAILURE_S = 0.5
Piece = tuple[str, int]  # It is the key of a list, and an index there.


class _Cause(NamedTuple):
    """Tells one failure from another, by the entry that was missed, if any, and by some names."""

    entry: Any
    names: tuple[str, ...]


def _judged(manifest: dict[str, Any]) -> list[Any]:
    """Give the entries that have verdicts, in the order of a run's standings."""
    return [*(manifest.get("mission") or ()), *(manifest.get("expect") or ())]


class Shrunk(NamedTuple):
    """Holds the smallest failing scenario that was found.

    It failed in `failures` of `tries` runs. If `is_minimal` is set, no single event, object or step
    of it can be dropped.
    """

    manifest: dict[str, Any]
    duration_ns: int
    row: RunResult
    pieces_before: int
    runs: int
    is_minimal: bool
    failures: int
    tries: int


class Shrinker:
    """Shortens a failed run and drops its events, objects and steps, within a `budget` of runs.

    `run` runs jobs, `width` of them at once. It gives fewer rows than jobs only if it is
    interrupted.
    """

    def __init__(
        self,
        job: Job,
        row: RunResult,
        run: Callable[[list[Job]], Iterable[RunResult]],
        budget: int,
        width: int,
    ) -> None:
        self._job = job
        self._run = run
        self._width = width
        document = with_overrides(job.variant.manifest, {"seed": job.seed})
        self._data = pinned(document, build_plan(document, job.variant.model, None))
        self._row = row
        self._duration_ns = job.duration_ns
        self._pieces = [(key, i) for key in _LISTS for i in range(len(self._data.get(key) or ()))]
        self._cause = self._what_failed(row, self._data)
        self._repeats = row.not_repeatable == ""
        self._budget = budget
        self._runs = 0
        self._reserved_runs = 0 if self._repeats else LAST_TRIES
        self._tried: set[tuple[tuple[Piece, ...], int]] = set()
        self._is_cut_short = False
        self._runs_for_shortening = 1  # Reserved, since a smaller scenario may fail sooner.

    def shrink(self) -> Shrunk | None:
        """Give the smallest failing scenario, or None if the run does not fail again."""
        before = len(self._pieces)
        if not (self._shorten() or self._adopt_first_failing([self._pieces], self._duration_ns)):
            return None
        self._drop_pieces()
        self._runs_for_shortening = 0
        self._shorten()
        failures = tries = 1
        if not self._repeats:
            self._reserved_runs = 0
            rows = self._run_within_budget(
                [self._candidate(self._pieces, self._duration_ns)] * LAST_TRIES
            )
            failures = sum(self._fails(row, self._pieces, self._duration_ns) for row in rows)
            tries = len(rows)
        manifest = self._manifest(self._pieces, self._duration_ns)
        is_minimal = not self._is_cut_short
        return Shrunk(
            manifest, self._duration_ns, self._row, before, self._runs, is_minimal, failures, tries
        )

    def _shorten(self) -> bool:
        """Cut the time to just after the failure, and leave out the later events and steps."""
        end_s = self._row.failed_ns / NS_PER_S + _AFTER_FAILURE_S
        duration_ns = to_ns(math.ceil(10 * end_s) / 10)
        starts_ns = {piece: to_ns(self._entry(piece).get("at_s") or 0) for piece in self._pieces}
        in_time = [piece for piece, start_ns in starts_ns.items() if start_ns < duration_ns]
        steps = [piece for piece in self._pieces if piece[0] == "mission"]
        met = sum(
            v.met and v.episode_time_ns < duration_ns for v in self._row.standings[: len(steps)]
        )
        in_time = [piece for piece in in_time if piece not in steps[met + 1 :]]
        return duration_ns < self._duration_ns and self._adopt_first_failing([in_time], duration_ns)

    def _drop_pieces(self) -> None:
        """Try dropping all the pieces, then each half, each quarter, and so on to each one."""
        size = len(self._pieces)
        while self._pieces and not self._is_cut_short:
            pieces = self._pieces
            rests = (pieces[:at] + pieces[at + size :] for at in range(0, len(pieces), size))
            if self._adopt_first_failing(rests, self._duration_ns):
                self._shorten()
                size = min(size, math.ceil(len(self._pieces) / 2)) or 1
            elif size == 1:
                break
            else:
                size = math.ceil(size / 2)

    def _adopt_first_failing(self, candidates: Iterable[list[Piece]], duration_ns: int) -> bool:
        """Continue from the first candidate that fails as the run did. Tell whether one does."""
        waiting = self._untried(candidates, duration_ns)
        while batch := list(itertools.islice(waiting, self._width)):
            for _ in range(TRIES):
                rows = self._run_within_budget([job for _, job in batch])
                for (pieces, _), row in zip(batch, rows, strict=False):
                    if self._fails(row, pieces, duration_ns):
                        self._pieces = self._without_orphans(pieces, duration_ns)[0]
                        self._duration_ns = duration_ns
                        self._row = row
                        return True
                if self._is_cut_short:
                    return False
                if self._repeats:
                    break
            self._tried.update((tuple(pieces), duration_ns) for pieces, _ in batch)
        return False

    def _untried(
        self, candidates: Iterable[list[Piece]], duration_ns: int
    ) -> Iterator[tuple[list[Piece], Job]]:
        """Give each candidate that is valid and has not been tried, with its job."""
        for pieces in candidates:
            if (tuple(pieces), duration_ns) not in self._tried:
                job = self._candidate(pieces, duration_ns)
                if not self._can_fail(job.variant.manifest.data):
                    continue
                try:
                    build_plan(job.variant.manifest, job.variant.model, None)
                except BadInputError:  # An entry that remains refers to one that was dropped.
                    continue
                yield pieces, job

    def _run_within_budget(self, jobs: Sequence[Job]) -> list[RunResult]:
        """Run as many jobs as the budget allows. Give their rows in order, or none if stopped."""
        reserved = self._reserved_runs + self._runs_for_shortening
        minimum = 0 if self._runs else 1  # The first run is always made.
        room = max(self._budget - reserved - self._runs, minimum)
        numbered = [job._replace(run=number) for number, job in enumerate(jobs[:room])]
        rows = sorted(self._run(numbered), key=lambda row: row.run) if numbered else []
        self._runs += len(rows)
        self._is_cut_short |= len(rows) < len(jobs)
        if self._repeats and any(row.not_repeatable != "" for row in rows):
            self._repeats = False
            self._reserved_runs = LAST_TRIES
        return rows if len(rows) == len(numbered) else []

    def _fails(self, row: RunResult, pieces: Sequence[Piece], duration_ns: int) -> bool:
        """Tell whether a candidate's run failed in the same way as the original."""
        manifest = self._manifest(pieces, duration_ns)
        return row.outcome == "failed" and self._what_failed(row, manifest) == self._cause

    def _what_failed(self, row: RunResult, manifest: dict[str, Any]) -> _Cause:
        """Give a value that is equal for runs that failed in the same way.

        A missed step or expectation is identified by its entry and its bodies, since its index
        changes as other entries are dropped.
        """
        for entry, standing in zip(_judged(manifest), row.standings, strict=False):
            if row.cause == f"{standing.expectation} missed":
                return _Cause(entry, row.missed[0].bodies)
        return _Cause(None, (row.cause,))

    def _can_fail(self, manifest: dict[str, Any]) -> bool:
        """Tell whether a candidate still has the entry that failed."""
        return self._cause.entry is None or self._cause.entry in _judged(manifest)

    def _entry(self, piece: Piece) -> Any:
        key, index = piece
        return self._data[key][index]

    def _without_orphans(
        self, pieces: Sequence[Piece], duration_ns: int
    ) -> tuple[list[Piece], list[Any]]:
        """Give the pieces and the expectations, without those that cannot come.

        Those have a deadline past the end, or come after something that is gone.
        """
        expect = [
            entry
            for entry in self._data.get("expect") or ()
            if to_ns((entry.get("config") or {}).get("by_s") or 0) <= duration_ns
        ]
        steps = [self._entry(piece) for piece in pieces if piece[0] == "mission"]
        while True:
            ids = {None, *(entry.get("id") for entry in (*steps, *expect))}
            kept = [entry for entry in expect if entry.get("after") in ids]
            if len(kept) == len(expect):
                return [piece for piece in pieces if self._entry(piece).get("after") in ids], kept
            expect = kept

    def _manifest(self, pieces: Sequence[Piece], duration_ns: int) -> dict[str, Any]:
        """Give the manifest with only these pieces, for a run of this length."""
        pieces, expect = self._without_orphans(pieces, duration_ns)
        lists = {key: [self._entry(p) for p in pieces if p[0] == key] for key in _LISTS}
        data = self._data | lists | {"expect": expect}
        return {key: value for key, value in data.items() if value != []}

    def _candidate(self, pieces: Sequence[Piece], duration_ns: int) -> Job:
        """Make the job that runs only these pieces, for this long."""
        job = self._job
        manifest = self._manifest(pieces, duration_ns)
        has_goals = "mission" in manifest or any(
            "by_s" in (entry.get("config") or {}) for entry in manifest.get("expect", ())
        )
        return job._replace(
            variant=job.variant._replace(manifest=Document("minimal.yaml", manifest)),
            duration_ns=duration_ns,
            setup=job.setup._replace(until_met=job.setup.until_met and has_goals),
        )
