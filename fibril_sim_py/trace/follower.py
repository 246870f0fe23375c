"""Leads a session through a trace's commits and resets, step by step."""

from collections import deque
from collections.abc import Callable, Sequence

from ..core.contracts import AdmittedInput
from ..core.errors import BadInputError, InputRefusedError, SimulationError
from ..core.journal import Commit, Digest, Reset, State
from ..core.session import Session
from .audit import Audit
from .format import End, Received
from .reader import Trace

MOST_RECORDS_BETWEEN_DIGESTS = 2_000_000


class TraceFollower:
    """With no `audit` the session may have any plan, also one with another timestep."""

    def __init__(self, trace: Trace, session: Session, audit: Audit | None) -> None:
        self.end: End | None = None  # Stays None for a trace that is cut short.
        self.on_received: Callable[[Received], None] = lambda _: None
        self._trace, self._session, self._audit = trace, session, audit
        self._records = trace.records()
        self._pending: deque[Commit | Reset | State] = deque()
        self._digest: Digest | None = None  # The one that closes the steps now being made.
        self._digest_ns = 0

    def next_inputs(self) -> Sequence[AdmittedInput] | None:
        while self._session.world.time_ns >= self._digest_ns:
            self._check_digest(None)
            if not self._read_block():
                self._pending = deque(r for r in self._pending if not isinstance(r, Commit))
                self._due_inputs()
                return None
        return self._due_inputs() if self._pending else ()

    def leave(self, fault: SimulationError | None) -> None:
        """No more steps follow the trace. Checks those made since its last digest."""
        last_step = self._digest.step if self._digest else 0
        self._check_digest(fault)
        if fault and self._read_block() and self._audit:
            self._audit.differ(last_step - 1, f"only the replay fails: {fault}")
        if self._audit:
            self._audit.close()

    def _check_digest(self, fault: SimulationError | None) -> None:
        digest, self._digest = self._digest, None
        if digest and self._audit:
            self._audit.check_digest(digest, fault)

    def _read_block(self) -> bool:
        """Read up to the next digest. False if there is none."""
        for record in self._records:
            if isinstance(record, Digest):
                self._digest, self._digest_ns = record, record.step * self._trace.timestep_ns
                return True
            if isinstance(record, End):
                self.end = record
            elif isinstance(record, Received):
                self.on_received(record)
            else:
                self._pending.append(record)
                if len(self._pending) > MOST_RECORDS_BETWEEN_DIGESTS:
                    raise self._trace.damaged("it has too many records between two digests")
        return False

    def _due_inputs(self) -> list[AdmittedInput]:
        inputs: list[AdmittedInput] = []
        step = self._session.world.time_ns // self._trace.timestep_ns
        while self._pending and self._pending[0].step <= step:
            record = self._pending.popleft()
            if isinstance(record, Reset):
                self._session.reset()
                inputs.clear()
            elif isinstance(record, State):
                if self._audit:
                    self._audit.check_state(record)
            elif admitted := self._readmit(record):
                inputs.append(admitted)
        return inputs

    def _readmit(self, commit: Commit) -> AdmittedInput | None:
        try:
            door = self._session.door
            return door.readmit(commit.device, commit.schema, commit.payload, commit.scripted)
        except InputRefusedError as error:
            if not self._audit:
                raise BadInputError(
                    f"the command recorded at step {commit.step} does not fit this "
                    f"manifest: {error}"
                ) from None
            what = f"the committed input cannot be what was recorded: {error}"
            self._audit.differ(commit.step, what)
            return None
