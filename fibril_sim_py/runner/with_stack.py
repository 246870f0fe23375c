"""Makes one live run beside the user's launched nodes, on a ROS domain of their own."""

import contextlib
import functools
import math
import os
import shlex
import threading
import time
from collections.abc import Callable

from ..core.data.time import NEVER_NS, NS_PER_S, format_s
from ..core.frames import Displays, SimulationHostFrame
from ..core.outcome import Outcome
from ..core.plan import SimulationPlan
from ..errors import BadInputError, SimulationError, WriteError
from ..files.yaml_document import Document
from ..machine_time import world_held
from ..recording.recorder import RecordingPaths
from ..ros.env.context import private_node
from ..ros.env.private_domain import private_domain
from ..ros.parameters import NodeOptions
from ..stack.virtual_time import VirtualTime
from .launch_command import LaunchCommand


class StackRun:
    """Runs the real node in this process, and fails the run if the stack dies or makes no step.

    Unless `echoes` is set, the nodes' output goes only into the trace. `on_check` is called about
    twenty times a second. For virtual time, the process must have the preloaded library.
    """

    def __init__(
        self,
        plan: SimulationPlan,
        launch: LaunchCommand,
        paths: RecordingPaths,
        ros_config: Document | None,
        until_ns: int,
        stop: threading.Event,
        echoes: bool,
        on_check: Callable[[], None] | None,
        displays: Displays,
    ) -> None:
        self.fault: SimulationError | None = None
        self.warning = ""
        self.not_repeatable: str | None = None
        self._launch = launch
        self._echoes = echoes
        self._on_check = on_check
        self._last_time_ns = 0
        arguments = [] if echoes else ["--ros-args", "--disable-stdout-logs"]
        with contextlib.ExitStack() as stack:
            self.domain_id = stack.enter_context(private_domain())
            self._virtual_time = None
            if launch.is_in_virtual_time(plan):
                self._virtual_time = stack.enter_context(
                    contextlib.closing(VirtualTime(plan.seed, plan.runtime))
                )
            node = stack.enter_context(private_node("fibril_simulation", arguments, self.domain_id))
            from ..ros.node import SimulationNode  # These need ROS, which is now known to be here.
            from ..stack.supervisor import StackSupervisor

            supervise = functools.partial(
                StackSupervisor,
                virtual_time=self._virtual_time,
                pace=plan.runtime.pace(default=1.0 if any(displays) else math.inf),
                check=self._check,
            )
            options = NodeOptions(
                trace_path=str(paths.trace or ""),
                bag_path=str(paths.bag or ""),
                input_bag_path=str(paths.input_bag or ""),
                overwrite=paths.overwrite,
                realtime_factor=1.0 if self._virtual_time else plan.runtime.pace(default=1.0),
                duration_s=until_ns / NS_PER_S,
                viewer=displays.viewer,
                web=displays.web,
            )
            self._node = stack.enter_context(
                SimulationNode(node, options, stop, supervise, plan, ros_config)
            )
            self._exits = stack.pop_all()
        self.loop = self._node.host.loop
        self._stack = self._node.supervisor
        self._last_progress_s = time.monotonic()

    @property
    def cpu_loads(self) -> dict[str, float]:
        return self._stack.cpu_usage.loads()

    def pause_at(self, time_ns: int, wait: Callable[[dict[int, list[str]]], None]) -> None:
        """Hold the whole world at the first frame from a time on, until `wait` returns.

        That gets the names of the stack's nodes, by the id of their process.
        """

        def on_frame(frame: SimulationHostFrame) -> None:
            nonlocal time_ns
            if frame.session_time_ns >= time_ns and frame.is_scheduled and frame.session_time_ns:
                time_ns = NEVER_NS
                (program,) = self._stack.programs
                nodes = {p.pid: p.names for p in program.node_processes(have_ended=False)}
                with world_held():
                    wait(nodes)

        self._node.dispatcher.on_frame.append(on_frame)

    def run_to_end(self) -> Outcome:
        """Make the run. One that fails is a result: only bad input and our own bugs are raised."""
        words = self._launch.words
        folder = self._launch.folder
        try:
            self._stack.launch(words, self._echoes, folder if os.path.isdir(folder) else None)
        except OSError as error:
            raise BadInputError(f"cannot start {words[0]}: {error.strerror}") from None
        try:
            self._node.run()
        except SimulationError as error:
            self.fault = error
            if isinstance(error, WriteError) or not self._node.outcome:
                raise
        assert self._node.outcome
        self.warning = "; ".join(self._stack.warnings())
        if (reasons := self._stack.not_repeatable()) is not None:
            self.not_repeatable = "; ".join(reasons)
        return self._node.outcome

    def close(self) -> None:
        """End the stack and the node, and release the ROS domain."""
        self._exits.close()

    def _check(self) -> None:
        """Fail the run if the stack has crashed, ended or stalled, or there is a second clock."""
        if self._on_check:
            self._on_check()
        (program,) = self._stack.programs
        if crash := program.crash():
            raise SimulationError(crash)
        if second_clock := self._stack.presence.second_clock():
            raise SimulationError(second_clock)
        if not program.is_running():
            raise SimulationError(
                program.crash()  # It may have come since we looked.
                or self._stack.presence.departure()
                or f"{program.name} ended before any node of it appeared"
            )
        self._check_progress()

    def _check_progress(self) -> None:
        time_ns = self.loop.session.time_ns
        limit_s = self._launch.timeout_s
        if time_ns != self._last_time_ns or self._node.is_paused_by_a_display:
            self._last_time_ns = time_ns
            self._last_progress_s = time.monotonic()
        elif time.monotonic() - self._last_progress_s > limit_s:
            what = f"no step followed {format_s(time_ns)}"
            if self._stack.has_no_node and not time_ns:
                what = f"no node of {shlex.join(self._launch.words)} appeared"
            raise SimulationError(f"{what} within {limit_s:g} s; if it is slow, raise --timeout")
