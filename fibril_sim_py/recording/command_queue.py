"""Queues the messages of command topics until they are written to a recording."""

import heapq
import itertools
import threading
from typing import NamedTuple

from ..core.step.mailbox import MAX_PENDING_BYTES, MAX_PENDING_INPUTS
from ..errors import InputRefusedError
from ..messages.channel import Channel


class Command(NamedTuple):
    """Holds one serialised message from a command topic, and the time to record it at."""

    time_ns: int
    channel: Channel
    data: bytes


class CommandQueue:
    """Holds commands by time, within the mailbox's limits.

    Any thread may put, and the writing thread takes.
    """

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Command]] = []
        self._lock = threading.Lock()
        self._order = itertools.count()
        self._bytes = 0

    def check_room(self) -> None:
        """Raise `InputRefusedError` if the queue is full."""
        if len(self._heap) >= MAX_PENDING_INPUTS or self._bytes >= MAX_PENDING_BYTES:
            raise InputRefusedError(f"{len(self._heap)} commands wait to be recorded")

    def put(self, command: Command) -> None:
        with self._lock:
            heapq.heappush(self._heap, (command.time_ns, next(self._order), command))
            self._bytes += len(command.data)

    def take(self, until_ns: int) -> list[Command]:
        """Take the commands that are due by `until_ns`, in order of time and then of arrival."""
        due = []
        while self._heap and self._heap[0][0] <= until_ns:
            with self._lock:
                due.append(heapq.heappop(self._heap)[2])
                self._bytes -= len(due[-1].data)
        return due
