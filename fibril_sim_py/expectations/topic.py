"""`fibril_sim/topic` expects a field of every message to be in bounds, or of one by a deadline."""

import math

import numpy as np

from ..core.data.cdr_reader import as_typed
from ..core.data.config import Config, Duration, FieldPath, RosName
from ..core.data.time import NS_PER_S, to_ns
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Invariant, Margin
from ..core.plugin.stack_view import TopicMessage
from ..errors import BadInputError
from .fields import values_at

_MAX_SHOWN = 200


class TopicCondition(Config, frozen=True, kw_only=True):
    """Says what a message must be like. With no `field`, any message will do."""

    topic: RosName
    field: FieldPath | None = None
    equals: bool | int | float | str | None = None
    at_least: float | None = None
    at_most: float | None = None

    def __post_init__(self) -> None:
        has_bound = self.at_least is not None or self.at_most is not None
        if has_bound and self.equals is not None:
            raise ValueError("give equals or bounds, not both")
        if (self.field is None) == (has_bound or self.equals is not None):
            raise ValueError("field goes together with equals, at_least or at_most")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("at_least is above at_most")

    @property
    def wanted(self) -> str:
        """Put the condition into words, such as `at most 0.5`."""
        if self.equals is not None:
            return _shown(self.equals)
        bounds = {"at least": self.at_least, "at most": self.at_most}
        return " and ".join(f"{word} {v:g}" for word, v in bounds.items() if v is not None)

    def margin_of(self, message: TopicMessage) -> Margin | None:
        """Give the margin of a message's worst value, or None if it has no value there.

        A text or a flag that differs has the margin -1, and so has NaN.
        """
        if self.field is None:
            return Margin(0.0, "", f"a message came on {message.topic}")
        values = values_at(message.value, self.field)
        if not values.size:
            return None
        is_text = values.dtype.kind == "U"
        if is_text != isinstance(self.equals, str):
            kind = "a text; give equals, in quotes" if is_text else "no text"
            raise BadInputError(f'the field "{self.field}" is {kind}')
        ends = (values.min(), values.max()) if not is_text else np.unique(values)[[0, -1]]
        margin, value = min((self._margin(v), v) for v in map(as_typed, ends))
        measured = f"{self.field} of {message.topic} is {_shown(value)}"
        return Margin(margin, "", measured, (message.topic,))

    def _margin(self, value: bool | float | str) -> float:
        if isinstance(value, str) or isinstance(self.equals, str):
            return 0.0 if value == self.equals else -1.0
        if math.isnan(value):
            return -1.0
        low = self.at_least if self.equals is None else self.equals
        high = self.at_most if self.equals is None else self.equals
        return float(
            min(
                math.inf if low is None else value - low, math.inf if high is None else high - value
            )
        )


def _shown(value: bool | float | str) -> str:
    if isinstance(value, str):
        return f'"{value[:_MAX_SHOWN]}"'
    return f"{value:.6g}" if isinstance(value, float) else str(value).lower()


class TopicConfig(TopicCondition, frozen=True, kw_only=True):
    """Sets the condition that every message must meet, or with `by_s` some message by then."""

    by_s: Duration | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.field is None and self.by_s is None:
            raise ValueError("give a field and its bounds; or by_s, if any message will do")


class MessageSearch:
    """Looks for a message that meets a condition, and keeps the one that came nearest."""

    def __init__(self, condition: TopicCondition) -> None:
        self.nearest: Margin | None = None
        self._condition = condition

    @property
    def is_over(self) -> bool:
        return self.nearest is not None and self.nearest.value >= 0

    def receive(self, message: TopicMessage) -> None:
        margin = None if self.is_over else self._condition.margin_of(message)
        if margin and not (self.nearest and margin.value < self.nearest.value):
            self.nearest = margin

    def account(self) -> str:
        """Say what was found, or how near it came."""
        if not self.nearest:
            return f"no message had a value at {self._condition.field}"
        if self.is_over:
            return self.nearest.measured
        return f"at best {self.nearest.measured}, and not {self._condition.wanted}"


class Topic(Invariant):
    """Fails at the first message that breaks the condition, or at the deadline if none meets it."""

    config_type = TopicConfig

    def __init__(self, config: TopicConfig, names: NameResolver) -> None:
        self.topics = (config.topic,)
        self._config = config
        self._deadline_ns = to_ns(config.by_s or 0)
        self._search = MessageSearch(config)
        self._margin: Margin | None = None

    def receive(self, message: TopicMessage) -> None:
        if self._deadline_ns:
            self._search.receive(message)
        elif margin := self._config.margin_of(message):
            if margin.value < 0:
                measured = f"{margin.measured}, and not {self._config.wanted}"
                margin = margin._replace(measured=measured)
            if not self._margin or margin.value < self._margin.value:
                self._margin = margin

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        if not self._deadline_ns:
            return (False, "") if self._margin and self._margin.value < 0 else None
        spare_ns = self._deadline_ns - world.episode_time_ns
        search = self._search
        self._margin = Margin(spare_ns / NS_PER_S, "s") if search.is_over else search.nearest
        return (search.is_over, search.account()) if search.is_over or spare_ns <= 0 else None

    def margin_so_far(self) -> Margin | None:
        return self._margin

    def why_undecided(self) -> str:
        return "" if self._margin else self._search.account()
