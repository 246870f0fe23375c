"""Locates the C library that is preloaded into a user's nodes, and into their simulator."""

import functools
import importlib.util
import os
from collections.abc import Mapping

from ...errors import BadInputError
from ...machine_time import HAS_LIBRARY


def environment() -> dict[str, str]:
    """Give the variables that make a program, and all that it starts, load the library."""
    if HAS_LIBRARY and "FIBRIL_SIM_PID" in os.environ:  # This process was started with them.
        return {"FIBRIL_SIM_PID": str(os.getpid())}
    libraries = filter(None, [os.environ.get("LD_PRELOAD"), _path()])
    # AddressSanitizer would otherwise refuse to come second.
    sanitizer = filter(None, ["verify_asan_link_order=0", os.environ.get("ASAN_OPTIONS")])
    return {
        "LD_PRELOAD": ":".join(libraries),
        "ASAN_OPTIONS": ":".join(sanitizer),
        "FIBRIL_SIM_PID": str(os.getpid()),
    }


def simulator_environment(base: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Give the whole environment for a process that is to make a run in virtual time."""
    # OpenMP waits unseen, and one thread at a time gains nothing from more of them.
    return dict(base) | environment() | {"OMP_THREAD_LIMIT": "1", "OPENBLAS_NUM_THREADS": "1"}


@functools.cache
def _path() -> str:
    """Give a path to the library, by way of a file descriptor of ours.

    LD_PRELOAD cannot hold a space or a colon, and the real path may have one.
    """
    spec = importlib.util.find_spec(f"{__name__}._library")
    if not (spec and spec.origin):
        raise BadInputError("fibril_sim_py was installed without its C library; install it again")
    descriptor = os.open(spec.origin, os.O_RDONLY)
    os.set_inheritable(descriptor, True)  # This process may start itself again, with the library.
    return f"/proc/{os.getpid()}/fd/{descriptor}"
