"""The one interface of a run, whether it is headless or has a launched stack beside it."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from ..core.loop import StepLoop
from ..core.outcome import Outcome
from ..core.plan import SimulationPlan
from ..errors import SimulationError
from ..files.yaml_document import Document
from ..recording.recorder import RecordingPaths
from .headless import Controller, HeadlessRun
from .launch_command import LaunchCommand
from .with_stack import StackRun


class Run(Protocol):
    """A run that is ready to start. Listeners may be added to its `loop` first."""

    loop: StepLoop
    fault: SimulationError | None  # What ended it early, if anything did.

    def run_to_end(self) -> Outcome:
        """Make the run. One that fails is a result: only bad input and our own bugs are raised."""

    @property
    def warning(self) -> str:
        """What looks wrong about the stack, and did not fail the run."""

    @property
    def not_repeatable(self) -> str | None:
        """Why the run may not repeat. This is empty if it does, and None if nothing watched."""


class RunOptions(NamedTuple):
    """A run has a `launch` command or a `controller`, or neither."""

    duration_ns: int
    paths: RecordingPaths
    ros_config: Document | None = None
    until_met: bool = False
    launch: LaunchCommand | None = None
    controller: Controller | None = None


@contextlib.contextmanager
def open_run(
    plan: SimulationPlan,
    options: RunOptions,
    stop: threading.Event,
    warn: Callable[[str], None] | None = None,
    on_progress: Callable[[], None] | None = None,
) -> Iterator[Run]:
    """Set a run up. With no `warn` it is quiet, and what its nodes say goes only into the trace.

    `on_progress` is called again and again while the run is alive.
    """
    paths, ros_config, until_ns = options.paths, options.ros_config, options.duration_ns
    with contextlib.ExitStack() as stack:
        run: Run
        if options.launch:
            run = StackRun(
                plan, options.launch, paths, ros_config, until_ns, stop, bool(warn), on_progress
            )
            stack.callback(run.close)
        else:
            run = HeadlessRun(plan, paths, ros_config, until_ns, stop, warn, options.controller)
            if on_progress:
                run.loop.listeners.append(lambda _: on_progress())
        if options.until_met:
            run.loop.end_once_met()
        yield run
