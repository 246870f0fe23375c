"""`fibril_sim/topic_rate` expects a topic to leave no long gap, or to keep a rate."""

import math
from collections import deque

from ..core.data.config import Config, Duration, Positive, RosName
from ..core.data.time import NS_PER_S, to_ns
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import ExpectationContext, Invariant, Margin
from ..core.plugin.stack_view import TopicMessage


class TopicRateConfig(Config, frozen=True, kw_only=True):
    """Sets the longest gap between messages, or the bounds of their rate over each `window_s`."""

    topic: RosName
    longest_gap_s: Duration | None = None
    least_hz: Positive | None = None
    most_hz: Positive | None = None
    window_s: Duration = 2.0

    def __post_init__(self) -> None:
        if bool(self.longest_gap_s) == bool(self.least_hz or self.most_hz):
            raise ValueError("give longest_gap_s; or else least_hz, most_hz or both")
        if (self.least_hz or 0) > (self.most_hz or math.inf):
            raise ValueError("least_hz is above most_hz")


class TopicRate(Invariant):
    """Watches from the topic's first message on, so that start-up is no gap.

    A topic that was heard before the rule began is watched from that beginning.
    """

    config_type = TopicRateConfig

    def __init__(self, config: TopicRateConfig, names: NameResolver) -> None:
        self.topics = (config.topic,)
        self._config = config
        self._window_ns = to_ns(config.window_s)
        self._new = 0
        self._first_ns: int | None = None
        self._last_ns = 0
        self._counts: deque[tuple[int, int]] = deque()  # Each is a time and its messages.
        self._total = 0
        self._worst: Margin | None = None

    def begin(self, context: ExpectationContext) -> None:
        (self._topic,) = context.topics
        if context.after and self._topic in context.stack.sent:
            self._first_ns = 0

    def receive(self, message: TopicMessage) -> None:
        self._new += 1

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        time_ns = world.episode_time_ns
        count = self._new
        self._new = 0
        if self._first_ns is None:
            if not count:
                return None
            self._first_ns = self._last_ns = time_ns
            count = 0  # The first of a run may have piled up while time stood still.
        if self._config.longest_gap_s:
            self._check_gap(time_ns, self._config.longest_gap_s)
        else:
            self._check_rate(time_ns, count, self._first_ns)
        if count:
            self._last_ns = time_ns
        return (False, "") if self._worst and self._worst.value < 0 else None

    def margin_so_far(self) -> Margin | None:
        return self._worst

    def why_undecided(self) -> str:
        return "" if self._worst else f"it was not watched for {self._config.window_s:g} s"

    def _check_gap(self, time_ns: int, limit_s: float) -> None:
        gap_s = (time_ns - self._last_ns) / NS_PER_S
        if not self._worst or limit_s - gap_s < self._worst.value:
            measured = f"{self._topic} had a gap of {gap_s:g} s"
            self._worst = Margin(limit_s - gap_s, "s", measured, (self._topic,))

    def _check_rate(self, time_ns: int, count: int, first_ns: int) -> None:
        config = self._config
        if count:
            self._counts.append((time_ns, count))
            self._total += count
        while self._counts and self._counts[0][0] <= time_ns - self._window_ns:
            self._total -= self._counts.popleft()[1]
        if time_ns - first_ns < self._window_ns:
            return
        rate_hz = self._total / config.window_s
        lower_hz = rate_hz - config.least_hz if config.least_hz else math.inf
        margin_hz = min(lower_hz, (config.most_hz or math.inf) - rate_hz)
        if not self._worst or margin_hz < self._worst.value:
            measured = f"{self._topic} came at {rate_hz:.4g} Hz"
            self._worst = Margin(margin_hz, "Hz", measured, (self._topic,))
