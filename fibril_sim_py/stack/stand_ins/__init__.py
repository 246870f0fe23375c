"""Stands in for Gazebo's programs and packages, so that a launch file runs with no Gazebo.

`prefix/` is laid out as a ROS install. Its programs all run `programs.py`.
"""

import os
from pathlib import Path

from ...subprocesses import python_command

FOLDER_VARIABLE = "FIBRIL_SIM_REQUESTS"
_PREFIX = Path(__file__).with_name("prefix")
_SEARCHED = {
    "PATH": _PREFIX / "bin",
    "AMENT_PREFIX_PATH": _PREFIX,
    "PYTHONPATH": _PREFIX / "python",
}


def stand_in_environment(folder: Path | None = None) -> dict[str, str]:
    """Give the variables that put the stand-ins first.

    They report what they are asked into `folder`. With none, they only answer.
    """
    python, _, code = python_command(f"{__package__}.programs")
    paths = {
        name: os.pathsep.join(filter(None, (str(first), os.environ.get(name))))
        for name, first in _SEARCHED.items()
    }
    own = {"FIBRIL_SIM_PYTHON": python, "FIBRIL_SIM_STAND_IN": code}
    return paths | own | {FOLDER_VARIABLE: str(folder or "")}
