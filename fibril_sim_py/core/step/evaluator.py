"""Evaluates the expectations of one episode."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import structs

from ..data.time import format_s
from ..physics.lookup import NameResolver
from ..physics.world_view import WorldView
from ..plan import PlannedExpectation
from ..plugin.expectation import Expectation, Invariant, Miss, Verdict

if TYPE_CHECKING:
    import mujoco


class ExpectationEvaluator:
    """Watches one episode's expectations until each is decided, and adds those to `verdicts`."""

    def __init__(
        self,
        planned: Sequence[PlannedExpectation],
        model: "mujoco.MjModel",
        verdicts: list[Verdict],
    ) -> None:
        self._open = {p.label: p.kind(p.config, NameResolver(model, p.robot)) for p in planned}
        self._verdicts = verdicts
        self._labels = list(self._open)
        self._deadlines_s = {p.label: p.config.by_s for p in planned if p.has_deadline}
        self._decided: dict[str, Verdict] = {}
        self._broken: dict[str, Invariant] = {}  # Still watched, for their worst miss.
        self._refused_events: list[Verdict] = []

    def observe(self, world: WorldView) -> None:
        for label, invariant in self._broken.items():
            invariant.observe(world)
            self._note_if_worse(label, invariant, world.episode_time_ns)
        for label, expectation in list(self._open.items()):
            result = expectation.observe(world)
            if result is not None:
                verdict = _verdict(label, expectation, result[0], world.episode_time_ns, result[1])
                self._verdicts.append(verdict)
                self._decided[label] = verdict
                del self._open[label]
                if isinstance(expectation, Invariant):
                    self._broken[label] = expectation

    def note_refused_event(self, reason: str, time_ns: int) -> None:
        """Count an event that could not happen as a miss."""
        verdict = Verdict("an event", False, time_ns, reason)
        self._verdicts.append(verdict)
        self._refused_events.append(verdict)

    def standings(self, time_ns: int) -> tuple[Verdict, ...]:
        """Give each expectation's verdict as it stands, decided or not."""
        return tuple(self._standing(label, time_ns) for label in self._labels)

    def misses(self, time_ns: int) -> list[Verdict]:
        """Give all that has been missed in this episode, the earliest first."""
        judged = [v for v in self.standings(time_ns) if not self._why_undecided(v, time_ns)]
        missed = [verdict for verdict in (*self._refused_events, *judged) if not verdict.met]
        return sorted(missed, key=lambda verdict: verdict.episode_time_ns)

    def undecided(self, time_ns: int) -> list[str]:
        """Name each open expectation that has a deadline, or that has had nothing to watch."""
        return [
            f"{verdict.expectation} is undecided: {why}"
            for verdict in self.standings(time_ns)
            if (why := self._why_undecided(verdict, time_ns))
        ]

    def _standing(self, label: str, time_ns: int) -> Verdict:
        if label in self._decided:
            return self._decided[label]
        verdict = _verdict(label, self._open[label], True, time_ns)
        if self._why_undecided(verdict, time_ns):
            return structs.replace(verdict, met=False)
        return verdict

    def _why_undecided(self, verdict: Verdict, time_ns: int) -> str:
        """Say why an expectation cannot be judged yet, or give "" if it can."""
        if (expectation := self._open.get(verdict.expectation)) is None:
            return ""
        if by_s := self._deadlines_s.get(verdict.expectation):
            return f"it has until {by_s:g} s, and its episode ended at {format_s(time_ns)}"
        if isinstance(expectation, Invariant) and expectation.awaited:
            return f"{expectation.awaited} was never there"
        return ""

    def _note_if_worse(self, label: str, invariant: Invariant, time_ns: int) -> None:
        verdict = self._decided[label]
        margin = invariant.margin_so_far()
        if margin and verdict.margin is not None and margin.value < verdict.margin:
            first = verdict.first or Miss(verdict.episode_time_ns, verdict.measured, verdict.margin)
            worst = Miss(time_ns, margin.measured, float(margin.value))
            self._decided[label] = structs.replace(
                verdict, margin=worst.margin, first=first, worst=worst
            )


def _verdict(
    label: str, expectation: Expectation, met: bool, time_ns: int, measured: str = ""
) -> Verdict:
    """Make a verdict.

    It is never met with a negative or NaN margin, whatever the expectation says.
    """
    met = bool(met)  # A user's expectation may give NumPy's scalars, which cannot be stored.
    if (margin := expectation.margin_so_far()) is None:
        return Verdict(label, met, time_ns, measured)
    value = float(margin.value)
    measured = measured or margin.measured
    return Verdict(label, met and value >= 0, time_ns, measured, value, margin.unit, margin.bodies)
