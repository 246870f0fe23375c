"""Has a sleeping thread wake on the core of the thread that it takes turns with.

Linux wakes it on an idle core. Two cores then idle by turns, and a core that has just idled is
slow for a while, above all in a virtual machine.
"""

import contextlib
import ctypes
import os
import sys
import threading

_present_core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else None


class WakeAffinity:
    """A thread enters it to sleep. Awake it is free, or all that it starts would be tied too."""

    def __init__(self) -> None:
        self._lock, self._sleeper, self._cores = threading.Lock(), 0, set[int]()

    def __enter__(self) -> None:
        self._sleeper = threading.get_native_id()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._sleeper, cores, self._cores = 0, self._cores, set()
            if cores:
                with contextlib.suppress(OSError):
                    os.sched_setaffinity(0, cores)

    def tie_here(self) -> None:
        """From any thread. It is only for speed, so it may fail."""
        with self._lock, contextlib.suppress(OSError):
            if _present_core and self._sleeper and not self._cores:
                cores = os.sched_getaffinity(self._sleeper)
                if len(cores) > 1 and (core := _present_core()) in cores:
                    self._cores = cores
                    os.sched_setaffinity(self._sleeper, {core})
