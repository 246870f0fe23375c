"""Counts the messages that DDS dropped on their way to a subscription."""

from collections.abc import Callable

_MAX_SERIES = 64


class LostMessageCounter:
    """Finds the gaps in the sequence numbers of a subscription's messages.

    Each publisher numbers its own series, but rclpy does not say whose a message is. So a message
    is taken to follow the nearest number before it. One that follows no number exactly starts a new
    series instead, as long as some publisher has none.
    """

    def __init__(self, publisher_ids: Callable[[], set[bytes]]) -> None:
        self._publisher_ids = publisher_ids
        self._last_numbers: list[int] = []  # The series that was heard last comes last.
        self._known: set[bytes] = set()
        self._without_series = 0

    def lost_before(self, number: int) -> int:
        """Record a message's sequence number, and give how many were lost just before it."""
        series = self._last_numbers
        previous = max((last for last in series if last < number), default=None)
        if previous != number - 1:
            publishers = self._publisher_ids()
            self._without_series += len(publishers - self._known)
            self._known = publishers
            if self._without_series:
                self._without_series -= 1
                previous = None
        if previous is not None:
            series.remove(previous)
        series.append(number)
        del series[:-_MAX_SERIES]
        return 0 if previous is None else number - previous - 1
