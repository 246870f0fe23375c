"""The speed and the cost of virtual time, with an ordinary node."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .harness import ROOT, Figures, Row, medians, run_for_cpu

_EXAMPLE = ROOT / "config/stack"


def _run(is_virtual: bool) -> Figures:
    """Run the example. In virtual time, all of it is held to one core."""
    driver = [sys.executable, str(_EXAMPLE / "driver.py"), "--ros-args", "-p", "use_sim_time:=true"]
    command = [sys.executable, "-m", "fibril_sim_py.cli.main", "run"]
    command += [
        str(_EXAMPLE / "simulation.yaml"),
        "--duration",
        "15",
        "--launch",
        shlex.join(driver),
    ]
    if is_virtual:
        command = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), *command]
    else:
        command.append("--no-settle")
    cpu_s, printed = run_for_cpu(command)
    assert ("the run is repeatable" in printed) == is_virtual, printed
    speed = float(re.findall(r"at ([\d.]+) times real time", printed)[0])
    return {"speed": speed, "cpu_s": cpu_s}


def stack(folder: Path, repeats: int) -> Iterator[Row]:
    virtual, machine = medians(repeats + 2, partial(_run, True), partial(_run, False))
    yield Row(
        "real-time factor in virtual time, on one core",
        "a Python node with a timer and two inputs",
        virtual["speed"],
        5,
    )
    yield Row(
        "CPU in virtual time / on the machine's clock",
        f"{virtual['cpu_s']:.1f} against {machine['cpu_s']:.1f} s, for the node and the simulator",
        virtual["cpu_s"] / machine["cpu_s"],
        1.25,
        at_least=False,
    )
