"""Takes a session's records for a trace, often enough that a kill loses less than a second."""

import time

from ..core.session import Session
from ..core.trace_records import Record, TraceLog
from .digests import digested_fields, pickers

_PERIOD_WALL_S = 0.5
_PERIOD_NS = 900_000_000


class TraceTap:
    """Observes a session from its present step, until `finish`."""

    def __init__(self, session: Session) -> None:
        self._log = TraceLog(session.physics, pickers(session.plan, digested_fields(session.plan)))
        self._session = session
        self._due_s = 0.0
        self._due_ns = 0
        session.observers.append(self._log)

    def take(self, at_once: bool) -> tuple[Record, ...]:
        """Give the new records, if they are due or wanted `at_once`. Otherwise give none."""
        now_s = time.monotonic()
        time_ns = self._session.world.time_ns
        if not at_once and now_s < self._due_s and time_ns < self._due_ns:
            return ()
        self._due_s = now_s + _PERIOD_WALL_S
        self._due_ns = time_ns + _PERIOD_NS
        return self._log.take()

    def finish(self) -> tuple[Record, ...]:
        """Stop observing, and give the last records, with the state in which the run ends."""
        if self._log not in self._session.observers:
            return ()
        self._session.observers.remove(self._log)
        if not self._log.has_fault:
            self._log.note_state()
        return self._log.take()
