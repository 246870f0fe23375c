"""Turns the host's frames into topics, a bag and a trace. It never requests a step."""

import time
from collections.abc import Callable

from ..core.data.time import NS_PER_S
from ..core.frames import SimulationHostFrame
from ..messages.cdr import clock_message
from ..messages.channel import Message
from ..messages.wiring import CLOCK, Wiring
from ..recording.recorder import RunRecorder
from .diagnostics import Diagnostics, Health
from .supervision import NodeParts, Supervisor

# With a long period at high speed, or with large samples, a batch goes out early.
MAX_HELD_FRAMES = 65_536
MAX_HELD_BYTES = 32 << 20
# In virtual time, these keep a look at the stack from falling on a step, or on another's deadline.
_WATCH_PERIOD_NS = 47_000_000
_WATCH_SHIFT_NS = 30_000
_IDLE_CLOCK_NS = 40_000_000


class Dispatcher:
    """Publishes and records frames. `on_frame` and `on_health` are lists of listeners."""

    def __init__(
        self, parts: NodeParts, wiring: Wiring, recorder: RunRecorder, supervisor: Supervisor
    ) -> None:
        self.on_frame: list[Callable[[SimulationHostFrame], None]] = []
        self.on_health: list[Callable[[Health], None]] = []
        host = parts.host
        self._host = host
        self._graph = parts.graph
        self._publishers = parts.publishers
        self._actions = parts.actions
        self._stop = parts.stop
        self._wiring = wiring
        self._recorder = recorder
        self._supervisor = supervisor
        is_virtual = supervisor.is_in_virtual_time
        self._publish_frame = self._publish_in_virtual_time if is_virtual else self._publish
        self._diagnostics = Diagnostics(parts.node, host)
        self._period_s = wiring.config.dispatch_period_s
        self._due_s = time.monotonic() + self._period_s
        self._held: list[SimulationHostFrame] = []
        self._held_bytes = 0
        self._in_lockstep = bool(host.session.plan.runtime.lockstep or is_virtual)
        self._next_watch_ns = 0
        self._last_clock_ns = 0  # This is when /clock was last sent, by the steady clock.

    def run(self, may_start: Callable[[], bool]) -> None:
        """Run until the host ends or is stopped. A fault of the host follows its last frame."""
        host = self._host
        stop = self._stop
        try:
            while not host.finished:
                if stop.is_set():
                    host.stop()
                elif time.monotonic_ns() >= self._next_watch_ns:
                    self._watch(may_start)
                self._take_frames()
                if not self._period_s or self._batch_is_due():
                    self._send_held_frames()
        finally:
            host.stop()
            self._send_held_frames()

    def _watch(self, may_start: Callable[[], bool]) -> None:
        """Look at the stack, start the host once it may, and report the run's health."""
        self._next_watch_ns = (time.monotonic_ns() + _WATCH_PERIOD_NS) // 1000 * 1000
        self._graph.check_if_due()
        self._supervisor.watch()
        if not self._host.is_started and may_start():
            self._host.start()
            self._next_watch_ns += _WATCH_SHIFT_NS
        if health := self._diagnostics.publish_if_due():
            for listener in self.on_health:
                listener(health)

    def _publish(self, frame: SimulationHostFrame) -> list[Message]:
        """Publish a frame's messages, and give them. The first is `/clock`."""
        messages = self._wiring.frame_messages(frame)
        self._publishers.publish(messages if self._wiring.is_wanted(CLOCK) else messages[1:])
        self._actions.flush()
        return messages

    def _publish_in_virtual_time(self, frame: SimulationHostFrame) -> list[Message]:
        """Do as `_publish`, but send nothing that only a bag, a trace or a viewer has caused."""
        now_ns = time.monotonic_ns()
        if frame.is_scheduled:
            messages = self._wiring.frame_messages(frame)
        elif self._host.is_idle and now_ns - self._last_clock_ns >= _IDLE_CLOCK_NS:
            messages = [(CLOCK, clock_message(frame.session_time_ns))]
        else:
            return []
        taken = [message for message in messages[1:] if self._publishers.has_subscriber(message[0])]
        # An output that nobody takes needs no /clock ahead of it, which would wake every node.
        if taken or not frame.outputs or frame.session_time_ns % self._host.loop.tick_ns == 0:
            self._last_clock_ns = now_ns
            self._publishers.publish([messages[0], *taken])
        self._actions.flush()
        return messages

    def _take_frames(self) -> None:
        """Take the host's frames, write them to the trace, and hold them for sending.

        A frame goes to the trace at once, whatever the period, and is sent only if it was written.
        """
        timeout_s = max(self._next_watch_ns - time.monotonic_ns(), 0) / NS_PER_S
        if self._period_s and not self._in_lockstep:
            time.sleep(min(max(self._due_s - time.monotonic(), 0), timeout_s))
            timeout_s = 0
        for frame in self._host.take_frames(timeout_s):
            self._recorder.write_trace(frame)
            self._held.append(frame)
            self._held_bytes += frame.size_bytes

    def _batch_is_due(self) -> bool:
        late_s = time.monotonic() - self._due_s
        if late_s >= 0:
            self._due_s += (1 + late_s // self._period_s) * self._period_s
            return True
        is_full = len(self._held) >= MAX_HELD_FRAMES or self._held_bytes >= MAX_HELD_BYTES
        return self._in_lockstep or is_full

    def _send_held_frames(self) -> None:
        frames = self._held
        self._held = []
        self._held_bytes = 0
        self._wiring.recheck_consumers()
        for frame in frames:
            self._actions.note(frame.outputs, frame.episode)
            messages = self._publish_frame(frame)
            self._recorder.write_bag(frame, messages)
            self._diagnostics.note(frame)
            for listener in self.on_frame:
                listener(frame)
