"""Judges the expectations of one episode."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs

from .expectation import Expectation, Invariant, Verdict
from .names import Scope
from .plan import PlannedExpectation
from .time import format_s
from .world import WorldView


class Judge:
    """Watches one episode's expectations until each is decided."""

    def __init__(
        self, planned: Sequence[PlannedExpectation], model: Any, verdicts: list[Verdict]
    ) -> None:
        self._open = {p.label: p.kind(p.config, Scope(model, p.robot)) for p in planned}
        self._verdicts, self._labels = verdicts, list(self._open)
        self._decided: dict[str, Verdict] = {}
        self._missed: dict[str, Invariant] = {}
        self._deadlines_s = {p.label: p.config.by_s for p in planned if p.has_deadline}

    def undecided(self, episode_time_ns: int) -> str:
        """Names each open expectation that has a deadline, or that has had nothing to watch."""
        reasons = {label: self._why_undecided(label, episode_time_ns) for label in self._open}
        return "; ".join(f"{label} is undecided: {why}" for label, why in reasons.items() if why)

    def observe(self, world: WorldView) -> None:
        for missed in self._missed.values():
            missed.observe(world)
        for label, expectation in list(self._open.items()):
            if (result := expectation.observe(world)) is not None:
                verdict = _verdict(label, expectation, result[0], world.episode_time_ns, result[1])
                self._verdicts.append(verdict)
                self._decided[label] = verdict
                del self._open[label]
                if isinstance(expectation, Invariant):
                    self._missed[label] = expectation

    def standings(self, time_ns: int) -> tuple[Verdict, ...]:
        return tuple(self._standing(label, time_ns) for label in self._labels)

    def _standing(self, label: str, time_ns: int) -> Verdict:
        if label in self._open:
            holds = not self._why_undecided(label, time_ns)
            return _verdict(label, self._open[label], holds, time_ns)
        verdict = self._decided[label]
        worst = self._missed[label].margin_so_far() if label in self._missed else None
        return structs.replace(verdict, margin=float(worst.value)) if worst else verdict

    def _why_undecided(self, label: str, time_ns: int) -> str:
        if label in self._deadlines_s:
            by_s = self._deadlines_s[label]
            return f"it has until {by_s:g} s, and its episode ended at {format_s(time_ns)}"
        expectation = self._open[label]
        if isinstance(expectation, Invariant) and expectation.awaited:
            return f"{expectation.awaited} was never there"
        return ""


def _verdict(
    label: str, expectation: Expectation, met: bool, time_ns: int, measured: str = ""
) -> Verdict:
    met = bool(met)  # A user's expectation may give NumPy's scalars, which cannot be stored.
    if (margin := expectation.margin_so_far()) is None:
        return Verdict(label, met, time_ns, measured)
    value = float(margin.value)
    return Verdict(label, met, time_ns, measured or margin.measured, value, margin.unit)
