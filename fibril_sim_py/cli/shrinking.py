"""Implements `fibril-sim sweep --shrink`."""

import itertools
import shlex
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..core.data.time import NS_PER_S, format_s
from ..errors import counted
from ..files.yaml_writer import comment, section
from ..manifest.file_names import moved
from ..sweep.job import Job, RunResult
from ..sweep.output_folder import SweepFolder
from ..sweep.results import Done
from ..sweep.shrink import Shrinker, Shrunk
from .terminal import progress, say


def shrink_first_failure(
    done: Done,
    folder: SweepFolder,
    manifest: Path,
    run: Callable[[list[Job]], Iterable[RunResult]],
    budget: int,
    width: int,
    stop: threading.Event,
) -> None:
    """Shrink the first failed run, and write `minimal.yaml` and `minimal.mcap`.

    `budget` is the maximum number of runs, and `run` makes `width` of them at once.
    """
    failed = [(job, row) for job, row in done if row.outcome == "failed"]
    if not failed:
        return say("no run failed, so there is nothing to shrink")
    job, row = failed[0]
    say(f"shrinking run {job.run}, within {counted(budget, 'run')}")
    with progress("shrinking, as a share of --shrink-runs") as show:
        counter = itertools.count(1)

        def counted_run(jobs: list[Job]) -> Iterator[RunResult]:
            for result in run(jobs):
                show(next(counter) / budget)
                yield result

        shrunk = Shrinker(job, row, counted_run, budget, width).shrink()
    if stop.is_set():
        return None
    if not shrunk:
        return say("it did not fail again, so it is not shrunk")
    lines = comment(f"Shrunk from run {job.run} of {manifest.name}: {shrunk.row.message}")
    lines += comment(f"It fails within {format_s(shrunk.duration_ns)}.")
    if job.setup.launch or job.setup.controller:
        command = _command(shrunk, job, folder.folder)
        lines += comment(f"That needs your own code beside it, as in: {command}")
    for key, value in moved(shrunk.manifest, manifest.parent, folder.folder).items():
        lines += section(key, value)
    text = "".join(f"{line}\n" for line in lines)
    folder.write({"minimal.yaml": text.encode(), "minimal.mcap": shrunk.row.trace})
    return _print_result(shrunk, job, folder.folder)


def _print_result(shrunk: Shrunk, job: Job, folder: Path) -> None:
    left = [counted(len(shrunk.manifest.get(f"{kind}s", ())), kind) for kind in ("event", "object")]
    if job.variant.manifest.data.get("mission"):
        left = [", ".join(left), counted(len(shrunk.manifest.get("mission", ())), "step")]
    # Only a repeatable run without an event or an object proves that it is needed.
    is_proven = shrunk.is_minimal and shrunk.row.not_repeatable == ""
    say(
        f"it {'needs' if is_proven else 'still fails with'} {' and '.join(left)}, of the "
        f"{shrunk.pieces_before} that it had, and fails at {format_s(shrunk.row.failed_ns)}; "
        f"that took {counted(shrunk.runs, 'run')}"
    )
    if not shrunk.is_minimal:
        say("it may get smaller with more --shrink-runs")
    if shrunk.tries != 1 or shrunk.row.not_repeatable != "":
        say(f"the stack does not repeat: it failed {shrunk.failures} times of {shrunk.tries}")
    say(f"wrote {folder / 'minimal.yaml'} and {folder / 'minimal.mcap'}: {shrunk.row.message}")
    say(f"run it with: {_command(shrunk, job, folder)}")


def _command(shrunk: Shrunk, job: Job, folder: Path) -> str:
    """Give the command that makes the shrunk run again, with the user's own code."""
    setup = job.setup
    manifest = str(folder / "minimal.yaml")
    if setup.controller:  # Only a sweep takes one.
        reference = f"{setup.controller.origin}:{setup.controller.name}"
        words = ["sweep", manifest, "--seeds", "1", "--controller", reference]
        words += ["--out", str(folder / "again"), "--overwrite"]
    else:
        words = ["run", manifest]
    if setup.launch:
        launch = setup.launch.filled({"seed": str(job.seed), **job.variant.texts})
        words += ["--launch", shlex.join(launch.words)]
        if launch.settles is not None:
            words.append("--settle" if launch.settles else "--no-settle")
    if setup.ros_config:
        words += ["--ros-config", setup.ros_config.name]
    for plugin in setup.plugins:
        words += ["--plugin", plugin.path]
    return shlex.join(["fibril-sim", *words, "--duration", str(shrunk.duration_ns / NS_PER_S)])
