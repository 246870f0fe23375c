"""Prints constraints for pip, for a virtual environment that sees the system's packages.

ROS, OpenCV and SciPy were built against the system's versions of these, so those must stay.
MuJoCo gets the version that the tests ran with, since traces are exact on one version alone.
"""

import contextlib
import re
import sys
from importlib import metadata
from pathlib import Path

KEPT = (
    "numpy",
    "scipy",
    "matplotlib",
    "pillow",
    "PyYAML",
    "pytest",
    "pluggy",
    "setuptools",
    "empy",
)

is_virtual = sys.prefix != sys.base_prefix
outside = [folder for folder in sys.path if not (is_virtual and folder.startswith(sys.prefix))]
for name in KEPT:
    with contextlib.suppress(StopIteration):
        print(f"{name}=={next(iter(metadata.distributions(name=name, path=outside))).version}")
pins = Path(__file__).with_name("pins.txt").read_text()
print(*re.findall(r"^mujoco.*", pins, re.MULTILINE), sep="\n")
