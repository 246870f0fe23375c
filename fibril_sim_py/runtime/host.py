"""The thread that owns the simulation."""

import contextlib
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ..core.errors import SimulationError
from ..core.frames import HostedInstance, SimulationHostFrame
from ..core.time import NEVER_NS
from .frame_queue import DEFAULT_CAPACITY, FrameQueue
from .lockstep import LockstepGate
from .pacing import Pacer, short_switch_interval

if TYPE_CHECKING:
    from .playback import Playback

T = TypeVar("T")

_IDLE_S = 0.05  # While idle, the host repeats its frame this often, so that /clock goes on.
_ANNOUNCE_S = 0.004
_STEPS_BETWEEN_CHECKS = 50


class HostSettings(NamedTuple):
    realtime_factor: float = 1.0
    start_paused: bool = False
    stop_ns: int = NEVER_NS
    capacity: int = DEFAULT_CAPACITY
    keep_frames: bool = True
    playback: "Playback | None" = None


class HostStatus(NamedTuple):
    paused: bool
    lateness_p99_s: float
    reanchors: int
    queue_depth: int
    queue_capacity: int
    queue_stalls: int
    refused_inputs: int
    last_refusal: str


class SimulationHost:
    """Steps one instance on a thread of its own. A `SimulationRuntime` makes and owns it.

    Each method may be called from any thread, and returns once it has taken effect.
    """

    def __init__(self, instance: HostedInstance, settings: HostSettings) -> None:
        self._instance, self._settings, self._playback = instance, settings, settings.playback
        self._wake = threading.Event()
        self._queue = FrameQueue(settings.capacity, self._wake.set)
        self._pacer = Pacer(settings.realtime_factor)
        self._gate = LockstepGate(instance.plan.runtime.lockstep, instance.mailbox)
        self._requests: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._goal: tuple[Callable[[], bool], Future[None]] | None = None
        self._listeners: list[Callable[[SimulationHostFrame], None]] = []
        self._started, self._paused, self._stopping = False, settings.start_paused, False
        self._is_nudged = False  # The first step that is asked for by hand waits for no controller.
        self._fault: BaseException | None = None
        self._stalls = 0
        self._announce_s = self._last_frame_s = 0.0
        if instance.plan.runtime.lockstep:
            instance.mailbox.on_arrival = self._wake.set
        self._thread = threading.Thread(target=self._run, name="fibril_sim_host", daemon=True)

    @property
    def paused(self) -> bool:
        return self._paused

    def pause(self) -> None:
        self._call(lambda: self._set_paused(True))

    def play(self) -> None:
        self._call(lambda: self._set_paused(False))

    def step(self, count: int = 1) -> None:
        """Make physics steps, only while paused, and without waiting for the wall clock."""
        steps = iter(range(count - 1, 0, -1))
        if count > 0:
            self._run_until(lambda: not next(steps, 0), paused_only=True)

    def reset(self) -> None:
        """Begin a new episode. No time passes, and a paused host stays paused."""
        self._call(self._reset)

    def status(self) -> HostStatus:
        lateness = sorted(self._pacer.lateness_s.copy()) or [0.0]
        return HostStatus(
            self._paused,
            lateness[int(0.99 * len(lateness))],
            self._pacer.reanchors,
            len(self._queue.frames),
            self._queue.capacity,
            self._stalls,
            self._instance.refused_inputs,
            self._instance.last_refusal,
        )

    def _call(self, function: Callable[[], T]) -> T:
        """Run a function on the host's thread, between two steps."""
        if threading.current_thread() is self._thread:
            return function()
        future: Future[T] = Future()
        self._requests.append((function, future))
        self._wake.set()
        return self._result(future)

    def _result(self, future: Future[T]) -> T:
        while not future.done() and self._thread.is_alive():
            with contextlib.suppress(TimeoutError):
                future.exception(_IDLE_S)
        if not future.done():
            raise SimulationError(str(self._fault or "the simulation has stopped"))
        return future.result()

    def _run_until(self, condition: Callable[[], bool], paused_only: bool = False) -> None:
        """Step until a condition, tried on the host's thread after each step, holds; then pause."""
        future: Future[None] = Future()

        def begin() -> None:
            if self._goal or (paused_only and not self._paused):
                raise RuntimeError("the simulation is running; pause it first")
            self._set_paused(paused_only)
            self._goal, self._is_nudged = (condition, future), paused_only
            self._gate.restart_timeout()

        self._call(begin)
        self._result(future)

    def _set_paused(self, paused: bool) -> None:
        if self._goal:
            self._end_goal(RuntimeError("the steps were interrupted"))
        if paused != self._paused:
            self._paused = paused
            self._pacer.anchor(self._instance.session_time_ns)
            self._gate.restart_timeout()
            self._show()

    def _end_goal(self, error: BaseException | None = None) -> None:
        assert self._goal
        future, self._goal, self._paused = self._goal[1], None, True
        self._show()
        future.set_exception(error) if error else future.set_result(None)

    def _reset(self) -> None:
        if self._playback:
            raise RuntimeError("a trace is being played, and it decides the resets")
        self._instance.reset()
        self._gate.note_reset()
        self._show()

    def _run(self) -> None:
        try:
            with short_switch_interval():
                self._show()
                while (
                    not self._stopping and self._instance.session_time_ns < self._settings.stop_ns
                ):
                    self._turn()
        except BaseException as fault:
            self._fault = fault
            if not self._settings.keep_frames:  # Then nobody is waiting to be told.
                logging.getLogger("fibril_sim_py").error("the simulation stopped: %s", fault)
        finally:
            if self._settings.keep_frames:
                self._queue.put(self._instance.frame(with_records=True))
            self._queue.close()

    def _turn(self) -> None:
        """Do the one thing that is most pressing."""
        instance, queue = self._instance, self._queue
        has_room = len(queue.frames) < queue.capacity
        if self._requests:
            function, future = self._requests.popleft()
            try:
                future.set_result(function())
            except Exception as error:
                future.set_exception(error)
        elif has_room and self._playback and self._playback.is_skipping(instance.session_time_ns):
            self._skip(self._playback)
        elif not self._goal and (self._paused or not self._started):
            self._idle()
            self._pacer.anchor(instance.session_time_ns)
        elif not has_room:
            self._stalls += 1
            self._idle()
        elif not self._is_nudged and self._gate.is_waiting(instance.session_time_ns):
            self._idle()
            self._pacer.forgive(instance.session_time_ns)
        elif self._paused or not self._pacer.is_paced:
            self._advance(1 if self._goal else _STEPS_BETWEEN_CHECKS)
        else:
            queue.announce()
            if self._pacer.wait(instance.session_time_ns + instance.plan.timestep_ns):
                self._advance(1)

    def _idle(self) -> None:
        self._queue.announce()
        self._wake.wait(_IDLE_S)
        self._wake.clear()
        if not self._queue.frames and time.monotonic() - self._last_frame_s >= _IDLE_S:
            self._show()

    def _advance(self, most_steps: int) -> None:
        instance, playback = self._instance, self._playback
        advance, self._is_nudged = playback.advance if playback else instance.advance, False
        left = (self._settings.stop_ns - instance.session_time_ns) / instance.plan.timestep_ns
        for _ in range(min(most_steps, math.ceil(left))):
            if frame_is_due := advance():
                break
        if playback and playback.is_over:
            self._stopping = True
        elif (with_records := instance.claim_records(time.monotonic())) or frame_is_due:
            frame = instance.frame(with_records)
            if not playback:
                self._gate.expect_replies(frame.outputs)
            self._hand_out(frame)
        if self._goal:
            try:
                if self._goal[0]():
                    self._end_goal()
            except BaseException as error:  # A test's assertion, which belongs to its caller.
                self._end_goal(error)

    def _skip(self, playback: "Playback") -> None:
        """Fast-forward. Only the trace's records get out, and then the host is live."""
        instance = self._instance
        playback.skip(_STEPS_BETWEEN_CHECKS * 10)
        instance.drain_device_outputs()
        self._hand_out(instance.frame(with_records=True))
        if not playback.is_skipping(instance.session_time_ns):
            self._playback = None
            self._pacer.anchor(instance.session_time_ns)

    def _show(self) -> None:
        """Hand out the present moment, if there is room. Nothing is lost if there is not."""
        if len(self._queue.frames) < self._queue.capacity:
            self._hand_out(self._instance.frame_with_state())
            self._queue.announce()

    def _hand_out(self, frame: SimulationHostFrame) -> None:
        for listener in self._listeners:
            listener(frame)
        self._last_frame_s = now_s = time.monotonic()
        if self._settings.keep_frames:
            self._queue.put(frame)
            if now_s >= self._announce_s:
                # Waking the taker costs more than a step, so a host in a hurry does it in batches.
                self._queue.announce() if self._pacer.is_paced else self._queue.hand_over()
                self._announce_s = time.monotonic() + _ANNOUNCE_S
