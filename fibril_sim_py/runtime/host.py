"""Runs the step loop live on its own thread, with pacing, pauses and calls from other threads."""

import enum
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ..core.frames import SimulationHostFrame
from ..core.loop import StepLoop
from ..errors import SimulationError
from .call_queue import CallQueue
from .frame_queue import MAX_FRAMES, FrameQueue
from .lockstep import LockstepGate
from .pacing import Pacer, short_switch_interval
from .settings import HostSettings

if TYPE_CHECKING:
    from ..ipc.endpoint import Endpoint

T = TypeVar("T")

_IDLE_S = 0.05  # While idle, the host repeats its frame this often, so that /clock goes on.
_ANNOUNCE_S = 0.001


class HostStatus(NamedTuple):
    """Holds the host's figures for diagnostics: its timing, its queue and the refused inputs."""

    paused: bool
    lateness_p99_s: float
    reanchors: int
    queue_depth: int
    queue_capacity: int
    queue_bytes: int
    queue_stalls: int
    refused_inputs: int
    last_refusal: str


class _Lifecycle(enum.Enum):
    """Says whether the host has been started, or asked to stop."""

    NEW = enum.auto()  # It serves requests, and does not yet play.
    STARTED = enum.auto()
    STOPPING = enum.auto()


class _Paused:
    """Marks the mode in which the host makes no steps."""


class _Playing:
    """Marks the mode in which the host steps at its pace, once it is started."""


class _RunUntil(NamedTuple):
    """Marks the mode in which the host steps until a condition holds, and then pauses.

    With `by_hand`, the steps do not wait for the wall clock.
    """

    is_done: Callable[[], bool]
    by_hand: bool
    ended: Future[None]


