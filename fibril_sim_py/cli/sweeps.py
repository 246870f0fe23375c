"""`fibril-sim sweep`."""

import contextlib
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from ..batch.controllers import ControllerSource
from ..batch.sweep import parse_grid, plan_sweep
from ..batch.sweep_job import Job
from ..batch.sweep_report import SweepFolder
from ..batch.sweep_workers import Rows, run_locally, run_on_cluster
from ..core.errors import BadInputError, SimulationError, WriteError
from ..manifest.local_plugins import PluginFile
from ..model.files import user_path
from .terminal import FAILED, INTERRUPTED, loaded, progress, say, warn

_MOST_FAILURES_SHOWN = 10


def run_sweep(
    manifest: Path,
    duration_s: float,
    seeds: int,
    out: Path,
    grid: Sequence[str],
    controller: str | None,
    plugins: Sequence[Path],
    workers: int | None,
    scheduler: str | None,
    timeout_s: float,
    overwrite: bool,
    stop: threading.Event,
) -> None:
    if not timeout_s > 0:
        raise BadInputError(f"--timeout must be above 0, not {timeout_s}")
    source = ControllerSource.read(controller, timeout_s) if controller else None
    jobs, fingerprint = plan_sweep(
        user_path(manifest),
        duration_s,
        seeds,
        parse_grid(grid),
        source,
        tuple(map(PluginFile.read, plugins)),
        warn,
    )
    loaded()
    if stop.is_set():  # An earlier sweep is left as it is.
        sys.exit(INTERRUPTED)
    with contextlib.closing(SweepFolder(user_path(out), fingerprint, overwrite)) as folder:
        waiting = [job for job in jobs if job.run not in folder.rows]
        if not waiting:  # Its results may be stale: we cannot see all that a controller imports.
            folder.write_reports(jobs, manifest.stem)
            raise BadInputError(
                f"the sweep in {out} is complete; to run it again, pass --overwrite"
            )
        if len(waiting) < len(jobs):
            say(f"resuming: {len(jobs) - len(waiting)} of {len(jobs)} runs are already done")
        if scheduler:
            rows = run_on_cluster(waiting, scheduler, timeout_s, stop)
        else:
            rows = run_locally(waiting, workers or _usable_cores(), timeout_s, stop)
        _collect(rows, jobs, folder, manifest.stem)
    _report(jobs, folder, out)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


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


def _report(jobs: Sequence[Job], folder: SweepFolder, out: Path) -> None:
    done = [folder.rows[job.run] for job in jobs if job.run in folder.rows]
    failed = [row for row in done if row.outcome != "passed"]
    for row in failed[:_MOST_FAILURES_SHOWN]:
        say(f"run {row.run} (seed {jobs[row.run].seed}): {row.message}")
    say(
        f"{len(done) - len(failed)} of {len(jobs)} runs passed, and {len(failed)} failed; see {out}"
    )
    if len(done) < len(jobs):
        say("interrupted; the same command resumes")
        sys.exit(INTERRUPTED)
    if failed:
        sys.exit(FAILED)
