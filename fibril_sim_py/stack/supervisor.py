"""Starts the user's own nodes beside ours, waits for them, and collects what they log."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence

from ..ros.supervision import NodeParts, Supervisor
from .log_capture import LogCapture
from .presence import PresenceMonitor
from .process.launcher import ManagedProcess
from .process.tree import ProcessTree
from .settle import Settler
from .sleepers import check_platform
from .startup import StartupMonitor

_STILL_S = 1.0
_LONGEST_ALONE_S = 20.0  # This applies under a launch file, which may hold no other node.


class StackSupervisor(Supervisor):
    """Launches the stack, holds time until it is up, and watches that it takes part.

    Time waits for the stack if it `is_awaited`, or under `runtime.settle`, and also until
    `is_released`. `check` is called with each look at the stack, and may end the run.
    """

    def __init__(
        self,
        parts: NodeParts,
        is_awaited: bool = False,
        is_released: Callable[[], bool] = lambda: True,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        node = parts.node
        host = parts.host
        publishers = parts.publishers
        self.process_tree = ProcessTree()
        self.programs: list[ManagedProcess] = []
        self.presence = PresenceMonitor(
            node, host.session, publishers, self.programs, parts.command_topics
        )
        self.settler: Settler | None = None
        if host.barrier:
            check_platform()
            self.settler = Settler(parts, self.process_tree)
            self.send = self.settler.send
        self._session = host.session
        self._is_awaited = is_awaited or bool(host.barrier)
        self._is_released = is_released
        self._check = check
        self._logs = LogCapture(node, parts.recorder.note_log) if parts.recorder else None
        self._startup = StartupMonitor(
            node, self.process_tree, lambda: [*parts.command_topics(), *publishers.topics], _STILL_S
        )
        self._exits = contextlib.ExitStack()
        self._start_s = time.monotonic()
        self._launched_ns: int | None = None

    @property
    def has_no_node(self) -> bool:
        return self._startup.is_alone

    def launch(
        self,
        command: Sequence[str | os.PathLike[str]],
        echoes: bool = True,
        folder: str | None = None,
    ) -> ManagedProcess:
        """Start a program as part of the stack. `close` ends it."""
        on_line = self._logs.note_printed if self._logs else lambda line: None
        program = ManagedProcess(command, on_line, echoes, folder)
        self.programs.append(program)
        self._exits.callback(program.end)
        if not self.has_launched:
            self.has_launched = True
            self._launched_ns = self._session.time_ns
        self.process_tree.adopt(program.process.pid, program.mark)
        return program

    def may_start(self) -> bool:
        if not self._is_released():
            return False
        if not self._is_awaited or self.process_tree.is_empty:
            return True
        if not self._startup.is_done():
            is_late = time.monotonic() > self._start_s + _LONGEST_ALONE_S
            return self.has_no_node and is_late and not self.programs
        if self._startup.gave_up and self.settler:
            self.settler.note("the stack was still changing when the run began")
        return True

    def watch(self) -> None:
        """Check on the stack.

        Under `settle`, nodes are not pinged once time runs, since that would wake them out of turn.
        """
        self.presence.watch(may_ask=not (self.settler and self._session.time_ns))
        self._check()

    def finish(self, is_stopped: bool) -> Sequence[str]:
        if self.settler:
            self.settler.finish()
        if is_stopped:
            return ()
        absences = self.absences()
        self._check()  # A crash says more than the absence that it causes.
        return absences

    def not_repeatable(self) -> list[str] | None:
        return self.settler.reasons if self.settler else None

    def absences(self, may_have_ended: bool = False) -> list[str]:
        """Give the ways in which what was launched has not taken part in the run so far."""
        if self._launched_ns is None or self._session.time_ns <= self._launched_ns:
            return []
        if not may_have_ended and (departure := self.presence.departure()):
            return [departure]
        return self.presence.absences()

    def close(self) -> None:
        self._exits.close()
