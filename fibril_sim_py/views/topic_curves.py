"""Collects a curve for each expectation on a topic: what it has read, beside its bounds."""

import contextlib
import math

from ..core.plan import PlannedExpectation, SimulationPlan
from ..core.plugin.stack_view import TopicMessage
from ..errors import BadInputError
from ..expectations.fields import values_at
from ..expectations.topic import TopicCondition
from ..expectations.topic_rate import TopicRateConfig
from .curves import Curve

MAX_TOPIC_CURVES = 24


class TopicCurves:
    """Keeps the value that is nearest to its bounds, or furthest beyond them, in each `gap_s`."""

    def __init__(self, plan: SimulationPlan, gap_s: float) -> None:
        self._gap_s = gap_s
        plotted = [planned for planned in plan.expectations if _is_plotted(planned)]
        self._watched = [_Watched(planned) for planned in plotted[:MAX_TOPIC_CURVES]]

    @property
    def curves(self) -> list[Curve]:
        return [watched.curve for watched in self._watched]

    def note(self, message: TopicMessage, time_s: float) -> None:
        for watched in self._watched:
            if message.topic == watched.topic:
                with contextlib.suppress(BadInputError):  # The verdict says what is wrong.
                    for value in watched.values(message, time_s):
                        self._add(watched, time_s, value)

    def finish(self, time_s: float) -> None:
        """Add the silence at the end of each topic whose rate is watched."""
        for watched in self._watched:
            if isinstance(watched.config, TopicRateConfig) and watched.heard_s:
                self._add(watched, time_s, watched.rate_or_gap(watched.config, time_s))

    def _add(self, watched: "_Watched", time_s: float, value: float) -> None:
        points = watched.curve.motion
        if points and points[-2] // self._gap_s == time_s // self._gap_s:
            if watched.margin(value) >= watched.margin(points[-1]):
                return
            del points[-2:]
        if math.isfinite(value):
            points += time_s, float(f"{value:.4g}")


def _config(planned: PlannedExpectation) -> object:
    return getattr(planned.config, "wait_for", None) or planned.config


def _is_plotted(planned: PlannedExpectation) -> bool:
    return isinstance(_config(planned), TopicCondition | TopicRateConfig)


class _Watched:
    """Turns the messages of one expectation's topic into numbers."""

    def __init__(self, planned: PlannedExpectation) -> None:
        config = _config(planned)
        assert isinstance(config, TopicCondition | TopicRateConfig)
        self.config = config
        self.topic = planned.resolve(config.topic)
        self.heard_s: list[float] = []
        bounds: tuple[float | None, float | None]
        if isinstance(config, TopicRateConfig):
            what = "the gap, in s," if config.longest_gap_s else "the rate, in Hz,"
            bounds = config.least_hz, config.longest_gap_s or config.most_hz
        elif isinstance(config.equals, str) or config.field is None:
            what = (
                f"1 where {config.field} is {config.wanted}" if config.field else "1 for a message"
            )
            bounds = 1, None
        else:
            what = config.field
            is_exact = config.equals is not None
            bounds = (config.equals,) * 2 if is_exact else (config.at_least, config.at_most)
        self._low = -math.inf if bounds[0] is None else bounds[0]
        self._high = math.inf if bounds[1] is None else bounds[1]
        given = [float(bound) for bound in bounds if bound is not None]
        self.curve = Curve(f"{planned.label}: {what} on {self.topic}", [], [], planned.robot, given)

    def margin(self, value: float) -> float:
        return min(value - self._low, self._high - value)

    def values(self, message: TopicMessage, time_s: float) -> list[float]:
        config = self.config
        if isinstance(config, TopicRateConfig):
            found = [self.rate_or_gap(config, time_s)] if self.heard_s else []
            self.heard_s = [t for t in self.heard_s if t > time_s - config.window_s] + [time_s]
            return found
        if isinstance(config.equals, str) or config.field is None:
            return [float(margin.value >= 0)] if (margin := config.margin_of(message)) else []
        values = values_at(message.value, config.field)
        return [float(values.min()), float(values.max())] if config.margin_of(message) else []

    def rate_or_gap(self, config: TopicRateConfig, time_s: float) -> float:
        if config.longest_gap_s:
            return time_s - self.heard_s[-1]
        recent = [t for t in self.heard_s if t >= time_s - config.window_s] or self.heard_s[-1:]
        return len(recent) / (time_s - recent[0]) if time_s > recent[0] else math.inf
