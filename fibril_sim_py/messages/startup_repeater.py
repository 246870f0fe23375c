"""Decides when to repeat a message that a node needs only as it starts, and after a reset."""

from ..core.data.time import to_ns

# Scans and transforms from before a reset are still on their way for a moment.
_DELAY_NS = to_ns(0.2)


class StartupRepeater:
    """Makes a message due once, shortly after each new episode and each new subscriber."""

    def __init__(self) -> None:
        self._episode = -1
        self._subscribers = 0
        self._due_ns: int | None = None

    def is_due(self, time_ns: int, episode: int, subscribers: int) -> bool:
        if episode != self._episode or subscribers > self._subscribers:
            self._due_ns = time_ns + _DELAY_NS
        self._episode = episode
        self._subscribers = subscribers
        is_due = self._due_ns is not None and time_ns >= self._due_ns
        if is_due:
            self._due_ns = None
        return is_due
