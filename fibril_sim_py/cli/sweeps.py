"""`fibril-sim sweep`."""

import contextlib
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..batch.controllers import ControllerSource
from ..batch.launched import Launch
from ..batch.results import Done, failures_by_cause, pass_rate
from ..batch.sweep import parse_grid, plan_sweep
from ..batch.sweep_index import write_pages
from ..batch.sweep_job import Job, Setup
from ..batch.sweep_report import SweepFolder
from ..batch.sweep_workers import Rows, run_locally, run_on_cluster
from ..core.errors import BadInputError, SimulationError, WriteError, counted
from ..core.outputs import check_is_no_input
from ..manifest.local_plugins import PluginFile
from ..messages.config import read_ros_config
from ..model.files import user_path
from .shrinking import shrink_the_first
from .terminal import FAILED, INTERRUPTED, loaded, progress, say, still_busy, warn

_MOST_CAUSES_SHOWN, _MOST_RUNS_SHOWN = 10, 3
_MOST_LIVE_RUNS = 32  # At once. Each takes a ROS domain.


class Sweeping(NamedTuple):
    """The command's options. `shrink_runs` is 0 for no shrinking."""

    duration_s: float
    seeds: int
    grid: Sequence[str]
    controller: str | None
    plugins: Sequence[Path]
    launch: str | None
    ros_config: Path | None
    until_met: bool
    workers: int | None
    scheduler: str | None
    timeout_s: float
    shrink_runs: int

    def setup(self) -> Setup:
        if not self.timeout_s > 0:
            raise BadInputError(f"--timeout must be above 0, not {self.timeout_s}")
        if self.controller and self.launch:
            raise BadInputError("give --controller or --launch, not both")
        return Setup(
            ControllerSource.read(self.controller, self.timeout_s) if self.controller else None,
            tuple(map(PluginFile.read, self.plugins)),
            None
            if self.launch is None
            else Launch.read(self.launch, self.timeout_s, not self.scheduler),
            read_ros_config(self.ros_config) if self.ros_config else None,
            self.until_met,
        )

    @property
    def width(self) -> int:
        """A live run keeps two cores busy."""
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        if self.launch:
            return min(self.workers or max(1, cores // 2), _MOST_LIVE_RUNS)
        return self.workers or cores

    def run(self, jobs: Sequence[Job], stop: threading.Event) -> Rows:
        if self.scheduler:
            return run_on_cluster(jobs, self.scheduler, self.timeout_s, stop)
        return run_locally(jobs, self.width, self.timeout_s, stop)


def run_sweep(
    manifest: Path, how: Sweeping, out: Path, overwrite: bool, stop: threading.Event
) -> None:
    manifest, grid = user_path(manifest), parse_grid(how.grid)
    check_is_no_input(user_path(out) / "minimal.yaml", [manifest])
    jobs, fingerprint = plan_sweep(manifest, how.duration_s, how.seeds, grid, how.setup(), warn)
    loaded()
    if stop.is_set():  # An earlier sweep is left as it is.
        sys.exit(INTERRUPTED)
    with contextlib.closing(SweepFolder(user_path(out), fingerprint, overwrite)) as folder:
        waiting = [job for job in jobs if job.run not in folder.rows]
        if not waiting:  # Its results may be stale: we cannot see all that a controller imports.
            folder.write_reports(jobs, manifest.stem)
            if not how.shrink_runs:
                raise BadInputError(
                    f"the sweep in {out} is complete; to run it again, pass --overwrite"
                )
        else:
            if len(waiting) < len(jobs):
                say(f"resuming: {len(jobs) - len(waiting)} of {len(jobs)} runs are already done")
            _collect(how.run(waiting, stop), jobs, folder, manifest.stem)
        _report(done := folder.done(jobs), len(jobs), out)
        if how.shrink_runs and not stop.is_set():
            run = lambda some: how.run(some, stop)  # noqa: E731
            shrink_the_first(done, folder, manifest, run, how.shrink_runs, how.width, stop)
        with still_busy("writing the reports"):
            write_pages(folder, jobs, manifest.stem, how.plugins, stop, warn)
    if len(done) < len(jobs) or stop.is_set():
        say("interrupted; the same command resumes")
        sys.exit(INTERRUPTED)
    if any(row.outcome != "passed" for _, row in done):
        sys.exit(FAILED)


def _collect(rows: Rows, jobs: Sequence[Job], folder: SweepFolder, name: str) -> None:
    try:
        with contextlib.closing(rows), progress("sweeping") as show:
            for row in rows:
                folder.add(jobs[row.run], row)
                show(len(folder.rows) / len(jobs))
    except SimulationError as error:
        with contextlib.suppress(WriteError):
            folder.write_reports(jobs, name)
        raise SimulationError(f"{error}; the same command resumes, without --overwrite") from None
    folder.write_reports(jobs, name)


def _report(done: Done, planned: int, out: Path) -> None:
    groups = failures_by_cause(done)
    for cause, runs in list(groups.items())[:_MOST_CAUSES_SHOWN]:
        say(f"{counted(len(runs), 'run')}: {cause}")
        for job, row in runs[:_MOST_RUNS_SHOWN]:
            say(f"  run {row.run} (seed {job.seed}): {row.message}")
    passed = len(done) - (failed := sum(map(len, groups.values())))
    say(f"{passed} of {planned} runs passed, and {failed} failed; see {out / 'index.html'}")
    if done:
        say(f"pass rate: {pass_rate(passed, len(done))}")
    if warned := [row for _, row in done if row.warning]:
        warn(f"in {counted(len(warned), 'run')}, such as run {warned[0].run}: {warned[0].warning}")
    if unsure := [row for _, row in done if row.not_repeatable]:
        say(f"{counted(len(unsure), 'run')} may not repeat; in one, {unsure[0].not_repeatable}")
