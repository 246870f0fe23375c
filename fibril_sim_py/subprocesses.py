"""Helps to start child processes, and to make them end with their parent."""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1


def die_with(parent: int) -> None:
    """Have this child process killed when the thread that started it ends, for any reason."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def python_command(module: str) -> tuple[list[str], dict[str, str]]:
    """Give the command and environment that run one of our modules in a child process.

    The child gets this process's module search path, and its process id as an argument.
    """
    search_path = os.pathsep.join(filter(None, sys.path))
    command = [sys.executable, "-P", "-m", module, str(os.getpid())]
    return command, os.environ | {"PYTHONPATH": search_path}
