"""Holds the host at each tick of the clock, until the stack has reacted to it."""

from collections.abc import Callable


class TickBarrier:
    """Blocks the step after each tick, until `open` is called with the time of that tick."""

    def __init__(self, tick_ns: int, on_opening: Callable[[], None]) -> None:
        self._tick_ns = tick_ns
        self._on_opening = on_opening
        self._open_to_ns = 0

    def is_closed(self, time_ns: int) -> bool:
        return time_ns > self._open_to_ns and time_ns % self._tick_ns == 0

    def open(self, time_ns: int) -> None:
        self._open_to_ns = time_ns
        self._on_opening()
