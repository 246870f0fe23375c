"""Steps a session and emits its frames. Live runs, batch runs and replays all use this loop."""

import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from ..errors import BadInputError, MachineError, SimulationError, explain_exhaustion
from .data.time import NEVER_NS, format_s, period_ns
from .frames import SNAPSHOT_RATE_HZ, FramePolicy, SimulationHostFrame
from .plugin.expectation import Verdict
from .session import Session
from .trace_records import Record

if TYPE_CHECKING:
    import mujoco

_MAX_STEPS_AT_ONCE = 50  # This lets the caller check the wall clock often.
_RECORD_BYTES = 256


class RecordSource(Protocol):
    """Supplies the trace records that go into frames."""

    def take(self, at_once: bool) -> tuple[Record, ...]:
        """Take the records that are due to be written, or with `at_once` all of them."""

    def finish(self) -> tuple[Record, ...]:
        """Take the last records, at the end of the run."""


class StepLoop:
    """Steps a session, and gives each frame to the `listeners`.

    Call `begin` first, then `advance`, `run` or `step` as often as needed, and `end` last.
    """

    def __init__(
        self,
        session: Session,
        policy: FramePolicy | None = None,
        records: RecordSource | None = None,
    ) -> None:
        self.session = session
        self.listeners: list[Callable[[SimulationHostFrame], object]] = []
        self.step_watchers: list[Callable[[], None]] = []
        self._records = records
        self.finished = False  # Whether the recorded inputs have run out, or the goals are met.
        self.fault: SimulationError | None = None  # A step's error, never a listener's.
        self._verdicts_sent = 0
        self._longest_advance_ns = _MAX_STEPS_AT_ONCE * session.plan.timestep_ns
        self._last_model: mujoco.MjModel | None = None
        self.set_policy(policy or FramePolicy())

    def set_policy(self, policy: FramePolicy) -> None:
        """Set how often frames and snapshots are made, rounded down to whole steps."""

        def whole_steps_ns(rate_hz: float) -> int:
            timestep_ns = self.session.plan.timestep_ns
            return max(1, period_ns(rate_hz) // timestep_ns) * timestep_ns

        self.policy = policy
        self._wants_snapshots = policy.for_tf or policy.for_viewer
        self.tick_ns = whole_steps_ns(policy.rate_hz)
        self._snapshot_ns = whole_steps_ns(SNAPSHOT_RATE_HZ) if self._wants_snapshots else NEVER_NS

    def end_once_met(self) -> None:
        """End the run once an episode's goals are met and the events have happened.

        There is no way to tell when the consequences of an event are over. So if an event comes
        after the goals are met, and there is an invariant that it could break, the run goes on to
        its end. So it does if an invariant comes after the last goal. A mission that fails ends the
        run at once.
        """
        session = self.session
        tracker = self.session.event_runner.tracker
        goals = {e.label for e in session.plan.expectations if e.is_goal}
        invariants = [e for e in session.plan.expectations if not e.is_goal]
        steps = {step.label for step in session.plan.mission}
        verdicts_seen = 0
        episode_met = -1

        def watch() -> None:
            nonlocal verdicts_seen, episode_met
            may_end = episode_met == session.episode.index and not invariants
            if len(session.verdicts) > verdicts_seen and episode_met != session.episode.index:
                new = session.verdicts[verdicts_seen:]
                verdicts_seen = len(session.verdicts)
                self.finished |= any(v.expectation in steps and not v.met for v in new)
                if goals <= session.episode.evaluator.met_ns.keys():
                    episode_met = session.episode.index
                    last = {verdict.expectation for verdict in new}
                    may_end = not any(invariant.after in last for invariant in invariants)
            if may_end:
                self.finished |= tracker.is_over(session.world.episode_time_ns)

        self.step_watchers.append(watch)

    def begin(self) -> None:
        """Emit the first frame, before any step."""
        self._emit_frame((), is_scheduled=True, with_snapshot=self._wants_snapshots)

    def advance(self, until_ns: int) -> None:
        """Step towards a time, but no further than the next frame. Raise any step's fault."""
        session = self.session
        world = self.session.world
        recorded = session.replay if session.replay and session.is_replaying else None
        time_ns = world.time_ns
        tick_ns = time_ns + self.tick_ns - time_ns % self.tick_ns
        snapshot_ns = time_ns + self._snapshot_ns - time_ns % self._snapshot_ns
        until_ns = min(until_ns, tick_ns, snapshot_ns, time_ns + self._longest_advance_ns)
        coast_until_ns = 0 if recorded or self.step_watchers or session.delivered else until_ns
        while True:
            inputs = recorded.next_inputs() if recorded else None
            if recorded and inputs is None:
                self.finished = True
                break
            try:
                session.step(inputs, coast_until_ns)
            except BadInputError:  # An input bag raises this, before the step begins.
                raise
            except Exception as error:
                self.fault = self._as_fault(error)
                raise self.fault from self.fault.__cause__
            for watch in self.step_watchers:
                watch()
            if session.delivered or world.time_ns >= until_ns or self.finished:
                break
        with_snapshot = world.time_ns == snapshot_ns
        is_due = bool(session.delivered) or world.time_ns == tick_ns
        records = self._records.take(at_once=False) if self._records else ()
        if is_due or with_snapshot or records:
            is_scheduled = is_due or (with_snapshot and self.policy.for_tf)
            self._emit_frame(records, is_scheduled, with_snapshot)

    def run(self, until_ns: int = NEVER_NS, is_stopped: Callable[[], bool] = lambda: False) -> None:
        """Step up to a time, or to the end of the recorded inputs.

        `is_stopped` is checked between frames.
        """
        world = self.session.world
        while world.time_ns < until_ns and not self.finished and not is_stopped():
            self.advance(until_ns)

    def step(self) -> None:
        self.advance(self.session.world.time_ns + 1)

    def show(self) -> None:
        """Emit a frame of the present moment, between the scheduled frames."""
        records = self._records.take(at_once=True) if self._records else ()
        self._emit_frame(records, is_scheduled=False, with_snapshot=self._wants_snapshots)

    def end(self) -> None:
        """Stop the sensor worker, and emit the last frame with the remaining trace records."""
        self.session.sensor_worker.stop()
        records = self._records.finish() if self._records else ()
        self._emit_frame(records, is_scheduled=True, with_snapshot=False)

    def _emit_frame(
        self, records: tuple[Record, ...], is_scheduled: bool, with_snapshot: bool
    ) -> None:
        session = self.session
        world = self.session.world
        verdicts: tuple[Verdict, ...] = ()
        if session.verdicts:
            verdicts = tuple(session.verdicts[self._verdicts_sent :])
            self._verdicts_sent += len(verdicts)
        if session.replay and session.is_fast_forwarding:  # Only verdicts and records go on.
            session.drain()
            is_scheduled = with_snapshot = False
            if not (records or verdicts):
                return
        snapshot = session.snapshot() if with_snapshot else None
        size = session.delivered_bytes
        if snapshot:
            size += len(snapshot.state)
            if snapshot.model is not self._last_model:
                self._last_model = snapshot.model
                size += snapshot.model.nbuffer if snapshot.model else 0
        if records:
            size += sum(_RECORD_BYTES + len(getattr(r, "payload", b"")) for r in records)
        frame = SimulationHostFrame(
            world.time_ns,
            world.time_ns - world.episode_start_ns,
            session.episode.index,
            session.drain(),
            verdicts,
            snapshot,
            records,
            is_scheduled,
            size,
        )
        for listener in self.listeners:
            listener(frame)

    def _as_fault(self, error: Exception) -> SimulationError:
        """Turn any error of a step into a `SimulationError`."""
        if isinstance(error, SimulationError):
            return error
        if cause := explain_exhaustion(error):
            return MachineError(cause)
        place = traceback.extract_tb(error.__traceback__)[-1]
        fault = SimulationError(
            f"the step after {format_s(self.session.time_ns)} failed: {error!r}, "
            f"in {place.name} at {place.filename}:{place.lineno}"
        )
        fault.__cause__ = error
        return fault
