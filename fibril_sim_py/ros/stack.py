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
from .muster import Muster, nodes_beside
from .settle import Settler

_STILL_S = 1.0
_LONGEST_ALONE_S = 20.0  # Under a launch file, which may hold no other node.
_MOST_NAMED = 5


def _is_ours(node: Any, topic: str) -> bool:
    takers = {end.node_name for end in node.get_subscriptions_info_by_topic(topic)}
    return takers == {node.get_name()}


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
        publishers, self._node, self._commands = dispatcher.publishers, node, commands
        self._session = host.session

        def topics() -> list[str]:
            return [*commands(), *publishers.topics]

        self._topics = topics
        self._muster = Muster(node, self.family, topics, _STILL_S)
        self.settler: Settler | None = None
        if host.barrier:
            settler = Settler(node, host, publishers, self.family, commands, stop.is_set)
            self.settler, dispatcher.publish = settler, settler.send
            settler.flush_actions = dispatcher.actions.flush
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
        if not (self.settler and self._session.time_ns):
            return ""
        reasons = "; ".join(self.settler.reasons)
        return f"the run may not repeat: {reasons}" if reasons else "the run is repeatable"

    def loose_ends(self) -> str:
        """What a stack that gave no command, or that has no clock, may have wrong."""
        node, found = self._node, []
        if self._commands() and not self._session.mailbox.arrivals.total():
            found.append(
                f"the stack sent no command on {', '.join(self._commands()[:_MOST_NAMED])}"
            )
            kinds = dict(sorted(node.get_topic_names_and_types()))
            ours = {kind for topic in self._topics() for kind in kinds.get(topic, ())}
            # Only a topic with the type of one of ours can have been meant for it.
            for topic in [t for t in kinds if ours & {*kinds[t]} and t not in self._topics()]:
                if not node.count_publishers(topic) and not _is_ours(node, topic):
                    found.append(f"it waits for {topic}, which nobody sends")
                elif not node.count_subscribers(topic):
                    found.append(f"it sends {topic}, which nobody takes")
        if nodes_beside(node) and not node.count_subscribers("/clock"):
            found.insert(0, "no node of the stack has use_sim_time")
        return "; ".join(found[:_MOST_NAMED])

    def close(self) -> None:
        self._exits.close()
