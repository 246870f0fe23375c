"""Runs a workload in a process of its own, and measures that from outside and inside."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
ARENA = ROOT / "benchmarks/arena/arena.yaml"
ARENA_ROS = ARENA.with_name("arena.ros.yaml")
DEMO = ROOT / "config/demo/simulation.yaml"
FLAT = 1.1  # Memory counts as flat while ten times the work takes at most this much more.
Figures = dict[str, float]


class Row(NamedTuple):
    """`ratio` is held against `target`: from below if `at_least`, else from above."""

    measure: str
    detail: str
    ratio: float | None
    target: float | None = None
    at_least: bool = True

    @property
    def met(self) -> bool | None:
        if self.ratio is None or self.target is None:
            return None
        return self.ratio >= self.target if self.at_least else self.ratio <= self.target


def medians(repeats: int, *workloads: Callable[[], Figures]) -> list[Figures]:
    """The workloads take turns, so that a change in the machine's mood meets them all.

    A figure whose name starts with `worst_` gives its largest, which no good round can hide.
    """
    rounds = [[workload() for workload in workloads] for _ in range(repeats)]
    return [
        {k: (max if k.startswith("worst_") else median)([run[k] for run in runs]) for k in runs[0]}
        for runs in zip(*rounds, strict=True)
    ]


@contextlib.contextmanager
def started(command: Sequence[object], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    options = {"stdout": subprocess.PIPE, "cwd": ROOT, **options}
    with subprocess.Popen(
        list(map(str, command)), text=True, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            for number in (signal.SIGINT, signal.SIGKILL):
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    if process.poll() is None:
                        os.killpg(process.pid, number)
                        process.wait(5)


def python(target: str, *arguments: object) -> list[str]:
    """The command that calls `module.function` of this package, and prints its result as JSON."""
    module, _, function = target.rpartition(".")
    code = (
        f"import json, sys; from benchmarks.{module} import {function} as f; "
        "print(json.dumps(f(*json.loads(sys.argv[1]))), flush=True)"
    )
    return [sys.executable, "-c", code, json.dumps(arguments, default=str)]


def result_of(process: "subprocess.Popen[str]") -> Figures:
    assert process.stdout
    for line in process.stdout:
        if line.startswith("{"):
            figures: Figures = json.loads(line)
            return figures
    raise RuntimeError(f"a workload gave no result: {process.args}")


def measure(target: str, *arguments: object) -> Figures:
    with started(python(target, *arguments)) as process:
        figures = result_of(process)
        process.wait()
        return figures


def job(target: str, *arguments: object) -> Callable[[], Figures]:
    return partial(measure, target, *arguments)


def node_command(**parameters: object) -> list[str]:
    pairs = [part for key, value in parameters.items() for part in ("-p", f"{key}:={value}")]
    return [
        sys.executable,
        "-m",
        "fibril_sim_py.cli.node",
        "--ros-args",
        "--log-level",
        "error",
        *pairs,
    ]


def memory_mib(pid: int | str = "self", key: str = "VmHWM") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(key))


def cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_for_cpu(command: Sequence[object]) -> tuple[float, str]:
    """Runs a command, and gives the CPU time of it and its children, and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[int(share * (len(values) - 1))]
