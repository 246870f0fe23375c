"""Makes one run of a sweep. A job holds all that it needs, so its worker needs no shared files."""

import hashlib
import re
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from ..core.data.model_source import ModelSource
from ..core.outcome import Outcome
from ..core.plugin.expectation import Verdict
from ..errors import BadInputError, WriteError, explain_exhaustion
from ..files.python_file import PythonFile
from ..files.yaml_document import Document
from ..manifest.loader import build_plan, with_overrides
from ..manifest.local_plugins import load_plugin_file
from ..recording.recorder import RecordingPaths
from ..runner.launch_command import LaunchCommand
from ..runner.run import Run, RunOptions, open_run
from .controller_source import ControllerSource
from .path_length import PathLengthMeter


class Variant(NamedTuple):
    """Holds one point of the grid, with its model already read."""

    values: dict[str, Any]
    manifest: Document
    model: ModelSource
    revision: str | None
    texts: Mapping[str, str] = {}  # The values as they were typed, for the launch command.


class SweepOptions(NamedTuple):
    """Holds what all the runs of a sweep share."""

    controller: ControllerSource | None = None
    plugins: tuple[PythonFile, ...] = ()
    launch: LaunchCommand | None = None
    ros_config: Document | None = None
    until_met: bool = False
    keeps_traces: bool = False  # Whether a run that passes keeps its trace too.


class Job(NamedTuple):
    """Describes one run: a seed at a point of the grid. `run` is its index in the sweep."""

    run: int
    seed: int
    variant: Variant
    duration_ns: int
    setup: SweepOptions


class RunResult(Struct, frozen=True):
    """Holds the outcome and the measurements of one run.

    The outcome `error` means that the run itself could not be made or finished. `not_repeatable`
    gives the reasons why the run may not repeat, and is None for a live run that nothing watched.
    """

    run: int
    outcome: Literal["passed", "failed", "error"]
    message: str = ""
    session_time_ns: int = 0
    state_digest: str = ""
    trace: bytes = b""
    drawn: dict[str, Any] = {}
    standings: tuple[Verdict, ...] = ()
    missed: tuple[Verdict, ...] = ()
    paths_m: dict[str, float] = {}
    not_repeatable: str | None = ""
    warning: str = ""
    cpu_load: float | None = None  # This is the stack's CPU time for a simulated second.

    @property
    def failed_ns(self) -> int:
        """Give the time of the failure: the first miss if that failed the run, or else the end."""
        return self.missed[0].episode_time_ns if self._has_missed_first else self.session_time_ns

    @property
    def _has_missed_first(self) -> bool:
        return bool(self.missed) and self.message.startswith(str(self.missed[0]))

    @property
    def cause(self) -> str:
        """Give a text that is the same for runs that failed in the same way."""
        if self._has_missed_first:
            return f"{self.missed[0].expectation} missed"
        return re.sub(r"(?<![\w\[])(?<!status )-?\d[\d.e+-]*", "N", self.message)


def run_job(job: Job, trace: Path, on_progress: Callable[[], None]) -> RunResult:
    """Make a job's run. Every error becomes a result but `WriteError`, which is raised."""
    variant = job.variant
    try:
        for file in job.setup.plugins:
            load_plugin_file(file)
        manifest = with_overrides(variant.manifest, {"seed": job.seed})
        plan = build_plan(manifest, variant.model, variant.revision)
        on_progress()
        with open_run(plan, _options(job, trace), threading.Event(), None, on_progress) as run:
            paths = PathLengthMeter(run.loop.session)
            run.loop.listeners.append(paths.note)
            outcome = run.run_to_end()
    except WriteError:
        raise
    except BaseException as error:  # A controller may raise anything, `CancelledError` too.
        is_explained = isinstance(error, BadInputError)
        message = str(error) if is_explained else explain_exhaustion(error) or repr(error)
        return RunResult(job.run, "error", message)
    if isinstance(run.fault, WriteError):
        raise run.fault
    return _result(job, run, outcome, paths)


def _options(job: Job, trace: Path) -> RunOptions:
    setup = job.setup
    texts = {"seed": str(job.seed), **job.variant.texts}
    return RunOptions(
        job.duration_ns,
        RecordingPaths(trace=trace),
        setup.ros_config,
        setup.until_met,
        setup.launch.filled(texts) if setup.launch else None,
        setup.controller.make() if setup.controller else None,
    )


def _result(job: Job, run: Run, outcome: Outcome, paths: PathLengthMeter) -> RunResult:
    session = run.loop.session
    world = run.loop.session.world
    events_left = session.events_left() if outcome.status == "completed" else []
    return RunResult(
        job.run,
        "passed" if outcome.status == "completed" else "failed",
        outcome.message,
        session.time_ns,
        hashlib.sha256(world.qpos.tobytes() + world.qvel.tobytes()).hexdigest()[:16],
        drawn=dict(session.plan.drawn),
        standings=session.standings(),
        missed=tuple(session.misses()),
        paths_m=paths.paths_m,
        not_repeatable=run.not_repeatable,
        warning="; ".join(filter(None, [*events_left, run.warning])),
        cpu_load=sum(run.cpu_loads.values()) if run.cpu_loads else None,
    )
