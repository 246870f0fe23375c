"""Turns the host's frames into topics, a bag and a trace. It never requests a step."""

import time
from collections.abc import Callable, Sequence

from ..core.frames import SimulationHostFrame
from ..messages.channel import Message
from ..messages.wiring import CLOCK, Wiring
from ..recording.recorder import RunRecorder
from .diagnostics import Diagnostics, Health
from .supervision import NodeParts, Supervisor

# With a long period at high speed, or with large samples, a batch goes out early.
MAX_HELD_FRAMES = 65_536
MAX_HELD_BYTES = 32 << 20
_POLL_S = 0.05


class Dispatcher:
    """Publishes and records frames. `on_frame` and `on_health` are lists of listeners."""

    def __init__(
        self, parts: NodeParts, wiring: Wiring, recorder: RunRecorder, supervisor: Supervisor
    ) -> None:
        self.on_frame: list[Callable[[SimulationHostFrame], None]] = []
        self.on_health: list[Callable[[Health], None]] = []
        host = parts.host
        self._host = host
        self._publishers = parts.publishers
        self._actions = parts.actions
        self._stop = parts.stop
        self._wiring = wiring
        self._recorder = recorder
        self._supervisor = supervisor
        self._publish_frame = supervisor.send or self._publish
        self._diagnostics = Diagnostics(parts.node, host, supervisor.not_repeatable)
        self._period_s = wiring.config.dispatch_period_s
        self._due_s = time.monotonic() + self._period_s
        self._held: list[SimulationHostFrame] = []
        self._held_bytes = 0
        self._in_lockstep = bool(host.session.plan.runtime.lockstep or host.barrier)

    def run(self, may_start: Callable[[], bool]) -> None:
        """Run until the host ends or is stopped. A fault of the host follows its last frame."""
        host = self._host
        stop = self._stop
        next_watch_s = 0.0
        try:
            while not host.finished:
                if time.monotonic() > next_watch_s and not stop.is_set():
                    next_watch_s = time.monotonic() + _POLL_S
                    self._supervisor.watch()
                if stop.is_set():
                    host.stop()
                elif not host.is_started and may_start():
                    host.start()
                self._take_frames()
                if not self._period_s or self._batch_is_due():
                    self._send_held_frames()
                if health := self._diagnostics.publish_if_due():
                    for listener in self.on_health:
                        listener(health)
        finally:
            host.stop()
            self._send_held_frames()

    def _publish(self, frame: SimulationHostFrame, messages: Sequence[Message]) -> None:
        """Publish a frame's messages. The first is `/clock`, which is left out if unwanted."""
        self._publishers.publish(messages if self._wiring.is_wanted(CLOCK) else messages[1:])
        self._actions.flush()

    def _take_frames(self) -> None:
        """Take the host's frames, write them to the trace, and hold them for sending.

        A frame goes to the trace at once, whatever the period, and is sent only if it was written.
        """
        timeout_s = _POLL_S
        if self._period_s and not self._in_lockstep:
            time.sleep(min(max(self._due_s - time.monotonic(), 0), _POLL_S))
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
            messages = self._wiring.frame_messages(frame)
            self._actions.note(frame.outputs, frame.episode)
            self._publish_frame(frame, messages)
            self._recorder.write_bag(frame, messages)
            self._diagnostics.note(frame)
            for listener in self.on_frame:
                listener(frame)
