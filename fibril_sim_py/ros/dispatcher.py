"""Takes the host's frames, and turns them into topics, a bag and a trace. It asks for no step."""

import threading
import time
from collections.abc import Callable
from typing import Any

from ..core.frames import SimulationHostFrame
from ..messages.channel import Message
from ..messages.wiring import CLOCK, Wiring
from ..recording.recorder import RunRecorder
from ..runtime.host import HostThread
from .diagnostics import Diagnostics, Health
from .topics.actions import Actions
from .topics.graph_monitor import GraphMonitor
from .topics.publishers import Publishers

# With a long period at high speed, or with large samples, a batch goes out early.
MAX_HELD_FRAMES, MAX_HELD_BYTES = 65_536, 32 << 20
_POLL_S = 0.05


class Dispatcher:
    def __init__(self, node: Any, host: HostThread, wiring: Wiring, recording: RunRecorder) -> None:
        self.actions = Actions(node, host.session, wiring.ingress)
        self.peers = GraphMonitor(node)
        self.publishers = Publishers(self.peers, [CLOCK, *wiring.channels])
        self.on_frame: list[Callable[[SimulationHostFrame], None]] = []
        self.on_health: Callable[[Health], None] = lambda _: None
        self._host, self._wiring, self._recording = host, wiring, recording
        self.diagnostics = Diagnostics(node, host)
        self._period_s = wiring.config.dispatch_period_s
        self._due_s = time.monotonic() + self._period_s
        self._held: list[SimulationHostFrame] = []
        self._held_bytes = 0
        self._in_lockstep = bool(host.session.plan.runtime.lockstep or host.barrier)
        self.publish: Callable[[SimulationHostFrame, list[Message]], None] = self._publish
        self.publishers.publish(wiring.latched)

    def run(
        self, stop: threading.Event, may_start: Callable[[], bool], check: Callable[[], None]
    ) -> None:
        """Until the host ends or `stop` is set. A fault of the host follows its last frame.

        `check` is called now and then, and may raise a fault.
        """
        host, check_s = self._host, 0.0
        try:
            while not host.finished:
                if time.monotonic() > check_s and not stop.is_set():
                    check_s = time.monotonic() + _POLL_S
                    check()
                if stop.is_set():
                    host.stop()
                elif not host.is_started and may_start():
                    host.start()
                self._take()
                if not self._period_s or self._batch_is_due():
                    self._send()
                if health := self.diagnostics.publish_if_due():
                    self.on_health(health)
        finally:
            host.stop()
            self._send()

    def _publish(self, frame: SimulationHostFrame, messages: list[Message]) -> None:
        self.publishers.publish(messages if self._wiring.is_wanted(CLOCK) else messages[1:])
        self.actions.flush()

    def _take(self) -> None:
        """A frame goes to the trace at once, whatever the period, and is sent only if it did."""
        timeout_s = _POLL_S
        if self._period_s and not self._in_lockstep:
            time.sleep(min(max(self._due_s - time.monotonic(), 0), _POLL_S))
            timeout_s = 0
        for frame in self._host.take_frames(timeout_s):
            self._recording.write_trace(frame)
            self._held.append(frame)
            self._held_bytes += frame.size_bytes

    def _batch_is_due(self) -> bool:
        if (late_s := time.monotonic() - self._due_s) >= 0:
            self._due_s += (1 + late_s // self._period_s) * self._period_s
            return True
        is_full = len(self._held) >= MAX_HELD_FRAMES or self._held_bytes >= MAX_HELD_BYTES
        return self._in_lockstep or is_full

    def _send(self) -> None:
        frames, self._held, self._held_bytes = self._held, [], 0
        self._wiring.ask_again()
        for frame in frames:
            messages = self._wiring.frame_messages(frame)
            self.actions.note(frame.outputs, frame.episode)
            self.publish(frame, messages)
            self._recording.write_bag(frame, messages)
            self.diagnostics.note(frame)
            for listener in self.on_frame:
                listener(frame)
