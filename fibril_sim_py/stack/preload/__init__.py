"""Locates the C library that is preloaded into a user's nodes."""

import functools
import importlib.util
import os

from ...errors import BadInputError


def environment() -> dict[str, str]:
    """Give the variables that make a program, and all that it starts, load the library."""
    libraries = filter(None, [os.environ.get("LD_PRELOAD"), _path()])
    # AddressSanitizer would otherwise refuse to come second.
    sanitizer = filter(None, ["verify_asan_link_order=0", os.environ.get("ASAN_OPTIONS")])
    return {
        "LD_PRELOAD": ":".join(libraries),
        "ASAN_OPTIONS": ":".join(sanitizer),
        "FIBRIL_SIM_PID": str(os.getpid()),
    }


@functools.cache
def _path() -> str:
    """Give a path to the library, by way of a file descriptor of ours.

    LD_PRELOAD cannot hold a space or a colon, and the real path may have one.
    """
    spec = importlib.util.find_spec(f"{__name__}._library")
    if not (spec and spec.origin):
        raise BadInputError("fibril_sim_py was installed without its C library; install it again")
    return f"/proc/{os.getpid()}/fd/{os.open(spec.origin, os.O_RDONLY)}"
