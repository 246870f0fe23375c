"""Steps an instance through a trace's commits and resets, and checks each digest."""

from collections import deque
from collections.abc import Iterator

import msgspec

from ..core.contracts import AdmittedInput
from ..core.errors import BadInputError, InputRefusedError, SimulationError
from ..core.frames import HostedInstance
from ..core.journal import Commit, Digest, Reset
from .compare import Comparison, Difference, describe_lane
from .format import End
from .reader import Trace

MOST_RECORDS_BETWEEN_DIGESTS = 2_000_000


class Player:
    """Without `verify` the instance may have any plan, also one with another timestep."""

    def __init__(self, trace: Trace, instance: HostedInstance, verify: bool) -> None:
        self.end: End | None = None  # Stays None for a trace that is cut short.
        self.difference: Difference | None = None
        self.fault: SimulationError | None = None
        self._trace, self._instance = trace, instance
        self._journal = instance.open_journal() if verify else None
        self._comparison = Comparison()
        self._pending: deque[Commit | Reset] = deque()
        self.steps = self._play()

    def leave(self) -> None:
        """Stop following the trace, and leave the instance to its own mailbox."""
        if self._journal:
            self._instance.close_journal(self._journal)

    def _play(self) -> Iterator[bool]:
        """After each step: whether a frame is due. Ends at a difference, a fault or the end."""
        instance = self._instance
        for record in self._trace.records():
            if isinstance(record, End):
                self.end = record
            elif not isinstance(record, Digest):
                self._pending.append(record)
                if len(self._pending) > MOST_RECORDS_BETWEEN_DIGESTS:
                    raise self._trace.damaged("it has too many records between two digests")
            elif self.fault:
                if self._journal:
                    self._differ(self._journal.step - 1, f"only the replay fails: {self.fault}")
                return
            else:
                end_ns = record.step * self._trace.timestep_ns
                while instance.session_time_ns < end_ns and not self.fault:
                    instance.mailbox.substitute(self._due_inputs() if self._pending else ())
                    if self.difference:
                        return
                    try:
                        yield instance.advance()
                    except SimulationError as fault:
                        self.fault = fault
                if not self._verified(record):
                    return

    def _due_inputs(self) -> list[AdmittedInput]:
        inputs: list[AdmittedInput] = []
        pending = self._pending
        step = self._instance.session_time_ns // self._trace.timestep_ns
        while pending and pending[0].step <= step:
            record = pending.popleft()
            if isinstance(record, Reset):
                self._instance.reset()
                inputs.clear()
                continue
            try:
                inputs.append(self._instance.readmit(record))
            except (InputRefusedError, msgspec.DecodeError, UnicodeDecodeError) as error:
                if not self._journal:
                    raise BadInputError(
                        f"the command recorded at step {record.step} does not fit this "
                        f"manifest: {error}"
                    ) from None
                self._differ(
                    record.step, f"the committed input cannot be what was recorded: {error}"
                )
                break
        return inputs

    def _verified(self, recorded: Digest) -> bool:
        if not self._journal:
            return True
        ours = self._journal.take()[-1]
        if ours != recorded:
            assert isinstance(ours, Digest)
            self._comparison.add(0, recorded)
            self._comparison.add(1, ours)
            if found := self._comparison.first_difference():
                cause = f"; the replay failed: {self.fault}" if self.fault else ""
                self._differ(found[0], describe_lane(found[1]) + cause)
            else:
                self._differ(ours.step - 1, "a checksum differs, at this step or shortly before")
        self._comparison.steps = [recorded.step] * 2
        return self.difference is None

    def _differ(self, step: int, what: str) -> None:
        self.difference = Difference(step, step * self._trace.timestep_ns, what)
