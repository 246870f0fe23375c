"""Leads a session through a trace's commits and resets, step by step."""

import contextlib
from collections import deque
from collections.abc import Callable, Sequence

from msgspec import structs

from ..core.data.contracts import AdmittedInput
from ..core.data.events import WORLD, Spawn, read_event
from ..core.session import Session
from ..core.trace_records import Commit, Digest, Reset, State
from ..errors import BadInputError, InputRefusedError, SimulationError
from .digest_checker import DigestChecker
from .format import End, Received
from .reader import Trace

MAX_RECORDS_BETWEEN_DIGESTS = 2_000_000


class TraceFollower:
    """Feeds the inputs, events and resets of a trace to a session.

    `checker` holds the session against the trace. Without it the session may have any plan, even
    one with another timestep.
    """

    def __init__(
        self,
        trace: Trace,
        session: Session,
        checker: DigestChecker | None,
        plays: Callable[[Commit], bool],
        on_received: Callable[[Received], None],
    ) -> None:
        """`plays` chooses among the recorded events. `on_received` gets each command's message."""
        self._plays = plays
        self._on_received = on_received
        self.end: End | None = None  # Stays None for a trace that is cut short.
        self._trace = trace
        self._session = session
        self._checker = checker
        self._records = trace.records()
        self._files = dict(trace.archive.model.assets)
        self._pending: deque[Commit | Reset | State] = deque()
        self._digest: Digest | None = None  # It covers the steps that are now being made.
        self._digest_ns = 0
        self._event_number = 0

    def next_inputs(self) -> Sequence[AdmittedInput] | None:
        """Apply the resets and events that are due, and give the next step's commands.

        Give None at the end of the trace.
        """
        while self._session.world.time_ns >= self._digest_ns:
            self._check_digest(None)
            if not self._read_block():
                # No step follows to take a command, but the last events and resets still happen.
                self._pending = deque(
                    r for r in self._pending if not isinstance(r, Commit) or r.device == WORLD
                )
                self._due_inputs()
                return None
        return self._due_inputs() if self._pending else ()

    def leave(self, fault: SimulationError | None) -> None:
        """Stop following the trace, and check the steps that were made since its last digest."""
        last_step = self._digest.step if self._digest else 0
        self._check_digest(fault)
        if fault and self._read_block() and self._checker:
            self._checker.differ(last_step - 1, f"only the replay fails: {fault}")
        if self._checker:
            self._checker.close()

    def _check_digest(self, fault: SimulationError | None) -> None:
        digest = self._digest
        self._digest = None
        if digest and self._checker:
            self._checker.check_digest(digest, fault)

    def _read_block(self) -> bool:
        """Read up to the next digest, and tell whether there is one."""
        for record in self._records:
            if isinstance(record, Digest):
                self._digest = record
                self._digest_ns = record.step * self._trace.timestep_ns
                return True
            if isinstance(record, End):
                self.end = record
            elif isinstance(record, Received):
                self._on_received(record)
            else:
                if not self._checker and isinstance(record, Commit) and record.device == WORLD:
                    with contextlib.suppress(InputRefusedError):  # It is refused again in its turn.
                        event = read_event(record.schema, record.payload, 0, False).payload
                        self._files |= getattr(event, "files", {})
                self._pending.append(record)
                if len(self._pending) > MAX_RECORDS_BETWEEN_DIGESTS:
                    raise self._trace.damaged("it has too many records between two digests")
        return False

    def _due_inputs(self) -> list[AdmittedInput]:
        """Apply the pending records up to the present step, and give the commands among them."""
        inputs: list[AdmittedInput] = []
        step = self._session.world.time_ns // self._trace.timestep_ns
        while self._pending and self._pending[0].step <= step:
            record = self._pending.popleft()
            if isinstance(record, Commit) and record.device == WORLD:
                self._event_number += 1
            if isinstance(record, Reset):
                self._session.reset()
                inputs.clear()
            elif isinstance(record, State):
                if self._checker:
                    self._checker.check_state(record)
            elif record.device == WORLD and not self._plays(record):
                continue
            elif admitted := self._readmit(record):
                inputs.append(admitted)
        return inputs

    def _readmit(self, commit: Commit) -> AdmittedInput | None:
        """Validate a recorded input, and give it if it is a command.

        An event happens at once, as it did in the run.
        """
        session = self._session
        is_event = commit.device == WORLD
        try:
            item = session.validator.from_trace(
                commit.device, commit.schema, commit.payload, commit.scripted
            )
            if not is_event:
                return item
            session.commit_event(structs.replace(self._with_its_files(item), id=commit.id))
        except InputRefusedError as error:
            if not self._checker:
                what = f"event {self._event_number}" if is_event else "the command"
                hint = f"; leave it out with --skip-event {self._event_number}" if is_event else ""
                raise BadInputError(
                    f"{what} recorded at step {commit.step} does not fit this "
                    f"{'changed run' if is_event else 'manifest'}: {error}{hint}"
                ) from None
            what = f"the committed input cannot be what was recorded: {error}"
            self._checker.differ(commit.step, what)
        return None

    def _with_its_files(self, item: AdmittedInput) -> AdmittedInput:
        """Add the files that a recorded spawn needs.

        A spawn leaves out the files that its run already had, and a changed manifest may lack
        those.
        """
        spawn = item.payload
        if self._checker or not (isinstance(spawn, Spawn) and spawn.thing and spawn.thing.mjcf):
            return item
        files = {name: data for name, data in self._files.items() if name in spawn.thing.mjcf}
        return structs.replace(item, payload=structs.replace(spawn, files=files | spawn.files))
