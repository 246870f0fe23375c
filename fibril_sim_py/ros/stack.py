"""The user's own nodes beside ours: starting them, waiting for them, and what they say."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from ..runtime.family import Family
from ..runtime.host import HostThread
from ..runtime.programs import Program
from ..runtime.recording import Recording
from .dispatcher import Dispatcher
from .logs import Logs
from .muster import Muster
from .settle import Settler

_STILL_S = 1.0
_LONGEST_ALONE_S = 20.0  # Under a launch file, which may hold no other node.


class Stack:
    def __init__(
        self,
        node: Any,
        host: HostThread,
        dispatcher: Dispatcher,
        recording: Recording | None,
        commands: Callable[[], list[str]],
        stop: threading.Event,
    ) -> None:
        """With a `recording`, logs go into its trace."""
        self.family, self.programs = Family(), list[Program]()
        self.is_awaited = bool(host.barrier)  # Whether time stands until it has come up.
        self._logs = Logs(node, recording.note_log) if recording else None
        self._exits, self._start_s = contextlib.ExitStack(), time.monotonic()
        publishers = dispatcher.publishers

        def topics() -> list[str]:
            return [*commands(), *(p.topic_name for p in publishers.by_channel.values())]

        self._muster = Muster(node, self.family, topics, _STILL_S)
        self.settler: Settler | None = None
        if host.barrier:
            settler = Settler(node, host, publishers, self.family, commands, stop.is_set)
            self.settler, dispatcher.publish = settler, settler.send
            dispatcher.diagnostics.why_it_may_not_repeat = lambda: settler.reasons

    @property
    def has_no_node(self) -> bool:
        return self._muster.is_alone

    def launch(
        self,
        command: Sequence[str | os.PathLike[str]],
        echoes: bool = True,
        folder: str | None = None,
    ) -> Program:
        on_line = self._logs.note_printed if self._logs else lambda line: None
        self.programs.append(program := Program(command, on_line, echoes, folder))
        self._exits.callback(program.end)
        self.family.adopt(program.process.pid, program.mark)
        return program

    def is_up(self) -> bool:
        if not self.is_awaited or self.family.is_empty:
            return True
        if not self._muster.is_done():
            is_late = time.monotonic() > self._start_s + _LONGEST_ALONE_S
            return self.has_no_node and is_late and not self.programs
        if self._muster.gave_up and self.settler:
            self.settler.note("the stack was still changing when the run began")
        return True

    def verdict(self) -> str:
        """For a run under `runtime.settle`."""
        if not self.settler:
            return ""
        reasons = "; ".join(self.settler.reasons)
        return f"the run may not repeat: {reasons}" if reasons else "the run is repeatable"

    def close(self) -> None:
        self._exits.close()
