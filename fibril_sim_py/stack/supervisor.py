"""Starts the user's own nodes beside ours, waits for them, and watches them."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Sequence

from ..core.data.time import NS_PER_S
from ..ros.supervision import NodeParts
from .cpu_usage import CpuUsage
from .observer import StackObserver
from .presence import PresenceMonitor
from .process.launcher import ManagedProcess
from .stand_ins import stand_in_environment
from .startup import StartupMonitor
from .virtual_time import VirtualTime


class StackSupervisor(StackObserver):
    """Launches the stack, holds time until it is up, and watches that it takes part.

    Time waits until `is_released`, and then for the stack if it `is_awaited`. `check` is called
    with each look at the stack, and may end the run. In `virtual_time`, `pace` is the fastest that
    the run may go, as a multiple of real time.
    """

    is_a_test = True

    def __init__(
        self,
        parts: NodeParts,
        virtual_time: VirtualTime | None,
        pace: float = math.inf,
        is_awaited: Callable[[], bool] = lambda: True,
        is_released: Callable[[], bool] = lambda: True,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__(parts, records_usual_topics=True)
        node = parts.node
        publishers = parts.publishers
        self.is_in_virtual_time = virtual_time is not None
        self.programs: list[ManagedProcess] = []
        self.cpu_usage = CpuUsage()
        self.presence = PresenceMonitor(
            node, self._session, publishers, self.programs, parts.command_topics
        )
        self._virtual_time = virtual_time
        self._pace = pace
        self._is_awaited = is_awaited
        self._is_released = is_released
        self._check = check
        self._startup = StartupMonitor(
            node,
            lambda: [*parts.command_topics(), *publishers.topics],
            lambda: [
                name for program in self.programs for name in program.node_names(have_ended=False)
            ],
            self.is_in_virtual_time,
        )
        self._exits = contextlib.ExitStack()
        self._launched_ns: int | None = None
        self._next_sample_ns = math.inf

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
        if self._virtual_time:
            self._virtual_time.prepare_launch()
        program = ManagedProcess(
            command, self._logs.note_printed, echoes, folder, stand_in_environment()
        )
        self.programs.append(program)
        self._exits.callback(program.end)
        if not self.has_launched:
            self.has_launched = True
            self._launched_ns = self._session.time_ns
        return program

    def may_start(self) -> bool:
        if not self._is_released() or (self._is_awaited() and not self._startup.is_done()):
            return False
        self._sample_cpu()
        if self._virtual_time:
            self._virtual_time.set_pace(self._pace)
        return True

    def watch(self) -> None:
        super().watch()
        self.presence.watch()
        if self._session.time_ns >= self._next_sample_ns:
            self._sample_cpu()
        self._check()

    def finish(self, is_stopped: bool) -> Sequence[str]:
        self._sample_cpu()
        if self._virtual_time:
            self._virtual_time.set_pace(math.inf)
        if is_stopped:
            return ()
        if self._virtual_time:  # A node may die of the last step's messages.
            time.sleep(self._session.plan.timestep_ns / NS_PER_S)
        absences = self.absences()
        self._check()  # A crash says more than the absence that it causes.
        return absences

    def not_repeatable(self) -> list[str] | None:
        return self._virtual_time.not_repeatable() if self._virtual_time else None

    def warnings(self) -> list[str]:
        """Say what looks wrong about the stack, and does not fail it."""
        refusals = self._virtual_time.refusals() if self._virtual_time else ""
        return list(
            filter(None, [self.presence.warning() if self._session.time_ns else "", refusals])
        )

    def absences(self, may_have_ended: bool = False) -> list[str]:
        """Give the ways in which what was launched has not taken part in the run so far."""
        if self._launched_ns is None or self._session.time_ns <= self._launched_ns:
            return []
        if not may_have_ended and (departure := self.presence.departure()):
            return [departure]
        return self.presence.absences()

    def close(self) -> None:
        self._exits.close()

    def _sample_cpu(self) -> None:
        """Read the stack's CPU time, also now and then since a process may end before the run."""
        if self._virtual_time:
            self.cpu_usage.sample(self._virtual_time.processes(), self._session.time_ns)
            self._next_sample_ns = self._session.time_ns + NS_PER_S
