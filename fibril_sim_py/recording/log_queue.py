"""The nodes' logs, as they wait to be written to a trace."""

import threading

from ..trace.format import Log

MAX_LOGS, MAX_LOG_CHARACTERS = 100_000, 2000
_WORTH_MORE = ("error", "fatal")  # As many again of these are kept.


class LogQueue:
    """Any thread puts, and the writing thread takes."""

    def __init__(self) -> None:
        self._logs, self._lock, self._kept, self._left_out = list[Log](), threading.Lock(), 0, 0

    def put(self, step: int, level: str, name: str, text: str) -> None:
        name, text = (
            t[:MAX_LOG_CHARACTERS].encode(errors="replace").decode() for t in (name, text)
        )
        with self._lock:
            if self._kept < MAX_LOGS * (2 if level in _WORTH_MORE else 1):
                self._logs.append(Log(step, level, name, text))
                self._kept += 1
            else:
                self._left_out += 1

    def take(self) -> list[Log]:
        with self._lock:
            logs, self._logs = self._logs, []
        return logs

    def take_the_last(self, step: int) -> list[Log]:
        text = f"{self._left_out} further lines were left out"
        return self.take() + [Log(step, "warning", "fibril_sim", text)] * bool(self._left_out)
