"""Prints constraints for pip, for a virtual environment that sees the system's packages.

ROS, OpenCV and SciPy were built against the system's versions of these, so those must stay.
"""

import contextlib
import sys
from importlib import metadata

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
