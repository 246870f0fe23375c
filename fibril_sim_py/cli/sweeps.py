"""Implements `fibril-sim sweep`."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import BadInputError, SimulationError, WriteError, counted
from ..files.python_file import PythonFile
from ..files.reading import user_path
from ..files.writing import check_is_no_input
from ..messages.config import read_ros_config
from ..runner.launch_command import LaunchCommand
from ..sweep.controller_source import ControllerSource
from ..sweep.html_index import write_pages
from ..sweep.job import Job, SweepOptions
from ..sweep.output_folder import SweepFolder
from ..sweep.plan import SweepPlan, parse_grid, plan_sweep
from ..sweep.pool import Rows, run_locally, run_on_cluster
from ..sweep.results import Done, failures_by_cause, pass_rate, pass_rates_by_value
from .projects import files_for
from .shrinking import shrink_first_failure
from .signals import FAILED, loaded, stopped_status
from .terminal import progress, say, still_busy, warn

_MAX_CAUSES_SHOWN = 10
_MAX_RUNS_SHOWN = 3
_MAX_VALUES_SHOWN = 40
_MAX_LIVE_RUNS = 64  # The maximum at one time, since each takes a ROS domain.


class SweepArguments(NamedTuple):
    """Holds the command's options. `shrink_runs` is 0 for no shrinking."""

    duration_s: float
    seeds: int
    grid: Sequence[str]
    controller: str | None
    plugins: Sequence[Path]
    launch: str | None
    settles: bool | None
    ros_config: Path | None
    until_met: bool
    keeps_traces: bool
    workers: int | None
    scheduler: str | None
    timeout_s: float
    shrink_runs: int
    resume: bool

    def command(self) -> LaunchCommand | None:
        if self.launch is None:
            return None
        return LaunchCommand.read(self.launch, self.timeout_s, self.settles, not self.scheduler)

    def setup(self) -> SweepOptions:
        """Check the options, and read the files that all the runs share."""
        if not self.timeout_s > 0:
            raise BadInputError(f"--timeout must be above 0, not {self.timeout_s}")
        if self.controller and self.launch:
            raise BadInputError("give --controller or --launch, not both")
        controller = None
        if self.controller:
            controller = ControllerSource.read(self.controller, self.timeout_s)
        plugins = tuple(map(PythonFile.read, self.plugins))
        ros_config = read_ros_config(self.ros_config) if self.ros_config else None
        return SweepOptions(
            controller, plugins, self.command(), ros_config, self.until_met, self.keeps_traces
        )

    @property
    def width(self) -> int:
        """Count the local runs to make at once. One on the machine's clock takes two cores."""
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        if self.launch:
            return min(
                self.workers or max(1, cores // 2 if self.settles is False else cores),
                _MAX_LIVE_RUNS,
            )
        return self.workers or cores

    def run(self, jobs: Sequence[Job], stop: threading.Event) -> Rows:
        if self.scheduler:
            return run_on_cluster(jobs, self.scheduler, self.timeout_s, stop)
        return run_locally(jobs, self.width, self.timeout_s, stop)


def run_sweep(
    manifest: Path | None, how: SweepArguments, out: Path, overwrite: bool, stop: threading.Event
) -> None:
    """Make the runs that `out` does not hold yet, write the reports, and shrink if asked to."""
    grid = parse_grid(how.grid)
    texts = {key: [value.text for value in values] for key, values in grid.items()}
    manifest, ros_config = files_for(manifest, how.ros_config, how.command(), texts, stop)
    manifest = user_path(manifest)
    how = how._replace(ros_config=ros_config)
    check_is_no_input(user_path(out) / "minimal.yaml", [manifest])
    if overwrite and how.resume:
        raise BadInputError("give --resume or --overwrite, not both")
    plan = plan_sweep(manifest, how.duration_s, how.seeds, grid, how.setup(), warn)
    jobs = plan.jobs
    resumes = how.resume or not plan.runs_users_code
    loaded()
    if stop.is_set():  # An earlier sweep is left as it is.
        sys.exit(stopped_status())
    folder = SweepFolder(user_path(out), plan.fingerprint, overwrite, resumes)
    with contextlib.closing(folder):
        waiting = [job for job in jobs if job.run not in folder.rows]
        _report_earlier_runs(folder, len(waiting), len(jobs))
        try:
            if waiting:
                _collect(how.run(waiting, stop), jobs, folder)
        except SimulationError as error:
            with contextlib.suppress(WriteError):
                folder.write_reports(jobs, manifest.stem)
            raise SimulationError(f"{error}; {_resume_advice(folder, plan, overwrite)}") from None
        folder.write_reports(jobs, manifest.stem)
        if not (waiting or how.shrink_runs or how.resume):
            raise BadInputError(
                f"the sweep in {out} is complete; to run it again, pass --overwrite"
            )
        if done := folder.done(jobs):
            _report(done, len(jobs), out)
            if how.shrink_runs and not stop.is_set():
                run = functools.partial(how.run, stop=stop)
                shrink_first_failure(done, folder, manifest, run, how.shrink_runs, how.width, stop)
            with still_busy("writing the reports"):
                write_pages(folder, jobs, manifest.stem, how.plugins, stop, warn)
    if len(done) < len(jobs) or stop.is_set():
        say(f"interrupted; {_resume_advice(folder, plan, overwrite)}")
        sys.exit(stopped_status())
    if any(row.outcome != "passed" for _, row in done):
        sys.exit(FAILED)


def _resume_advice(folder: SweepFolder, plan: SweepPlan, overwrite: bool) -> str:
    if not folder.rows:  # Whatever the folder holds then belongs to an earlier sweep.
        return f"no run was finished, and {folder.folder} is as it was"
    parts = ["the same command resumes"]
    if plan.runs_users_code:
        parts.append("with --resume")
    if overwrite:
        parts.append("without --overwrite")
    return ", ".join(parts)


def _report_earlier_runs(folder: SweepFolder, waiting: int, planned: int) -> None:
    if folder.earlier_runs and not folder.rows:
        say(
            f"{folder.folder} has {counted(folder.earlier_runs, 'run')} of this sweep, but your "
            "code may have changed since, so all are made again; --resume would keep them"
        )
    elif 0 < waiting < planned:
        say(f"resuming: {planned - waiting} of {planned} runs are already done")


def _collect(rows: Rows, jobs: Sequence[Job], folder: SweepFolder) -> None:
    """Store each result in the folder as it arrives, and show the progress."""
    with contextlib.closing(rows), progress("sweeping") as show:
        for row in rows:
            folder.add(jobs[row.run], row)
            show(len(folder.rows) / len(jobs))


def _report(done: Done, planned: int, out: Path) -> None:
    """Print the failures by cause, the pass rate and the warnings."""
    groups = failures_by_cause(done)
    for cause, runs in list(groups.items())[:_MAX_CAUSES_SHOWN]:
        say(f"{counted(len(runs), 'run')}: {cause}")
        for job, row in runs[:_MAX_RUNS_SHOWN]:
            say(f"  run {row.run} (seed {job.seed}): {row.message}")
    failed = sum(map(len, groups.values()))
    passed = len(done) - failed
    say(f"{passed} of {planned} runs passed, and {failed} failed; see {out / 'index.html'}")
    say(f"pass rate: {pass_rate(done)}")
    for value, rate in pass_rates_by_value(done)[:_MAX_VALUES_SHOWN]:
        say(f"  with {value}: {rate}")
    if warned := [row for _, row in done if row.warning]:
        warn(f"in {counted(len(warned), 'run')}, such as run {warned[0].run}: {warned[0].warning}")
    if unsure := [row for _, row in done if row.not_repeatable]:
        say(f"{counted(len(unsure), 'run')} may not repeat; in one, {unsure[0].not_repeatable}")
