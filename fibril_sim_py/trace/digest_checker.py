"""Checks a session against the digests and states of a trace."""

from ..core.session import Session
from ..core.trace_records import Digest, State, TraceLog
from ..errors import BadInputError, SimulationError
from .compare import Comparison, Difference, describe_lane
from .drift import Drift
from .reader import Trace
from .restore import output_pickers


class DigestChecker:
    """Finds the first difference between a replay and its trace.

    After that it only measures the drift.
    """

    def __init__(self, trace: Trace, session: Session) -> None:
        self.difference: Difference | None = None
        self.drift = Drift(session)
        self._trace = trace
        self._session = session
        self._log = TraceLog(session.physics, output_pickers(trace, session.plan))
        self._checked_steps = 0
        session.observers.append(self._log)

    def check_digest(self, recorded: Digest, fault: SimulationError | None = None) -> None:
        """Compare a recorded digest with the session's own.

        The session has made some or all of the steps that the digest covers.
        """
        ours = next((r for r in self._log.take() if isinstance(r, Digest)), None)
        first = self._checked_steps
        self._checked_steps = recorded.step
        if ours is None or ours == recorded:
            return
        comparison = Comparison(first)
        comparison.add(0, recorded)
        comparison.add(1, ours)
        if found := comparison.first_difference():
            cause = f"; the replay failed: {fault}" if fault and found.step == ours.step - 1 else ""
            self.differ(found.step, describe_lane(found.lane) + cause)
        elif ours.step == recorded.step:
            self.differ(ours.step - 1, "a checksum differs, at this step or shortly before")
        if self.difference:
            self.close()

    def check_state(self, state: State) -> None:
        """Measure the drift from a recorded state."""
        try:
            self.drift.compare(state)
        except BadInputError as error:
            raise self._trace.damaged(str(error)) from None

    def differ(self, step: int, what: str) -> None:
        """Note a difference, unless one is already known at this step or an earlier one."""
        if not self.difference or step < self.difference.step:
            self.difference = Difference(step, step * self._trace.timestep_ns, what)

    def close(self) -> None:
        if self._log in self._session.observers:
            self._session.observers.remove(self._log)
