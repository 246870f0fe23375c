"""Makes one live run beside the user's launched nodes, on a ROS domain of their own."""

import contextlib
import functools
import math
import os
import shlex
import threading
import time
from collections.abc import Callable

from ..core.data.time import NS_PER_S, format_s
from ..core.outcome import Outcome
from ..core.plan import SimulationPlan
from ..errors import BadInputError, SimulationError, WriteError
from ..files.yaml_document import Document
from ..recording.recorder import RecordingPaths
from ..ros.env.context import private_node
from ..ros.env.private_domain import private_domain
from ..ros.parameters import NodeOptions
from .launch_command import LaunchCommand


class StackRun:
    """Runs the real node in this process, and fails the run if the stack dies or makes no step.

    Unless `echoes` is set, the nodes' output goes only into the trace. `on_check` is called about
    twenty times a second.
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
    ) -> None:
        self.fault: SimulationError | None = None
        self.warning = ""
        self._launch = launch
        self._echoes = echoes
        self._on_check = on_check
        self._last_time_ns = 0
        arguments = [] if echoes else ["--ros-args", "--disable-stdout-logs"]
        with contextlib.ExitStack() as stack:
            domain_id = stack.enter_context(private_domain())
            node = stack.enter_context(private_node("fibril_simulation", arguments, domain_id))
            from ..ros.node import SimulationNode  # These need ROS, which is now known to be here.
            from ..stack.supervisor import StackSupervisor

            supervise = functools.partial(StackSupervisor, is_awaited=True, check=self._check)
            options = _node_options(plan, paths, until_ns)
            self._node = stack.enter_context(
                SimulationNode(node, options, stop, supervise, plan, ros_config)
            )
            self._exits = stack.pop_all()
        self.loop = self._node.host.loop
        self._stack = self._node.supervisor
        self._last_progress_s = time.monotonic()

    @property
    def not_repeatable(self) -> str | None:
        """Say why the run may not repeat. This is empty if it does, and None without `settle`."""
        reasons = self._stack.not_repeatable()
        return None if reasons is None else "; ".join(reasons)

    def run_to_end(self) -> Outcome:
        """Make the run. One that fails is a result: only bad input and our own bugs are raised."""
        words, folder, _ = self._launch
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
        if self.loop.session.time_ns:
            self.warning = self._stack.presence.warning()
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
            if self._stack.settler:
                self._stack.settler.note("a crash is noticed by the wall clock")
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
        if time_ns != self._last_time_ns:
            self._last_time_ns = time_ns
            self._last_progress_s = time.monotonic()
        elif time.monotonic() - self._last_progress_s > limit_s:
            what = f"no step followed {format_s(time_ns)}"
            if self._stack.has_no_node and not time_ns:
                what = f"no node of {shlex.join(self._launch.words)} appeared"
            raise SimulationError(f"{what} within {limit_s:g} s; if it is slow, raise --timeout")


def _node_options(plan: SimulationPlan, paths: RecordingPaths, until_ns: int) -> NodeOptions:
    is_paced = plan.runtime.mode == "realtime_paced"
    return NodeOptions(
        trace_path=str(paths.trace or ""),
        bag_path=str(paths.bag or ""),
        input_bag_path=str(paths.input_bag or ""),
        overwrite=paths.overwrite,
        realtime_factor=plan.runtime.realtime_factor if is_paced else math.inf,
        duration_s=until_ns / NS_PER_S,
    )
