"""The interface of an expectation, and its verdict."""

from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from .config import Config
from .names import Scope
from .time import format_s
from .world import WorldView


class Margin(NamedTuple):
    """How much there was to spare; negative by how much it was missed."""

    value: float
    unit: str
    measured: str = ""


class Expectation:
    """Base of every expectation. Each episode gets new ones.

    A config with `by_s` has that deadline. One without is an invariant, met unless it fails.
    """

    config_type: ClassVar[type[Config]] = Config

    def __init__(self, config: Any, names: Scope) -> None:
        """Resolve names to indices."""

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        """At each boundary: None while open, else whether it is met and what was measured."""
        raise NotImplementedError

    def margin_so_far(self) -> Margin | None:
        """Asked once it is decided, and at the end while it is open."""
        return None


class Invariant(Expectation):
    """It is observed after a miss too, for its worst margin."""

    awaited: str | None = None  # Names its subject while that has only ever been absent.

    def note_presence(self, subject: str, is_there: bool) -> None:
        if is_there or self.awaited is None:
            self.awaited = "" if is_there else subject


class Verdict(Struct, frozen=True):
    """An expectation that was met or missed, at an EpisodeTime."""

    expectation: str
    met: bool
    episode_time_ns: int
    measured: str
    margin: float | None = None
    unit: str = ""

    def __str__(self) -> str:
        word = "met" if self.met else "missed"
        return f"{self.expectation} {word} at {format_s(self.episode_time_ns)}: {self.account}"

    @property
    def account(self) -> str:
        margin = "" if self.margin is None else f"margin {self.margin:.3g} {self.unit}"
        return "; ".join(filter(None, (self.measured, margin)))
