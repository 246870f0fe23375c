"""Evaluates the mission and the expectations of one episode."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..physics.world_view import WorldView
from ..plan import PlannedExpectation
from ..plugin.expectation import Verdict
from ..plugin.stack_view import StackView
from .watch import Watch

if TYPE_CHECKING:
    import mujoco


class ExpectationEvaluator:
    """Watches one episode's expectations until each is decided, and adds those to `verdicts`."""

    def __init__(
        self,
        planned: Sequence[PlannedExpectation],
        model: "mujoco.MjModel",
        world: WorldView,
        stack: StackView,
        verdicts: list[Verdict],
    ) -> None:
        self.watches = [Watch(p, number, model, stack) for number, p in enumerate(planned)]
        self.met_ns: dict[str, int] = {}  # When each goal was met, by its label.
        self._stack = stack
        self._verdicts = verdicts
        self._refused_events: list[Verdict] = []
        self._followers: dict[str | None, list[Watch]] = defaultdict(list)
        for watch in self.watches:
            self._followers[watch.planned.after].append(watch)
        self._open: list[Watch] = []
        self._open_followers(None, world)

    @property
    def has_open_goal(self) -> bool:
        return any(watch.planned.is_goal for watch in self._open)

    def observe(self, world: WorldView) -> None:
        """Check each open expectation. One that opens here is checked here too."""
        self._stack.advance()
        has_decided = False
        for watch in self._open:  # The list grows as goals are met.
            if watch.observe(world) and watch.verdict:
                has_decided = True
                self._verdicts.append(watch.verdict)
                if watch.verdict.met:
                    self.met_ns[watch.planned.label] = world.episode_time_ns
                    self._open_followers(watch.planned.label, world)
        if has_decided:
            self._open = [watch for watch in self._open if not watch.is_over]

    def note_refused_event(self, label: str, reason: str, time_ns: int) -> None:
        """Count an event that could not happen as a miss."""
        verdict = Verdict(label, False, time_ns, reason)
        self._verdicts.append(verdict)
        self._refused_events.append(verdict)

    def standings(self, time_ns: int) -> tuple[Verdict, ...]:
        """Give each expectation's verdict as it stands, decided or not."""
        return tuple(watch.standing(time_ns) for watch in self.watches)

    def misses(self, time_ns: int) -> list[Verdict]:
        """Give all that has been missed in this episode, the earliest first."""
        judged = [
            watch.standing(time_ns)
            for watch in self.watches
            if watch.opened_ns is not None and not watch.why_undecided(time_ns)
        ]
        missed = [verdict for verdict in (*self._refused_events, *judged) if not verdict.met]
        return sorted(missed, key=lambda verdict: verdict.episode_time_ns)

    def undecided(self, time_ns: int) -> list[str]:
        """Name each open goal, and each rule that has had nothing to watch.

        What comes after an unmet goal is left out, since that goal fails the run already.
        """
        return [
            f"{watch.planned.label} is undecided: {why}"
            for watch in self.watches
            if (why := watch.why_undecided(time_ns))
        ]

    def _open_followers(self, label: str | None, world: WorldView) -> None:
        for watch in self._followers.pop(label, ()):
            watch.open(world)
            self._open.append(watch)
