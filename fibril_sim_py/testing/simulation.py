"""Lets a test run a simulation until something holds, and then look at its state."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..core.data.contracts import DeviceOutput
from ..core.data.time import NS_PER_S, duration_to_ns, format_s
from ..core.frames import SimulationHostFrame
from ..core.loop import StepLoop
from ..core.math.rotations import Transform
from ..core.outcome import decide_outcome
from ..core.physics.lookup import NameResolver
from ..core.plan import SimulationPlan
from ..core.plugin.expectation import Verdict
from ..core.scenario_methods import ScenarioMethods
from ..expectations.sides import Sides, sides_between
from ..recording.recorder import RecordingPaths
from ..runner.headless import Controller, HeadlessRun

T = TypeVar("T")


class Simulation(ScenarioMethods):
    """Lets a test step a simulation, send it commands and read its true state.

    A frame is named by a site or a body. With several robots, write `robot/name`.

    An expectation of the manifest that is missed fails the test, at that step. One that has a
    deadline, and is still open when the test ends, fails it then.
    """

    def __init__(self, loop: StepLoop) -> None:
        self._session = loop.session
        self._verdicts_seen = 0
        self._told: Counter[tuple[str, int]] = Counter()  # Misses that have been raised.
        self._last_message = ""
        self._latest: dict[str, DeviceOutput] = {}
        self._sides: dict[tuple[str, str], Sides] = {}
        loop.listeners.append(self._note)

    @property
    def time_s(self) -> float:
        """Give the SessionTime, which a reset does not set back."""
        return self._session.time_ns / NS_PER_S

    def run_for(self, duration_s: float) -> None:
        __tracebackhide__ = True
        self._run_while(lambda: True, duration_s)

    def run_until(self, condition: Callable[[], object], timeout_s: float) -> None:
        """Try `condition` after each step. Fails the test after `timeout_s` of simulated time."""
        __tracebackhide__ = True
        if not self._run_while(lambda: not condition(), timeout_s):
            at = format_s(self._session.time_ns)
            raise AssertionError(f"the condition did not hold within {timeout_s:g} s, by {at}")

    def pose(self, frame: str) -> Transform:
        """Give a frame's true pose in the world: `xyz_m`, `quat_wxyz` and `yaw_rad`."""
        return self._call(lambda: self._session.world.pose(self._names.origin(frame)))

    def joint_position(self, joint: str) -> float:
        return self._call(lambda: self._session.world.qpos.item(self._names.joint(joint).qpos))

    def in_contact(self, body: str, other: str) -> bool:
        """Tell whether two bodies, with their subtrees, touch now."""

        def touches() -> bool:
            sides = self._sides.get((body, other))
            if not sides or sides.model is not self._session.physics.model:
                sides = self._sides[body, other] = sides_between(self._names, (body, other))
            contacts = self._session.world.shapes(with_contacts=True)[1]
            return any(sides.contacts(contacts))

        return self._call(touches)

    @property
    def standings(self) -> tuple[Verdict, ...]:
        """Give the current state of each expectation of the manifest, with its margin."""
        return self._call(self._session.standings)

    def latest(self, device: str) -> DeviceOutput | None:
        """Give the last output that a device has delivered, or None if there is none yet."""
        return self._latest.get(self._session.plan.device(device).id)

    def enqueue(self, device: str, payload: object) -> None:
        """Send a command to a device."""
        self._session.validator.enqueue(device, payload)

    def reset(self) -> None:
        raise NotImplementedError

    @property
    def _names(self) -> NameResolver:
        return NameResolver(self._session.physics.model, self._session.plan.sole_robot)

    def _run_while(self, keep_going: Callable[[], bool], max_duration_s: float) -> bool:
        """Step while `keep_going` holds. Tell whether it ended the run, and not the time limit."""
        __tracebackhide__ = True
        session = self._session
        ended = False
        end_ns = session.time_ns + duration_to_ns(max_duration_s, "the time to run")

        def is_over() -> bool:
            nonlocal ended
            __tracebackhide__ = True
            self._check_verdicts()
            ended = not keep_going()
            return ended or session.time_ns >= end_ns

        if not self._call(is_over):
            self._step_until(is_over)
        return ended

    def _check_verdicts(self) -> None:
        """Fail the test if an expectation has been missed since the last check."""
        __tracebackhide__ = True
        if len(self._session.verdicts) > self._verdicts_seen:
            self._verdicts_seen = len(self._session.verdicts)
            self._fail_for(decide_outcome(misses=self._new_misses()).message)

    def _check_end(self) -> None:
        """Judge the run, once the test has returned and would pass."""
        __tracebackhide__ = True
        session = self._session
        if session.plan.expectations and session.last_event_ns == session.time_ns:
            self.run_for(session.plan.timestep_ns / NS_PER_S)  # Only a step is judged.
        absences = self._absences()
        misses, untested = self._call(lambda: (self._new_misses(), session.untested()))
        hint = '; run on, or start it with overrides={"expect": []}' if untested else ""
        self._fail_for(
            decide_outcome(absences=absences, misses=misses, untested=untested).message, hint
        )

    def _new_misses(self) -> list[Verdict]:
        """Give the misses that have not been raised yet. A test may expect one, and go on."""
        new = []
        seen: Counter[tuple[str, int]] = Counter()
        for miss in self._session.misses():
            key = (miss.expectation, miss.episode_time_ns)
            seen[key] += 1
            if seen[key] > self._told[key]:
                new.append(miss)
        self._told = seen
        return new

    def _fail_for(self, message: str, hint: str = "") -> None:
        """Fail the test with a message, unless the message is empty."""
        __tracebackhide__ = True
        if message:
            self._last_message = message
            raise AssertionError(message + hint)

    def _end(self, failure: str) -> None:
        """Close the simulation, and record the test's failure in the trace.

        If our own verdict has failed the test, the trace gets it as `fibril-sim run` would word it.
        """
        is_ours = self._last_message and failure.startswith(f"AssertionError: {self._last_message}")
        self._close(self._last_message if is_ours else failure)

    def _note(self, frame: SimulationHostFrame) -> None:
        for output in frame.outputs:
            self._latest[output.device] = output

    def _call(self, function: Callable[[], T]) -> T:
        """Run a function between two steps, on the thread that makes them."""
        return function()

    def _step_until(self, is_over: Callable[[], bool]) -> None:
        raise NotImplementedError

    def _absences(self) -> list[str]:
        """Give the ways in which the software under test has taken no part."""
        raise NotImplementedError

    def _close(self, failure: str) -> None:
        raise NotImplementedError


class HandSteppedSimulation(Simulation):
    """Steps a headless run on the test's own thread, with no ROS."""

    def __init__(self, plan: SimulationPlan, trace: Path, controller: Controller | None) -> None:
        paths = RecordingPaths(trace=trace)
        self._run = HeadlessRun(plan, paths, controller=controller, makes_every_sample=True)
        super().__init__(self._run.loop)

    def reset(self) -> None:
        self._session.reset()

    def _step_until(self, is_over: Callable[[], bool]) -> None:
        __tracebackhide__ = True
        self._run.loop.step()
        while not is_over():
            self._run.loop.step()

    def _absences(self) -> list[str]:
        return self._run.absences()

    def _close(self, failure: str) -> None:
        self._run.close(failure)
