"""Gives access to the machine's own time, in a process that may live in virtual time."""

import contextlib
import ctypes
import time
from collections.abc import Iterator

# This has the preloaded library's functions, if the process has that. Its calls keep the GIL.
library = ctypes.PyDLL(None)
HAS_LIBRARY = hasattr(library, "fibril_enter")


def machine_time_s() -> float:
    """Read a steady clock that virtual time leaves alone."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def quiet_ns() -> int:
    """Give how long virtual time will let no other thread run. On the machine's clock, it is 0."""
    return library.fibril_quiet_ns() if HAS_LIBRARY else 0


@contextlib.contextmanager
def world_held() -> Iterator[None]:
    """Keep virtual time and all other threads still, and let this one wait for the machine.

    A process or thread that is started inside the block stays on the machine's clock.
    """
    if HAS_LIBRARY:
        library.fibril_begin_hold()
    try:
        yield
    finally:
        if HAS_LIBRARY:
            library.fibril_end_hold()
