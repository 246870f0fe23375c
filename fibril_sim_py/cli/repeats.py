"""Implements `fibril-sim run --repeat`."""

import contextlib
import functools
import os
import subprocess
import threading
from pathlib import Path

from ..errors import SimulationError
from ..machine_time import world_held
from ..subprocesses import die_with, python_command
from ..trace.diff import first_difference
from ..trace.reader import Trace
from ..trace.summary import summarise
from .terminal import say

_POLL_S = 0.1


def repeat_run(
    words: list[str], first: Path, folder: Path, count: int, stop: threading.Event
) -> None:
    """Make a run again until there are `count`, each in a new process. Raise if one differs.

    `words` are the arguments that make it, `first` is its trace, and `folder` is for scratch files.
    """
    for number in range(2, count + 1):
        again = folder / "again.mcap"
        again.unlink(missing_ok=True)
        printed = _run([*words, f"--trace={again}"], stop)
        if stop.is_set():
            return
        if difference := _difference(first, again, printed):
            raise SimulationError(f"run {number} of {count} differs from the first: {difference}")
    say(f"all {count} runs are identical")


def _run(words: list[str], stop: threading.Event) -> str:
    """Run `fibril-sim`, and give what it has printed as errors."""
    with (
        world_held(),
        subprocess.Popen(
            python_command(f"{__package__}.main", *words),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            preexec_fn=functools.partial(die_with, os.getpid()),
        ) as process,
    ):
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.communicate(timeout=_POLL_S)[1]
            if stop.is_set():
                process.terminate()


def _difference(first: Path, again: Path, printed: str) -> str:
    if not again.exists():
        return f"it made no step: {printed.strip().rpartition(chr(10))[2]}"
    traces = Trace(first), Trace(again)
    if difference := first_difference(*traces):
        return f"at {difference}"
    ends = [summarise(trace).end for trace in traces]
    if ends[0] != ends[1]:
        return (
            f"it ended otherwise: {ends[1].outcome} {ends[1].message}"
            if ends[1]
            else "it was cut short"
        )
    return ""
