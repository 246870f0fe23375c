"""Detects that a joint has stalled: it should move, and for a while it has not."""

from ...core.data.config import Config, Positive
from ...core.data.time import to_ns


class StallConfig(Config, frozen=True, kw_only=True):
    """A joint has stalled once its mean speed over `after_s` is below `speed`, in its SI unit."""

    speed: Positive = 0.001
    after_s: Positive = 0.5


class Stall:
    """Watches one joint for a stall. It uses the distance covered, so vibration cannot hide one."""

    def __init__(self, config: StallConfig) -> None:
        self._after_ns = to_ns(config.after_s)
        self._min_move = config.speed * config.after_s
        self._since: tuple[int, float] | None = None

    def observe(self, position: float, should_move: bool, time_ns: int) -> bool:
        """Take the joint's position at this time, and tell whether it has stalled."""
        if not should_move:
            self._since = None
            return False
        if self._since is None or abs(position - self._since[1]) > self._min_move:
            self._since = time_ns, position
        return time_ns - self._since[0] >= self._after_ns
