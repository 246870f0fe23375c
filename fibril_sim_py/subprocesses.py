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


def python_command(module: str, *arguments: object) -> list[str]:
    """Give the command that runs a module with this process's search path.

    The path is not put in the environment, where a user's nodes would inherit it.
    """
    code = f"import runpy, sys; sys.path[:] = {[*map(os.path.abspath, sys.path)]!r}; "
    code += f"runpy.run_module({module!r}, run_name='__main__', alter_sys=True)"
    return [sys.executable, "-c", code, *map(str, arguments)]
