"""Has a sleeping thread wake on the core of the thread that it takes turns with.

Linux wakes it on an idle core. Two cores then idle by turns, and a core that has just idled is
slow for a while, above all in a virtual machine.
"""

import contextlib
import ctypes
import os
import sys
import threading

_current_core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else None


class WakeAffinity:
    """Pins a thread to a core only while it sleeps, which it does inside a `with` block.

    The thread is unpinned when it wakes, or all that it starts would inherit the pinning.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sleeper_id = 0  # The native id of the sleeping thread, or 0 if there is none.
        self._cores: set[int] = set()  # The affinity to restore. Empty unless the thread is pinned.

    def __enter__(self) -> None:
        self._sleeper_id = threading.get_native_id()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._sleeper_id = 0
            cores = self._cores
            self._cores = set()
            if cores:
                with contextlib.suppress(OSError):
                    os.sched_setaffinity(0, cores)

    def pin_to_this_core(self) -> None:
        """Pin the sleeping thread to the caller's core.

        Any thread may call this. It is only for speed, so a failure is ignored.
        """
        with self._lock, contextlib.suppress(OSError):
            if _current_core and self._sleeper_id and not self._cores:
                cores = os.sched_getaffinity(self._sleeper_id)
                if len(cores) > 1 and (core := _current_core()) in cores:
                    self._cores = cores
                    os.sched_setaffinity(self._sleeper_id, {core})
