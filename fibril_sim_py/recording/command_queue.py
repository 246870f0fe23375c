"""Messages from command topics that wait to be written to a recording."""

import heapq
import itertools
import threading
from typing import NamedTuple

from ..core.step.mailbox import MAX_PENDING_BYTES, MAX_PENDING_INPUTS
from ..errors import InputRefusedError
from ..messages.channel import Channel


class Command(NamedTuple):
    time_ns: int
    channel: Channel
    data: bytes


class CommandQueue:
    """Any thread puts, and the writing thread takes. It has the mailbox's limits."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Command]] = []
        self._lock, self._order, self._bytes = threading.Lock(), itertools.count(), 0

    def check_room(self) -> None:
        if len(self._heap) >= MAX_PENDING_INPUTS or self._bytes >= MAX_PENDING_BYTES:
            raise InputRefusedError(f"{len(self._heap)} commands wait to be recorded")

    def put(self, command: Command) -> None:
        with self._lock:
            heapq.heappush(self._heap, (command.time_ns, next(self._order), command))
            self._bytes += len(command.data)

    def take(self, until_ns: int) -> list[Command]:
        """In order of time, then of arrival."""
        due = []
        while self._heap and self._heap[0][0] <= until_ns:
            with self._lock:
                due.append(heapq.heappop(self._heap)[2])
                self._bytes -= len(due[-1].data)
        return due