class HostThread:
    """Owns the thread that steps a loop, and queues its frames.

    Each method may be called from any thread, and returns once it has taken effect.
    """

    def __init__(self, loop: StepLoop, calls: CallQueue, settings: HostSettings) -> None:
        """Start the thread. The loop's session must have been made with `calls.connect`."""
        self.loop = loop
        self.session = loop.session
        self.settings = settings
        self.fault: BaseException | None = None
        self.started = threading.Event()
        self._lifecycle = _Lifecycle.NEW
        self._mode: _Paused | _Playing | _RunUntil = (
            _Paused() if settings.start_paused else _Playing()
        )
        self._wake = calls.wake_up
        self._queue = FrameQueue(self._wake.set)
        self._pacer = Pacer(settings.realtime_factor)
        self._gate = LockstepGate(self.session.plan.runtime.lockstep, self.session.mailbox)
        self._thread = threading.Thread(target=self._run, name="fibril_sim_host", daemon=True)
        self._calls = calls
        self._fast_forward = settings.fast_forward
        self._fault_was_raised = False
        self._stalls = 0
        self._announce_s = self._last_frame_s = 0.0
        self._may_be_early = False
        loop.listeners.append(self._wait_if_early)
        if self.session.plan.runtime.lockstep:
            loop.listeners.append(self._expect_replies)
        self.server = self._open_server()
        loop.listeners.append(self._enqueue)
        calls.start(self._thread, self._end_error)

    @property
    def is_started(self) -> bool:
        return self._lifecycle is not _Lifecycle.NEW

    @property
    def paused(self) -> bool:
        mode = self._mode
        return mode.by_hand if isinstance(mode, _RunUntil) else isinstance(mode, _Paused)

    @property
    def is_idle(self) -> bool:
        """Tell whether it makes no steps, since it is paused or has not been started."""
        mode = self._mode
        return isinstance(mode, _Paused) or (isinstance(mode, _Playing) and not self.is_started)

    @property
    def finished(self) -> bool:
        """Tell whether the thread has ended, and every frame and any fault has been taken."""
        is_drained = self._queue.closed and not self._queue.frames
        return is_drained and (self._fault_was_raised or not self.fault)

    def start(self) -> None:
        if self._lifecycle is _Lifecycle.NEW:
            self._lifecycle = _Lifecycle.STARTED
            self.started.set()
        self._wake.set()

    def stop(self) -> None:
        self._lifecycle = _Lifecycle.STOPPING
        self._wake.set()
        self._thread.join()
        if self.server:
            self.server.close()

    def pause(self) -> None:
        self.call(lambda: self._enter(_Paused()))

    def play(self) -> None:
        self.call(lambda: self._enter(_Playing()))

    def step(self, count: int = 1) -> None:
        if count > 0:
            self._calls.result(self.begin_steps(count))

    def begin_steps(self, count: int) -> Future[None]:
        """Begin `count` steps from a pause, and give a future for their end without waiting."""

        def make_mode() -> _RunUntil:
            if not isinstance(self._mode, _Paused):
                raise RuntimeError("the simulation is running; pause it first")
            self._gate.waive_next_wait()  # A single step by hand waits for no controller.
            end_ns = self.session.time_ns + count * self.session.plan.timestep_ns
            return _RunUntil(lambda: self.session.time_ns >= end_ns, True, Future())

        return self._begin_run_until(make_mode)

    def run_until(self, condition: Callable[[], bool]) -> None:
        """Play until a condition, tried on the host's thread after each step, holds; then pause."""

        def make_mode() -> _RunUntil:
            if isinstance(self._mode, _RunUntil):
                raise RuntimeError("the simulation is running; pause it first")
            return _RunUntil(condition, False, Future())

        self._calls.result(self._begin_run_until(make_mode))

    def reset(self) -> None:
        self.call(self._reset)

    def call(self, function: Callable[[], T]) -> T:
        """Run a function on the host's thread, between two steps."""
        return self._calls.call(function)

    def take_frames(self, timeout_s: float | None) -> tuple[SimulationHostFrame, ...]:
        """Wait for frames and take them all. After the last one, raise any fault of the thread."""
        was_closed = self._queue.closed
        frames = self._queue.take(timeout_s)
        if was_closed and not frames and self.fault:
            self._fault_was_raised = True
            raise self.fault
        return frames

    def raise_unseen_fault(self) -> None:
        """Raise the thread's fault, unless it has been raised already."""
        if self.fault and not self._fault_was_raised:
            self._fault_was_raised = True
            raise self.fault

    def status(self) -> HostStatus:
        lateness = sorted(self._pacer.lateness_s.copy()) or [0.0]
        return HostStatus(
            self.paused,
            lateness[int(0.99 * len(lateness))],
            self._pacer.reanchors,
            len(self._queue.frames),
            MAX_FRAMES,
            self._queue.size_bytes,
            self._stalls,
            self.session.validator.refused,
            self.session.validator.last_refusal,
        )

    def _open_server(self) -> "Endpoint | None":
        """Open the IPC endpoint for drivers, if the manifest names a server."""
        if not (name := self.session.plan.runtime.server_name):
            return None
        from ..ipc.endpoint import Endpoint

        server = Endpoint(name, self.session)
        self.loop.listeners.append(lambda frame: server.publish(frame.outputs))
        return server

    def _end_error(self) -> SimulationError:
        return SimulationError(str(self.fault or "the simulation has stopped"))

    def _begin_run_until(self, make_mode: Callable[[], _RunUntil]) -> Future[None]:
        def begin() -> Future[None]:
            run_until = make_mode()
            self._enter(run_until)
            return run_until.ended

        return self.call(begin)

    # All that follows runs on the host's thread.

    def _enter(self, mode: _Paused | _Playing | _RunUntil) -> None:
        """Change the mode. This interrupts any `_RunUntil` that is in progress."""
        if isinstance(self._mode, _RunUntil):
            self._end_run_until(self._mode, RuntimeError("the steps were interrupted"))
        if type(mode) is not type(self._mode):
            self._mode = mode
            self._pacer.anchor(self.session.time_ns)
            self._gate.restart_timeout()
            self._send_current_frame()

    def _end_run_until(self, run_until: _RunUntil, error: BaseException | None = None) -> None:
        self._mode = _Paused()
        self._send_current_frame()
        if error:
            run_until.ended.set_exception(error)
        else:
            run_until.ended.set_result(None)

    def _reset(self) -> None:
        if self.session.is_replaying:
            raise RuntimeError("a trace is being played, and it decides the resets")
        self.session.reset()
        self._gate.note_reset()
        self._send_current_frame()

    def _run(self) -> None:
        try:
            with short_switch_interval(self._pacer.is_paced):
                self.loop.begin()
                try:
                    while not self._is_over():
                        self._do_next_action()
                finally:
                    self.loop.end()
        except BaseException as fault:
            self.fault = fault
            if not self.settings.keep_frames:  # Then no caller of `take_frames` sees the fault.
                logging.getLogger("fibril_sim_py").error("the simulation stopped: %s", fault)
        finally:
            if isinstance(self._mode, _RunUntil):
                self._mode.ended.set_exception(self._end_error())
            self._queue.close()

    def _is_over(self) -> bool:
        return (
            self._lifecycle is _Lifecycle.STOPPING
            or self.session.world.time_ns >= self.settings.stop_ns
            or self.loop.finished
        )

    def _do_next_action(self) -> None:
        """Do the one thing that is most urgent: serve a call, wait, or step."""
        mode = self._mode
        time_ns = self.session.world.time_ns
        if self._calls.pending:
            self._calls.serve_one()
        elif self._fast_forward and not self._queue.is_full():
            if not self._fast_forward():
                self._fast_forward = None
                self._pacer.anchor(self.session.time_ns)
        elif self.is_idle:
            self._idle()
            self._pacer.anchor(time_ns)
        elif self._queue.is_full():
            self._stalls += 1
            self._idle()
        elif self._gate.is_waiting(time_ns):
            self._idle()
            self._pacer.drop_lag(time_ns)
        elif isinstance(mode, _RunUntil):
            if mode.by_hand or not self._pacer.is_paced or self._wait_for_next_step(time_ns):
                self._step_until(mode)
        elif not self._pacer.is_paced:
            self.loop.advance(self.settings.stop_ns)
        elif self._wait_for_next_step(time_ns):
            self._advance_paced(time_ns)

    def _advance_paced(self, time_ns: int) -> None:
        """Make the step that is due, and those that can be made with it, which is quicker."""
        step_ns = self.session.plan.timestep_ns
        steps = 1 + self._pacer.spare_ns // step_ns
        self._may_be_early = steps > 1
        try:
            self.loop.advance(min(time_ns + steps * step_ns, self.settings.stop_ns))
        finally:
            self._wait_if_early()

    def _wait_if_early(self, *_: object) -> None:
        """Let nobody hear of a step before its time."""
        if self._may_be_early:
            self._may_be_early = False
            self._pacer.let_time_catch_up(self.session.world.time_ns)

    def _wait_for_next_step(self, time_ns: int) -> bool:
        self._queue.announce()
        return self._pacer.wait(time_ns + self.session.plan.timestep_ns)

    def _step_until(self, run_until: _RunUntil) -> None:
        """Make one step, and pause if the condition then holds or raises."""
        self.loop.step()
        try:
            is_done = run_until.is_done()
        except BaseException as error:  # A test's assertion, which belongs to its caller.
            self._end_run_until(run_until, error)
        else:
            if is_done and self._mode is run_until:
                self._end_run_until(run_until)

    def _idle(self) -> None:
        """Sleep until woken or for a short time, and repeat the current frame if that is due."""
        self._queue.announce()
        was_woken = self._wake.wait(_IDLE_S)
        self._wake.clear()
        is_due = not was_woken or time.monotonic() - self._last_frame_s >= _IDLE_S
        if is_due and not self._queue.frames:
            self._send_current_frame()

    def _send_current_frame(self) -> None:
        """Send a frame of the current state, if there is room. Nothing is lost if there is not."""
        if not self._queue.is_full():
            self.loop.show()
            self._queue.announce()

    def _expect_replies(self, frame: SimulationHostFrame) -> None:
        if not self.session.is_replaying:
            self._gate.expect_replies(frame.outputs)

    def _enqueue(self, frame: SimulationHostFrame) -> None:
        self._last_frame_s = now_s = time.monotonic()
        if not self.settings.keep_frames:
            return
        self._queue.put(frame)
        # Waking the taker costs more than a step, so a fast host does it once for many frames.
        if now_s >= self._announce_s:
            self._queue.announce()
            self._announce_s = now_s + _ANNOUNCE_S
