"""`fibril-sim sweep`."""

import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from ..batch.sweep import parse_grid, plan_sweep
from ..batch.sweep_job import ControllerSource
from ..batch.sweep_report import SweepFolder
from ..batch.sweep_workers import run_locally, run_on_cluster
from ..core.errors import BadInputError
from ..model.files import user_path
from .terminal import FAILED, INTERRUPTED, progress, say, warn

_MOST_FAILURES_SHOWN = 10


def run_sweep(
    manifest: Path,
    duration_s: float,
    seeds: int,
    out: Path,
    grid: Sequence[str],
    controller: str | None,
    workers: int | None,
    scheduler: str | None,
    overwrite: bool,
    stop: threading.Event,
) -> None:
    source = ControllerSource.read(controller) if controller else None
    jobs, fingerprint = plan_sweep(
        user_path(manifest), duration_s, seeds, parse_grid(grid), source, warn
    )
    folder = SweepFolder(user_path(out), fingerprint, overwrite)
    waiting = [job for job in jobs if job.run not in folder.rows]
    if not waiting:  # Its results may be stale: we cannot see all that a controller imports.
        folder.write_reports(jobs, manifest.stem)
        raise BadInputError(f"the sweep in {out} is complete; to run it again, pass --overwrite")
    if len(waiting) < len(jobs):
        say(f"resuming: {len(jobs) - len(waiting)} of {len(jobs)} runs are already done")
    if scheduler:
        rows = run_on_cluster(waiting, scheduler, stop)
    else:
        rows = run_locally(waiting, workers or os.cpu_count() or 1, stop)
    try:
        with progress("sweeping") as show:
            for row in rows:
                folder.add(jobs[row.run], row)
                show(len(folder.rows) / len(jobs))
    finally:
        folder.write_reports(jobs, manifest.stem)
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
