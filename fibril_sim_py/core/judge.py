"""Judges the expectations of one episode."""

from collections.abc import Sequence
from typing import Any

from .expectation import Verdict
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
        self._deadlines_s = {p.label: p.config.by_s for p in planned if p.has_deadline}

    def undecided(self, episode_time_ns: int) -> str:
        """Names each expectation that has a deadline, and is still open."""
        return "; ".join(
            f"{label} is undecided: it has until {by_s:g} s, and its episode ended at "
            f"{format_s(episode_time_ns)}"
            for label, by_s in self._deadlines_s.items()
            if label in self._open
        )

    def observe(self, world: WorldView) -> None:
        for label, expectation in list(self._open.items()):
            if (result := expectation.observe(world)) is not None:
                verdict = self._verdict(label, result[0], world.episode_time_ns, result[1])
                self._verdicts.append(verdict)
                self._decided[label] = verdict
                del self._open[label]

    def standings(self, time_ns: int) -> tuple[Verdict, ...]:
        return tuple(
            self._decided.get(label)
            or self._verdict(label, label not in self._deadlines_s, time_ns)
            for label in self._labels
        )

    def _verdict(self, label: str, met: bool, time_ns: int, measured: str = "") -> Verdict:
        if (margin := self._open[label].margin_so_far()) is None:
            return Verdict(label, met, time_ns, measured)
        return Verdict(label, met, time_ns, measured or margin.measured, margin.value, margin.unit)
