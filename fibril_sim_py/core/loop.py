"""The one loop that steps a session and hands out its frames: live, in batch or from a trace."""

import traceback
from collections.abc import Callable
from typing import Protocol

from ..errors import BadInputError, MachineError, SimulationError, explain_exhaustion
from .data.time import NEVER_NS, format_s, period_ns
from .frames import SNAPSHOT_RATE_HZ, FramePolicy, SimulationHostFrame
from .session import Session
from .trace_records import Record

_MAX_STEPS_AT_ONCE = 50  # So that whoever runs the loop soon gets to look at the wall clock.
_RECORD_BYTES = 256
LONG_RUN_NS = 30_000_000_000


class RecordSource(Protocol):
    def take(self, at_once: bool) -> tuple[Record, ...]:
        """The trace records that are due to be written, or all that there are."""

    def finish(self) -> tuple[Record, ...]: ...


class StepLoop:
    """Call `begin`, then `advance`, `run` or `step` at will, then `end`."""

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
        self.finished = False  # Whether the recorded inputs have run out, or its goal is met.
        self.fault: SimulationError | None = None  # Of a step, and not of a listener.
        self._verdicts_framed, self._last_model = 0, None
        self.set_policy(policy or FramePolicy())

    def set_policy(self, policy: FramePolicy) -> None:
        def whole_steps_ns(rate_hz: float) -> int:
            timestep_ns = self.session.plan.timestep_ns
            return max(1, period_ns(rate_hz) // timestep_ns) * timestep_ns

        self.policy, self._wants_snapshots = policy, policy.for_tf or policy.for_viewer
        self.tick_ns = whole_steps_ns(policy.rate_hz)
        self._snapshot_ns = whole_steps_ns(SNAPSHOT_RATE_HZ) if self._wants_snapshots else NEVER_NS

    def end_once_met(self) -> None:
        """End the run once every goal of an episode is met, and the events have happened.

        Nothing tells when the consequences of an event are over. So where one comes after the
        goals, and there is a rule that it could break, the run goes on to its end.
        """
        session, tracker = self.session, self.session.event_runner.tracker
        goals = {e.label for e in session.plan.expectations if e.has_deadline}
        has_rules = len(goals) < len(session.plan.expectations)
        verdicts_seen, episode_met = 0, -1

        def watch() -> None:
            nonlocal verdicts_seen, episode_met
            is_just_met = False
            if len(session.verdicts) > verdicts_seen and episode_met != session.episode.index:
                verdicts_seen = len(session.verdicts)
                if is_just_met := goals <= {v.expectation for v in session.standings() if v.met}:
                    episode_met = session.episode.index
            if is_just_met or (episode_met == session.episode.index and not has_rules):
                self.finished |= tracker.is_over(session.world.episode_time_ns)

        self.step_watchers.append(watch)

    def begin(self) -> None:
        self._hand_out((), is_scheduled=True, with_snapshot=self._wants_snapshots)

    def advance(self, until_ns: int) -> None:
        """Step towards a time, but no further than the next frame. Raises any fault of a step."""
        session, world = self.session, self.session.world
        recorded = session.replay if session.replay and session.is_replaying else None
        tick_ns, snapshot_ns = self.tick_ns, self._snapshot_ns
        is_due = with_snapshot = False
        for _ in range(_MAX_STEPS_AT_ONCE):
            inputs = recorded.next_inputs() if recorded else None
            if recorded and inputs is None:
                self.finished = True
                break
            try:
                session.step(inputs)
            except BadInputError:  # From an input bag, before the step began.
                raise
            except Exception as error:
                self.fault = self._as_fault(error)
                raise self.fault from self.fault.__cause__
            for watch in self.step_watchers:
                watch()
            time_ns = world.time_ns
            with_snapshot = time_ns % snapshot_ns == 0
            is_due = bool(session.delivered) or time_ns % tick_ns == 0
            if is_due or with_snapshot or time_ns >= until_ns or self.finished:
                break
        records = self._records.take(at_once=False) if self._records else ()
        if is_due or with_snapshot or records:
            self._hand_out(records, is_due or (with_snapshot and self.policy.for_tf), with_snapshot)

    def run(self, until_ns: int = NEVER_NS, is_stopped: Callable[[], bool] = lambda: False) -> None:
        """Up to a time, or to the end of the recorded inputs. `is_stopped` is tried at frames."""
        world = self.session.world
        if until_ns != NEVER_NS:
            self.expect_long_run(until_ns)
        while world.time_ns < until_ns and not self.finished and not is_stopped():
            self.advance(until_ns)

    def expect_long_run(self, until_ns: int) -> None:
        """Say that it will go at full speed, so that a long run may take time to get faster."""
        self.session.physics.expects_long_run |= until_ns >= LONG_RUN_NS

    def step(self) -> None:
        self.advance(self.session.world.time_ns + 1)

    def show(self) -> None:
        """Hand out the present moment, between the scheduled frames."""
        records = self._records.take(at_once=True) if self._records else ()
        self._hand_out(records, is_scheduled=False, with_snapshot=self._wants_snapshots)

    def end(self) -> None:
        self.session.sensor_worker.stop()
        records = self._records.finish() if self._records else ()
        self._hand_out(records, is_scheduled=True, with_snapshot=False)

    def _hand_out(
        self, records: tuple[Record, ...], is_scheduled: bool, with_snapshot: bool
    ) -> None:
        session, world = self.session, self.session.world
        verdicts = tuple(session.verdicts[self._verdicts_framed :])
        self._verdicts_framed += len(verdicts)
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
