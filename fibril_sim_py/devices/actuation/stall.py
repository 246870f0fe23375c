"""When a joint has stalled: it should move, and for a while it has not."""

from ...core.data.config import Config, Positive
from ...core.data.time import to_ns


class StallConfig(Config, frozen=True, kw_only=True):
    """A joint has stalled once its mean speed over `after_s` is below `speed`, in its SI unit."""

    speed: Positive = 0.001
    after_s: Positive = 0.5


class Stall:
    """Watches one joint. It goes by the distance covered, so a tremor does not hide a stall."""

    def __init__(self, config: StallConfig) -> None:
        self._after_ns, self._least_move = to_ns(config.after_s), config.speed * config.after_s
        self._since: tuple[int, float] | None = None

    def observe(self, position: float, should_move: bool, time_ns: int) -> bool:
        if not should_move:
            self._since = None
            return False
        if self._since is None or abs(position - self._since[1]) > self._least_move:
            self._since = time_ns, position
        return time_ns - self._since[0] >= self._after_ns
