"""Gives one interface to a run, whether it is headless or has a launched stack beside it."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Protocol

from ..core.frames import Displays
from ..core.loop import StepLoop
from ..core.outcome import Outcome
from ..core.plan import SimulationPlan
from ..errors import SimulationError
from ..files.yaml_document import Document
from ..recording.recorder import RecordingPaths
from .headless import Controller, HeadlessRun
from .launch_command import LaunchCommand
from .real_time_display import RealTimeDisplay


class Run(Protocol):
    """Represents a run that is ready to start. Listeners may be added to its `loop` first."""

    loop: StepLoop
    fault: SimulationError | None  # What ended it early, if anything did.

    def run_to_end(self) -> Outcome:
        """Make the run. One that fails is a result: only bad input and our own bugs are raised."""

    @property
    def warning(self) -> str:
        """Say what looks wrong about the stack, but did not fail the run."""

    @property
    def not_repeatable(self) -> str | None:
        """Say why the run may not repeat. This is empty if it does, and None if nothing watched."""

    @property
    def cpu_loads(self) -> Mapping[str, float]:
        """Give the CPU time of each process in virtual time, for a simulated second."""


class RunOptions(NamedTuple):
    """Says how to make a run. It may have a `launch` command or a `controller`, but not both."""

    duration_ns: int
    paths: RecordingPaths
    ros_config: Document | None = None
    until_met: bool = False
    launch: LaunchCommand | None = None
    controller: Controller | None = None
    displays: Displays = Displays()


@contextlib.contextmanager
def open_run(
    plan: SimulationPlan,
    options: RunOptions,
    stop: threading.Event,
    warn: Callable[[str], None] | None = None,
    on_progress: Callable[[], None] | None = None,
) -> Iterator[Run]:
    """Set a run up, and clean up after it.

    With no `warn` the run is quiet, and its nodes' output goes only into the trace. `on_progress`
    is called repeatedly while the run is alive.
    """
    paths = options.paths
    ros_config = options.ros_config
    until_ns = options.duration_ns
    with contextlib.ExitStack() as stack:
        run: Run
        if options.launch:
            from .with_stack import StackRun  # A run with no stack then starts sooner.

            run = StackRun(
                plan,
                options.launch,
                paths,
                ros_config,
                until_ns,
                stop,
                bool(warn),
                on_progress,
                options.displays,
            )
            stack.callback(run.close)
        else:
            plan.check_needs_no_stack()
            shown = RealTimeDisplay(options.displays)
            run = HeadlessRun(
                plan,
                paths,
                ros_config,
                until_ns,
                stop,
                warn,
                options.controller,
                also_wanted=shown.wants,
            )
            shown.open(run.loop, stack, stop)
            if on_progress:
                run.loop.listeners.append(lambda _: on_progress())
        if options.until_met:
            run.loop.end_once_met()
        yield run
