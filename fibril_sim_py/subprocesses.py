"""For the helper processes that we start."""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1


def die_with(parent: int) -> None:
    """In a child: be killed when the thread that started us ends, however that happens."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def python_command(module: str) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run a module of ours, with our search path and our id."""
    search_path = os.pathsep.join(filter(None, sys.path))
    command = [sys.executable, "-P", "-m", module, str(os.getpid())]
    return command, os.environ | {"PYTHONPATH": search_path}
