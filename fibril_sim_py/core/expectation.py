"""The interface of an expectation, and the judging of a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from msgspec import Struct

from .config import Config
from .names import Scope
from .time import format_s
from .world import WorldView

if TYPE_CHECKING:
    from .plan import PlannedExpectation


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


class Verdict(Struct, frozen=True):
    """An expectation that was met or missed, at an EpisodeTime."""

    expectation: str
    met: bool
    episode_time_ns: int
    measured: str

    def __str__(self) -> str:
        word = "met" if self.met else "missed"
        return f"{self.expectation} {word} at {format_s(self.episode_time_ns)}: {self.measured}"


class Judge:
    """Watches one episode's expectations until each is decided."""

    def __init__(
        self, planned: Sequence["PlannedExpectation"], model: Any, verdicts: list[Verdict]
    ) -> None:
        self._open = {p.label: p.kind(p.config, Scope(model, p.robot)) for p in planned}
        self._verdicts = verdicts

    def observe(self, world: WorldView) -> None:
        for label, expectation in list(self._open.items()):
            if (result := expectation.observe(world)) is not None:
                self._verdicts.append(Verdict(label, result[0], world.episode_time_ns, result[1]))
                del self._open[label]
