"""Queues what the stack says until it is written to a trace or a bag."""

import threading
from collections import deque

from ..core.data.stack_records import ROSOUT, Log, StackRecord, Thinned
from ..trace.format import OUR_LOGGER

MAX_LOGS = 100_000
MAX_LOG_CHARACTERS = 2000
_SEVERE_LEVELS = ("error", "fatal")  # These are kept up to twice the limit.


def _storable(text: str) -> str:
    return text[:MAX_LOG_CHARACTERS].encode(errors="replace").decode()


class StackQueue:
    """Holds records in order. Any thread may put, and the writing thread takes.

    It keeps a limited number of log lines for each run. `Thinner` limits the messages.
    """

    def __init__(self) -> None:
        self._records: deque[StackRecord] = deque()
        self._lock = threading.Lock()
        self._logs_kept = 0
        self._logs_left_out = 0

    def put(self, record: StackRecord) -> None:
        if isinstance(record, Log):
            with self._lock:
                if self._logs_kept >= MAX_LOGS * (2 if record.level in _SEVERE_LEVELS else 1):
                    self._logs_left_out += 1
                    if self._logs_left_out == 1:
                        self._records.append(Thinned(record.step, ROSOUT, 1))
                    return
                self._logs_kept += 1
            record = Log(record.step, record.level, *map(_storable, (record.name, record.message)))
        self._records.append(record)

    def take(self, until_step: int) -> list[StackRecord]:
        due = []
        while self._records and self._records[0].step <= until_step:
            due.append(self._records.popleft())
        return due

    def take_remaining(self, step: int) -> list[StackRecord]:
        """Take the remaining records, followed by a warning if any lines were left out."""
        records = self.take(step)
        if count := self._logs_left_out:
            records.append(Log(step, "warning", OUR_LOGGER, f"{count} further lines were left out"))
            records.append(Thinned(step, ROSOUT, count))
        return records
