"""Queues the nodes' log lines until they are written to a trace."""

import threading

from ..trace.format import Log

MAX_LOGS = 100_000
MAX_LOG_CHARACTERS = 2000
_SEVERE_LEVELS = ("error", "fatal")  # These are kept up to twice the limit.


class LogQueue:
    """Holds log lines, up to a limit per run. Any thread may put, and the writing thread takes."""

    def __init__(self) -> None:
        self._logs: list[Log] = []
        self._lock = threading.Lock()
        self._kept = 0
        self._left_out = 0

    def put(self, step: int, level: str, name: str, text: str) -> None:
        name = name[:MAX_LOG_CHARACTERS].encode(errors="replace").decode()
        text = text[:MAX_LOG_CHARACTERS].encode(errors="replace").decode()
        with self._lock:
            if self._kept < MAX_LOGS * (2 if level in _SEVERE_LEVELS else 1):
                self._logs.append(Log(step, level, name, text))
                self._kept += 1
            else:
                self._left_out += 1

    def take(self) -> list[Log]:
        with self._lock:
            logs = self._logs
            self._logs = []
        return logs

    def take_remaining(self, step: int) -> list[Log]:
        """Take the remaining lines, followed by a warning if any were left out."""
        text = f"{self._left_out} further lines were left out"
        logs = self.take()
        if self._left_out:
            logs.append(Log(step, "warning", "fibril_sim", text))
        return logs
