"""Follows one expectation through an episode, from its opening to its verdict."""

import copy
from typing import TYPE_CHECKING

from msgspec import structs

from ...errors import BadInputError
from ..data.time import format_s
from ..physics.world_view import WorldView
from ..plan import PlannedExpectation
from ..plugin.expectation import ExpectationContext, Invariant, Miss, Verdict
from ..plugin.stack_view import StackView, TopicMessage

if TYPE_CHECKING:
    import mujoco


class Watch:
    """Gives one expectation its messages and its own time. `verdict` is set once it is decided."""

    def __init__(
        self, planned: PlannedExpectation, number: int, model: "mujoco.MjModel", stack: StackView
    ) -> None:
        self.planned = planned
        self.verdict: Verdict | None = None
        self.opened_ns: int | None = None
        self.expectation = planned.make(model)
        self._context = ExpectationContext(stack, number, planned.topics, planned.after)
        self._stack = stack
        self._silent = [planned.resolve(topic) for topic in self.expectation.topics]
        self._latched: list[TopicMessage] = []
        self._own_world: WorldView | None = None

    @property
    def is_over(self) -> bool:
        """Tell whether more steps can change nothing. A broken invariant may still get worse."""
        is_invariant = isinstance(self.expectation, Invariant) and not self.planned.is_goal
        return self.verdict is not None and not is_invariant

    def open(self, world: WorldView) -> None:
        """Begin to watch. From here on, the expectation sees an EpisodeTime that starts now."""
        self.opened_ns = world.episode_time_ns
        if self.opened_ns:
            self._own_world = copy.copy(world)
            self._own_world.episode_start_ns = world.time_ns
        self._latched = self._stack.latched(self.planned.topics)
        self.expectation.begin(self._context)

    def observe(self, world: WorldView) -> bool:
        """Check the expectation at a boundary, and tell whether that has decided it."""
        if self._own_world:
            self._own_world.time_ns = world.time_ns
        unreadable = self._deliver() if self.planned.topics else ""
        result = self.expectation.observe(self._own_world or world)
        if unreadable:
            result = False, unreadable
        if self.verdict:
            self._note_if_worse(self.verdict, world.episode_time_ns)
        elif result is not None:
            is_met, measured = result
            if lack := self._lack_of_messages():
                is_met = False
                measured = lack
            self.verdict = self._verdict(is_met, world.episode_time_ns, measured)
            return True
        return False

    def standing(self, time_ns: int) -> Verdict:
        """Give the verdict as it stands. One that is undecided is not met."""
        if self.verdict:
            return self.verdict
        if self.opened_ns is None:
            after = f"it comes after {self.planned.after}, which was not met"
            return Verdict(self.planned.label, False, time_ns, after)
        return self._verdict(not self.why_undecided(time_ns), time_ns, self._lack_of_messages())

    def why_undecided(self, time_ns: int) -> str:
        """Say why an open expectation cannot be judged yet, or give "" if it can."""
        if self.verdict or self.opened_ns is None:
            return ""
        reasons = [self._lack_of_messages() or self.expectation.why_undecided()]
        ended = f"its episode ended at {format_s(time_ns)}"
        if (by_s := self.planned.by_s) is not None:
            since = f" after {self.planned.after}" if self.planned.after else ""
            reasons.append(f"it has until {by_s:g} s{since}, and {ended}")
        elif self.planned.is_step:
            reasons.append(ended)
        return ", and ".join(filter(None, reasons))

    def _deliver(self) -> str:
        """Give the expectation its messages. Say why, if one of them cannot be read."""
        messages = [*self._latched, *self._stack.messages]
        self._latched = []
        for message in messages:
            if message.topic in self.planned.topics:
                if message.topic in self._silent:
                    self._silent = [topic for topic in self._silent if topic != message.topic]
                try:
                    self.expectation.receive(message)
                except BadInputError as error:
                    return f"{message.topic}: {error}"
        return ""

    def _lack_of_messages(self) -> str:
        """Say why the messages so far allow no verdict, or give "" if they do."""
        stack = self._stack
        reasons = [stack.incomplete[t] for t in self.planned.topics if t in stack.incomplete]
        since = f" after {self.planned.after}" if self.planned.after else ""
        silences = (stack.why_silent(t) + since * (t in stack.sent) for t in self._silent)
        return next(iter([*reasons, *silences]), "")

    def _note_if_worse(self, verdict: Verdict, time_ns: int) -> None:
        margin = self.expectation.margin_so_far()
        if margin and verdict.margin is not None and margin.value < verdict.margin:
            first = verdict.first or Miss(verdict.episode_time_ns, verdict.measured, verdict.margin)
            worst = Miss(time_ns, margin.measured, float(margin.value))
            self.verdict = structs.replace(verdict, margin=worst.margin, first=first, worst=worst)

    def _verdict(self, met: bool, time_ns: int, measured: str) -> Verdict:
        """Make a verdict, which is never met with a negative or NaN margin."""
        met = bool(met)  # A user's expectation may give NumPy's scalars, which cannot be stored.
        measures = tuple((name, float(v)) for name, v in self.expectation.measures().items())
        verdict = Verdict(self.planned.label, met, time_ns, measured, measures=measures)
        if (margin := self.expectation.margin_so_far()) is None:
            return structs.replace(verdict, bodies=self.expectation.cause)
        return structs.replace(
            verdict,
            met=met and float(margin.value) >= 0,
            measured=measured or margin.measured,
            margin=float(margin.value),
            unit=margin.unit,
            bodies=margin.bodies,
        )
