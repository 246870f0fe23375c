"""Runs the real node inside a test, on a private ROS domain, beside the user's own nodes."""

import contextlib
import functools
import math
import os
import shlex
import subprocess
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from ..core.plan import SimulationPlan
from ..errors import BadInputError, SimulationError
from ..ros.env.context import private_node
from ..ros.env.private_domain import private_domain
from ..ros.parameters import NodeOptions
from ..stack.in_process_nodes import InProcessNodes
from ..stack.process.launcher import ManagedProcess
from ..stack.virtual_time import VirtualTime, has_entered
from .simulation import Simulation

T = TypeVar("T")

_START_S = 60.0
_COMING_UP_S = 10.0


class LiveSimulation(Simulation):
    """Runs the real node for a test. It steps only inside `run_for` and `run_until`.

    It is paused in between. While it exists, the process's environment and rclpy's default context
    are on its domain.
    """

    def __init__(self, plan: SimulationPlan, trace: Path, ros_config: Path | None) -> None:
        self._stop = threading.Event()
        self._fault: BaseException | None = None
        self._has_raised_its_fault = False
        self._has_expected_a_crash = False
        self._ended_ns: int | None = None  # When all its programs were first seen to have ended.
        self._programs: list[ManagedProcess] = []
        self._has_added_a_node = False
        is_virtual = plan.runtime.settle is not False
        if has_entered() and not is_virtual:
            raise BadInputError(
                "this test is in virtual time; use settle=False in a test of its own"
            )
        # In virtual time, the start waits until the test has launched everything and runs.
        self._has_run = not is_virtual
        self._first_run_s = math.inf
        options = NodeOptions(
            trace_path=str(trace),
            ros_config_path=str(ros_config or ""),
            start_paused=True,
            realtime_factor=1.0 if is_virtual else 0.0,
        )
        with contextlib.ExitStack() as stack:
            self.domain_id = stack.enter_context(private_domain())
            self._virtual_time = None
            if is_virtual:
                self._virtual_time = stack.enter_context(
                    contextlib.closing(VirtualTime(plan.seed, plan.runtime))
                )
            node = stack.enter_context(private_node("fibril_simulation", [], self.domain_id))
            from ..ros.node import SimulationNode
            from ..stack.supervisor import StackSupervisor

            supervise = functools.partial(
                StackSupervisor,
                virtual_time=self._virtual_time,
                pace=plan.runtime.pace(default=math.inf),
                is_awaited=lambda: is_virtual and self._expects_nodes(),
                is_released=lambda: self._has_run,
            )
            self._node = stack.enter_context(
                SimulationNode(node, options, self._stop, supervise, plan, makes_every_sample=True)
            )
            super().__init__(self._node.host.loop)
            self._user_nodes = stack.enter_context(
                contextlib.closing(InProcessNodes(self.domain_id))
            )
            self.context = self._user_nodes.context
            self._thread = threading.Thread(target=self._dispatch, daemon=True)
            self._thread.start()
            stack.callback(self._thread.join)
            stack.callback(self._stop.set)
            self._stack = stack.pop_all()

    def launch(self, command: str | Sequence[str | os.PathLike[str]]) -> "subprocess.Popen[bytes]":
        """Start a program, such as `ros2 launch ...`, on this domain. It ends with the test."""
        words = shlex.split(command) if isinstance(command, str) else command
        program = self._node.supervisor.launch(words)
        self._programs.append(program)
        return program.process

    def add_node(self, node: T) -> T:
        """Spin an rclpy node of this process, with `use_sim_time`, until the test ends."""
        self._user_nodes.add(node)
        self._has_added_a_node = True
        return node

    def run_mission(self, timeout_s: float) -> None:
        """Run until the manifest's mission is done. A step that is missed fails the test."""
        __tracebackhide__ = True
        session = self._session
        if not (steps := session.plan.mission):
            raise BadInputError("the manifest has no mission")
        last = steps[-1].label
        if not self._run_while(lambda: last not in session.episode.evaluator.met_ns, timeout_s):
            self._fail_for("; ".join(self._call(session.untested)))

    def wait_for_peers(self, *topics: str, timeout_s: float = _START_S) -> None:
        """Wait, still paused, until each topic has another node that has discovered ours."""
        __tracebackhide__ = True
        self._wait(
            lambda: all(map(self._node.topic_has_peer, topics)), f"a peer on {topics}", timeout_s
        )
        from ..ros.discovery import DiscoveryProbe

        node = self._node.node
        probe = DiscoveryProbe(node, map(node.resolve_topic_name, topics))
        with contextlib.closing(probe):
            self._wait(probe.is_done, f"an answer from the peers on {topics}", _START_S)

    @property
    def not_repeatable(self) -> list[str]:
        """Give the reasons so far that the run may not repeat, in virtual time."""
        return self._node.supervisor.not_repeatable() or []

    def reset(self) -> None:
        self._node.host.reset()

    def _expects_nodes(self) -> bool:
        """Tell whether to wait for nodes. A driver or a tool never brings one."""
        is_late = time.monotonic() > self._first_run_s + _COMING_UP_S
        has_stack = bool(self._programs or self._has_added_a_node)
        return has_stack and not (is_late and self._node.supervisor.has_no_node)

    def _call(self, function: Callable[[], T]) -> T:
        return self._node.host.call(function)

    def _step_until(self, is_over: Callable[[], bool]) -> None:
        __tracebackhide__ = True
        if not self._has_run:
            self._first_run_s = time.monotonic()
            self._has_run = True
        is_virtual = self._node.supervisor.is_in_virtual_time
        what = "the nodes to come up" if is_virtual else "the controller of runtime.lockstep"
        started = self._node.host.started
        self._wait(started.is_set, what, _START_S, started.wait)
        try:
            self._node.host.run_until(lambda: self._check() or is_over())
        except SimulationError:
            self._has_raised_its_fault = True
            self._check()  # A crashed controller says more than the timeout that it causes.
            raise

    def _wait(
        self,
        is_ready: Callable[[], bool],
        what: str,
        timeout_s: float,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        __tracebackhide__ = True
        deadline_s = time.monotonic() + timeout_s
        while not (self._check() or is_ready()):
            if self._fault or time.monotonic() > deadline_s:
                raise self._fault or AssertionError(f"waited {timeout_s:g} s for {what}")
            sleep(0.01)

    def _check(self) -> bool:
        """Raise if a node of the test has failed or a program has crashed.

        It always gives False, so that it can stand before `or` in a condition.
        """
        __tracebackhide__ = True
        if fault := self._user_nodes.take_fault():
            raise fault
        for program in self._programs:
            if crash := program.crash():
                self._programs.remove(program)  # A test may expect it, and go on.
                self._has_expected_a_crash = True
                self._fail_for(crash)
        if any(program.process.poll() is None for program in self._programs):
            self._ended_ns = None
        elif self._ended_ns is None:
            self._ended_ns = self._session.time_ns
        return False

    def _absences(self) -> list[str]:
        """Give the ways in which the launched programs have not taken part in the run.

        Programs that have only just ended do not count as absent: a test may run just until they
        end, and then look at the result.
        """
        __tracebackhide__ = True
        stack = self._node.supervisor
        if self._has_expected_a_crash or not self._programs:
            return []
        absences = stack.absences(may_have_ended=self._ended_ns == self._session.time_ns)
        self._check()  # A crash says more than the absence that it causes.
        if second_clock := stack.presence.second_clock():
            return [second_clock, *absences]
        return absences

    def _check_end(self) -> None:
        __tracebackhide__ = True
        self._wait_for_programs_to_start()
        self._check()
        if not self._has_raised_its_fault:
            super()._check_end()
        self._warn_of_escapes()

    def _warn_of_escapes(self) -> None:
        """Warn of what has tried to leave the run's network, or has left its schedule."""
        if self._virtual_time and (refusals := self._virtual_time.refusals()):
            warnings.warn(f"{refusals}; for the machine's network, use settle=False", stacklevel=1)
        if self.not_repeatable:
            warnings.warn(self._node.repeatability(), stacklevel=1)

    def _wait_for_programs_to_start(self) -> None:
        """Wait for a node of each program, since a fast test can end before its program crashes."""
        __tracebackhide__ = True
        for program in list(self._programs):
            while not (self._check() or self._has_seen_a_node(program)) and program.is_running():
                if time.monotonic() > program.start_s + _COMING_UP_S:
                    message = f"no node of {program.name} has appeared in this test"
                    warnings.warn(message, stacklevel=1)
                    break
                time.sleep(0.02)

    def _has_seen_a_node(self, program: ManagedProcess) -> bool:
        return bool(program.node_names(have_ended=False) or program.node_names(have_ended=True))

    def _dispatch(self) -> None:
        """Run the node on a background thread, and keep any fault for the test's thread."""
        try:
            self._node.run()
        except BaseException as fault:
            self._fault = fault

    def _close(self, failure: str) -> None:
        self._node.stop(failure)
        with self._stack, warnings.catch_warnings():
            warnings.simplefilter("always")  # The test has failed already.
            if failure:
                self._warn_of_escapes()
