"""Compares two sweeps run by run, and decides whether the second is worse."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean, median
from typing import NamedTuple

from ..errors import BadInputError, counted
from .statistics import sign_test, signed_rank_test
from .stored_results import Measure, RunKey, StoredRun

FALSE_ALARM_CHANCE = 0.05  # All the tests of one comparison share this.
_MAX_NAMED = 5


class Shift(NamedTuple):
    """Says how a measure moved from A to B, over the pairs in which both runs have it.

    `chance` is that of such a fall if nothing had changed. `largest_falls` names the runs.
    """

    measure: Measure
    pairs: int
    median_a: float
    median_b: float
    median_change: float
    chance: float
    largest_falls: list[RunKey]


def listed(keys: Iterable[RunKey]) -> str:
    names = list(map(str, keys))
    more = f"; and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return "; ".join(names[:_MAX_NAMED]) + more


def _by_seed(changes: Mapping[RunKey, float]) -> list[float]:
    """Give one change for each seed, since the runs of a seed share their draws."""
    groups = defaultdict(list)
    for key, change in changes.items():
        groups[key.seed].append(change)
    return [round(fmean(group), 9) for group in groups.values()]


class Comparison:
    """Pairs the runs of two sweeps, A and B, by their seed and their grid values."""

    def __init__(self, a: Mapping[RunKey, StoredRun], b: Mapping[RunKey, StoredRun]) -> None:
        self.a = a
        self.b = b
        self.pairs = sorted(a.keys() & b.keys())
        if not self.pairs:
            raise BadInputError("no run is in both sweeps; give both the same seeds and --grid")
        self.only_in_a = sorted(a.keys() - b.keys())
        self.only_in_b = sorted(b.keys() - a.keys())
        changes = {key: float(b[key].has_passed - a[key].has_passed) for key in self.pairs}
        self.newly_failed = [key for key in self.pairs if changes[key] < 0]
        self.newly_passed = [key for key in self.pairs if changes[key] > 0]
        self.failure_chance = sign_test(_by_seed(changes))
        measures = dict.fromkeys(measure for key in self.pairs for measure in a[key].values)
        self.shifts = list(filter(None, map(self._shift, measures)))

    @property
    def is_unchanged(self) -> bool:
        """Tell whether every pair has the same outcome and the same numbers."""
        return all(
            (self.a[key].has_passed, self.a[key].values)
            == (self.b[key].has_passed, self.b[key].values)
            for key in self.pairs
        )

    def regressions(self) -> list[str]:
        """Give each way in which B is worse than A."""
        margins = [shift for shift in self.shifts if shift.measure.is_margin]
        level = FALSE_ALARM_CHANCE / (1 + len(margins))  # This is Bonferroni's correction.
        found = []
        unsafe_points = {key.grid for key, run in self.a.items() if not run.has_passed}
        first_failures = [key for key in self.newly_failed if key.grid not in unsafe_points]
        if first_failures:
            found.append(f"it fails where A never did: {listed(first_failures)}")
        elif self.failure_chance < level:
            found.append(f"it fails more often: {listed(self.newly_failed)}")
        for shift in margins:
            if shift.chance < level:
                found.append(
                    f"{shift.measure.column} has fallen, most in {listed(shift.largest_falls)}"
                )
        return found

    def summary(self) -> str:
        """Say in one sentence what has come of the comparison."""
        if regressions := self.regressions():
            return f"B is worse: {'. And '.join(regressions)}"
        pairs = counted(len(self.pairs), "pair")
        return (
            f"no difference in {pairs} of runs"
            if self.is_unchanged
            else f"B is not worse beyond chance, in {pairs} of runs"
        )

    def _shift(self, measure: Measure) -> Shift | None:
        both = {
            key: (self.a[key].values[measure], self.b[key].values[measure])
            for key in self.pairs
            if measure in self.a[key].values and measure in self.b[key].values
        }
        if not both:
            return None
        changes = {key: after - before for key, (before, after) in both.items()}
        falls = sorted((key for key in changes if changes[key] < 0), key=changes.__getitem__)
        before, after = zip(*both.values(), strict=True)
        chance = signed_rank_test(_by_seed(changes))
        return Shift(
            measure,
            len(both),
            median(before),
            median(after),
            median(changes.values()),
            chance,
            falls,
        )
