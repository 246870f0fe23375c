"""Tells the user what to type when a library is missing, as after a plain `colcon build`.

This module uses only the standard library.
"""

import contextlib
import importlib.metadata
import importlib.util
import shlex
import sys

MODULES = {
    "mujoco-core": "mujoco",
    "numpy": "numpy",
    "msgspec": "msgspec",
    "ruamel.yaml": "ruamel.yaml",
    "PyYAML": "yaml",
    "mcap": "mcap",
    "zstandard": "zstandard",
    "lz4": "lz4",
    "rosbags": "rosbags",
    "xacro": "xacro",
    "trimesh": "trimesh",
    "pycollada": "collada",
    "pillow": "PIL",
    "lazy-loader": "lazy_loader",
    "psutil": "psutil",
    "filelock": "filelock",
    "regex": "regex",
    "Jinja2": "jinja2",
    "rich": "rich",
    "typer": "typer",
}


def is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def pip_command(*names: str) -> str:
    """Give the shell command that installs some packages.

    It pins NumPy to the installed version, since SciPy, OpenCV and ROS were built against that one.
    """
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        names += (f"numpy=={importlib.metadata.version('numpy')}",)
    return shlex.join(["python", "-m", "pip", "install", *names])


def complaint() -> str:
    """Say which libraries are missing and how to install them. Give "" if none is."""
    missing = [name for name, module in MODULES.items() if not is_installed(module)]
    if not missing:
        return ""
    problem = f"fibril_sim_py needs {', '.join(missing)}, which {sys.executable} does not have."
    if sys.prefix != sys.base_prefix:
        return f"{problem} Type:\n  {pip_command(*missing)}"
    return (
        f"{problem} In your workspace, type:\n"
        "  python3 -m venv --system-site-packages .venv && touch .venv/COLCON_IGNORE\n"
        f"  . .venv/bin/activate && {pip_command(*missing)}\n"
        "  python -m colcon build\n"
        "Then run tests with `python -m pytest`, since a bare `pytest` is the system's."
    )
