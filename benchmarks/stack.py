"""The speed at which the clock can wait for an ordinary node."""

import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ruamel.yaml import YAML

from .harness import ROOT, Figures, Row, medians

_EXAMPLE = ROOT / "config/stack"


def _speed(manifest: Path) -> Figures:
    driver = [sys.executable, str(_EXAMPLE / "driver.py"), "--ros-args", "-p", "use_sim_time:=true"]
    command = [sys.executable, "-m", "fibril_sim_py.cli.main", "run", str(manifest)]
    command += ["--duration", "20", "--launch", shlex.join(driver)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "the run is repeatable" in printed, printed
    return {"speed": float(re.findall(r"at ([\d.]+) times real time", printed)[0])}


def stack(folder: Path, repeats: int) -> Iterator[Row]:
    manifest = YAML(typ="safe").load(_EXAMPLE / "simulation.yaml") | {"expect": []}
    manifest["robots"][0]["path"] = str(ROOT / "config/demo/rover.urdf")
    YAML(typ="safe").dump(manifest, path := folder / "simulation.yaml")
    (ours,) = medians(repeats, partial(_speed, path))
    yield Row(
        "real-time factor under settle",
        "a Python node with a timer and two inputs",
        ours["speed"],
        3,
    )
