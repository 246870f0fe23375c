"""Takes a session's records for a trace, often enough that a kill loses less than a second."""

import time

from ..core.session import Session
from ..core.trace_records import Journal, Record
from .digests import digested_fields, pickers

_PERIOD_WALL_S, _PERIOD_NS = 0.5, 900_000_000


class JournalTap:
    def __init__(self, session: Session, kind: type[Journal] = Journal) -> None:
        self.journal = kind(session.physics, pickers(session.plan, digested_fields(session.plan)))
        self._session, self._due_s, self._due_ns = session, 0.0, 0
        session.journals.append(self.journal)

    def take(self, at_once: bool) -> tuple[Record, ...]:
        now_s, time_ns = time.monotonic(), self._session.world.time_ns
        if not at_once and now_s < self._due_s and time_ns < self._due_ns:
            return ()
        self._due_s, self._due_ns = now_s + _PERIOD_WALL_S, time_ns + _PERIOD_NS
        return self.journal.take()

    def finish(self) -> tuple[Record, ...]:
        """The last records, with the state in which the run ends."""
        if self.journal not in self._session.journals:
            return ()
        self._session.journals.remove(self.journal)
        if not self.journal.has_fault:
            self.journal.note_state()
        return self.journal.take()
