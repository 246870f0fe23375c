"""The user's own nodes beside ours: starting them, waiting for them, and what they say."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from ..recording.recorder import RunRecorder
from ..ros.dispatcher import Dispatcher
from ..runtime.host import HostThread
from .log_capture import LogCapture
from .presence import PresenceMonitor
from .process.launcher import ManagedProcess
from .process.tree import ProcessTree
from .settle import Settler
from .startup import StartupMonitor

_STILL_S = 1.0
_LONGEST_ALONE_S = 20.0  # Under a launch file, which may hold no other node.


class StackSupervisor:
    def __init__(
        self,
        node: Any,
        host: HostThread,
        dispatcher: Dispatcher,
        recording: RunRecorder | None,
        commands: Callable[[], list[str]],
        stop: threading.Event,
    ) -> None:
        """With a `recording`, logs go into its trace."""
        self.process_tree, self.programs = ProcessTree(), list[ManagedProcess]()
        self.is_awaited = bool(host.barrier)  # Whether time stands until it has come up.
        self._logs = LogCapture(node, recording.note_log) if recording else None
        self._exits, self._start_s = contextlib.ExitStack(), time.monotonic()
        publishers = dispatcher.publishers
        self._session = host.session
        self._launched_ns: int | None = None
        self.presence = PresenceMonitor(node, host.session, publishers, self.programs, commands)

        def topics() -> list[str]:
            return [*commands(), *publishers.topics]

        self._startup = StartupMonitor(node, self.process_tree, topics, _STILL_S)
        self.settler: Settler | None = None
        if host.barrier:
            settler = Settler(node, host, publishers, self.process_tree, commands, stop.is_set)
            self.settler, dispatcher.publish = settler, settler.send
            settler.flush_actions = dispatcher.actions.flush
            dispatcher.diagnostics.why_it_may_not_repeat = lambda: settler.reasons

    @property
    def has_no_node(self) -> bool:
        return self._startup.is_alone

    def launch(
        self,
        command: Sequence[str | os.PathLike[str]],
        echoes: bool = True,
        folder: str | None = None,
    ) -> ManagedProcess:
        on_line = self._logs.note_printed if self._logs else lambda line: None
        self.programs.append(program := ManagedProcess(command, on_line, echoes, folder))
        self._exits.callback(program.end)
        if self._launched_ns is None:
            self._launched_ns = self._session.time_ns
        self.process_tree.adopt(program.process.pid, program.mark)
        return program

    def is_up(self) -> bool:
        if not self.is_awaited or self.process_tree.is_empty:
            return True
        if not self._startup.is_done():
            is_late = time.monotonic() > self._start_s + _LONGEST_ALONE_S
            return self.has_no_node and is_late and not self.programs
        if self._startup.gave_up and self.settler:
            self.settler.note("the stack was still changing when the run began")
        return True

    def verdict(self) -> str:
        """For a run under `runtime.settle`."""
        if not (self.settler and self._session.time_ns):
            return ""
        reasons = "; ".join(self.settler.reasons)
        return f"the run may not repeat: {reasons}" if reasons else "the run is repeatable"

    def watch(self) -> None:
        """Call this now and then. Under `settle`, a question would wake a node out of turn."""
        self.presence.watch(may_ask=not (self.settler and self._session.time_ns))

    def absences(self, may_have_ended: bool = False) -> list[str]:
        """Give the ways in which what was launched has not taken part in the run so far."""
        if self._launched_ns is None or self._session.time_ns <= self._launched_ns:
            return []
        if not may_have_ended and (departure := self.presence.departure()):
            return [departure]
        return self.presence.absences()

    def close(self) -> None:
        self._exits.close()
