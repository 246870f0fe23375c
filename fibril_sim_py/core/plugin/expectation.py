"""Defines the interface of an expectation, and its verdict."""

import math
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from ..data.config import Config
from ..data.time import format_s
from ..physics.lookup import NameResolver
from ..physics.world_view import WorldView
from .stack_view import StackView, TopicMessage


class Margin(NamedTuple):
    """Says how much an expectation had to spare. One whose margin is negative is missed.

    `bodies` names what the measurement was taken on, which tells one failure from another.
    """

    value: float
    unit: str
    measured: str = ""
    bodies: tuple[str, ...] = ()


class Expectation:
    """Serves as the base class of every expectation. Each episode gets new ones.

    A config with `by_s` has that deadline. One without is an invariant, met unless it fails.

    It receives the messages of its `topics`, and is never met while one of those has had none.
    """

    config_type: ClassVar[type[Config]] = Config
    needs_stack: ClassVar[bool] = False  # Whether it reads the stack otherwise than by topics.
    topics: tuple[str, ...] = ()
    optional_topics: tuple[str, ...] = ()  # These may stay silent.
    cause: tuple[str, ...] = ()  # With no margin, this stands in for its `bodies`.

    def __init__(self, config: Any, names: NameResolver) -> None:
        """Resolve names to indices, and choose the `topics`."""

    def begin(self, context: "ExpectationContext") -> None:
        """Get ready to be watched. Its times count from here."""

    def receive(self, message: TopicMessage) -> None:
        """Take a message of one of its topics, just before the next `observe`."""

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        """Check the world at a step boundary.

        Give None while the expectation is undecided, and then whether it is met and what was
        measured.
        """
        raise NotImplementedError

    def margin_so_far(self) -> Margin | None:
        """Give the margin, if there is one.

        It is asked for once the expectation is decided, and at the end if it is still undecided.
        """
        return None

    def holds_at_start(self, world: WorldView) -> bool:
        """Tell whether a goal is already reached in the initial state, and so tests nothing."""
        return False

    def why_undecided(self) -> str:
        """Say what it still lacks for a verdict, beside time. This is empty if nothing."""
        return ""

    def measures(self) -> dict[str, float]:
        """Give further results, by names that end in their unit."""
        return {}


class ExpectationContext(NamedTuple):
    """Tells an expectation of the stack, and of what the plan has resolved for it.

    `number` is its index in the plan, `topics` are full names, and `after` is a goal's label.
    """

    stack: StackView
    number: int
    topics: tuple[str, ...]
    after: str | None


class Invariant(Expectation):
    """Serves as the base class of expectations that must hold throughout an episode.

    An invariant is still observed after a miss, to find its worst margin.
    """

    awaited: str | None = None  # Names its subject while that has only ever been absent.

    def note_presence(self, subject: str, is_there: bool) -> None:
        """Record whether the subject is there.

        An invariant whose subject never was stays undecided.
        """
        if is_there:
            self.awaited = ""
        elif self.awaited is None:
            self.awaited = subject

    def why_undecided(self) -> str:
        return f"{self.awaited} was never there" if self.awaited else ""


class Miss(Struct, frozen=True):
    """Records one moment at which an invariant was broken."""

    episode_time_ns: int
    measured: str
    margin: float | None


class Verdict(Struct, frozen=True):
    """Says whether an expectation was met or missed, and at which EpisodeTime.

    An invariant that went on to be missed by more has a `first` and a `worst` miss. Its `margin` is
    then that of the worst.
    """

    expectation: str
    met: bool
    episode_time_ns: int
    measured: str
    margin: float | None = None
    unit: str = ""
    bodies: tuple[str, ...] = ()
    first: Miss | None = None
    worst: Miss | None = None
    measures: tuple[tuple[str, float], ...] = ()

    def __str__(self) -> str:
        word = "met" if self.met else "missed"
        return f"{self.expectation} {word} at {format_s(self.episode_time_ns)}: {self.account}"

    @property
    def account(self) -> str:
        """Describe what was measured, and the margin, in words."""
        if not (self.first and self.worst):
            return self._describe(self.measured, self.margin)
        first = self._describe(self.first.measured, self.first.margin)
        worst = self._describe(self.worst.measured, self.worst.margin)
        worst_at = format_s(self.worst.episode_time_ns)
        return f"{first} (the first miss); the worst at {worst_at}: {worst}"

    def _describe(self, measured: str, margin: float | None) -> str:
        if margin is None:
            return measured
        value = margin
        unit = self.unit
        if unit == "rad":
            value = math.degrees(margin)
            unit = "deg"
        return "; ".join(filter(None, (measured, f"margin {value:.3g} {unit}".rstrip())))
