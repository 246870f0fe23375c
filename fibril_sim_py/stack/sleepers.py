"""Waits until every thread of a stack, and of this process, is asleep at one moment.

On loopback a send wakes its receiver at once, so no message is on its way then. A thread was asleep
throughout if it is not running now, and the scheduler's counts for it are as they were before.
"""

import contextlib
import os
import platform
import threading
import time
from collections import Counter

from ..errors import BadInputError
from .process.tree import ProcessTree, has_a_node, is_middleware, name_of, threads_of

OURSELVES = "the simulator"
_YIELDS, _POLL_S = 200, 0.0002
_LIVELY_LOOKS = 30
_MAX_OPEN_FILES = 600  # Those of further threads are opened for each look.
_SLEEP_CALLS = (b"35", b"230") if platform.machine() == "x86_64" else (b"101", b"115")
_MAX_NAPS = 10  # In one wait. More are a loop that polls, and no delay in a callback.


def check_platform() -> None:
    with contextlib.suppress(OSError), open("/proc/thread-self/schedstat") as file:
        if file.read().split()[-1:] not in ([], ["0"]):
            return
    raise BadInputError("runtime.settle needs /proc/PID/schedstat, which this kernel lacks")


class _File:
    """Reads a thread's file in /proc. Its text is empty once the thread has gone."""

    def __init__(self, path: str, stays_open: bool) -> None:
        self._path, self._file = path, -1
        with contextlib.suppress(OSError):
            self._file = os.open(path, os.O_RDONLY) if stays_open else -1

    def read(self) -> bytes:
        try:
            if self._file >= 0:
                return os.pread(self._file, 128, 0)
            with open(self._path, "rb", buffering=0) as file:
                return file.read(128)
        except OSError:
            return b""

    def __del__(self) -> None:
        if self._file >= 0:
            os.close(self._file)


class Thread:
    """Reads the scheduling state of one thread from /proc."""

    def __init__(self, pid: int, tid: int, is_users: bool, stays_open: bool) -> None:
        self.pid, self.tid, folder = pid, tid, f"/proc/{pid}/task/{tid}"
        self.counts, self._stat = (
            _File(f"{folder}/{n}", stays_open) for n in ("schedstat", "stat")
        )
        self._call, self._waiting_in = (_File(f"{folder}/{n}", False) for n in ("syscall", "wchan"))
        self.is_users = is_users
        self.polls = False  # Then a nap of its own choosing counts as sleep.
        self.idle_counts = self.last_counts = b""  # When it was last asleep, and last looked at.

    def is_running(self) -> bool:
        return self._stat.read().rpartition(b") ")[2][:1] in (b"R", b"D")

    def has_work_left(self) -> bool:
        """Though it seems asleep: it is only about to be, or is in a `sleep` that ends by itself.

        Only an ancestor may ask for its system call. The other file can miss one on a busy core.
        """
        if not self.is_users:
            return False
        if call := self._call.read().partition(b" ")[0]:
            return call.startswith(b"running") or (call in _SLEEP_CALLS and not self.polls)
        return not self.polls and b"nanosleep" in self._waiting_in.read()


class Sleepers:
    """Watches the threads of a stack and of this process. Use it from one thread."""

    def __init__(self, process_tree: ProcessTree) -> None:
        self._process_tree, self._threads = process_tree, dict[int, Thread]()
        self._last_id_file, self._last_id = _File("/proc/loadavg", True), b""
        self._lively: dict[Thread, int] = {}  # With the looks since it last ran.
        self.pids: list[int] = []

    def name_of(self, thread: Thread) -> str:
        if thread.pid == os.getpid():
            return self._process_tree.own_threads.get(thread.tid, OURSELVES)
        return name_of(thread.pid)

    def wait(self, limit_s: float) -> Thread | None:
        """Gives a thread that was still awake at the limit."""
        deadline_s, naps = time.monotonic() + limit_s, Counter[Thread]()
        while True:
            awake = self._one_awake()
            if not awake and not (self._look_for_threads() and (awake := self._one_changed())):
                return None
            if not self._wait_for(awake, deadline_s, naps) or time.monotonic() > deadline_s:
                self._look_for_threads()
                return awake

    def users_threads(self, pid: int) -> list[int]:
        return [t.tid for t in self._threads.values() if t.pid == pid and t.is_users]

    def woken(self) -> list[Thread]:
        """The threads of users' nodes that have run since the last wait, or the last call."""
        changed = []
        for thread in self._threads.values():
            if thread.is_users and (counts := thread.counts.read()) != thread.last_counts:
                turns = [text.rpartition(b" ")[2] for text in (counts, thread.last_counts)]
                changed += [thread] if all(turns) and turns[0] != turns[1] else []
                thread.last_counts = counts
        return [
            thread
            for thread in changed
            if not is_middleware(thread.pid, thread.tid)
            if thread.tid in self._process_tree.own_threads or has_a_node(thread.pid)
        ]

    def _look_for_threads(self) -> bool:
        """Only if a thread or a process has been made, anywhere, since the last time."""
        before, self._last_id = self._last_id, self._last_id_file.read().rpartition(b" ")[2]
        if self._last_id == before:
            return False
        known, own, threads = self._threads, os.getpid(), dict[int, Thread]()
        self.pids = self._process_tree.pids()
        for pid in (*self.pids, own):
            for tid in threads_of(pid):
                stays_open = 2 * len(threads) < _MAX_OPEN_FILES
                thread = threads[tid] = known.get(tid) or Thread(pid, tid, False, stays_open)
                is_ours = pid == own and tid not in self._process_tree.own_threads
                thread.is_users = not (is_ours or is_middleware(pid, tid))
        threads.pop(threading.get_native_id(), None)
        self._threads = threads
        return True

    def _one_awake(self) -> Thread | None:
        """Those that have run lately are counted anew, and then all are held to their counts."""
        for thread in list(self._lively):
            counts = thread.counts.read()
            if thread.is_running() or (counts != thread.idle_counts and thread.has_work_left()):
                return thread
            self._lively[thread] = 0 if counts != thread.idle_counts else self._lively[thread] + 1
            if self._lively[thread] > _LIVELY_LOOKS:
                del self._lively[thread]
            thread.idle_counts = thread.last_counts = counts
        return self._one_changed()

    def _one_changed(self) -> Thread | None:
        changed = [
            thread
            for thread in self._threads.values()
            if thread.is_running() or thread.counts.read() != thread.idle_counts
        ]
        self._lively |= dict.fromkeys(changed, 0)
        return changed[0] if changed else None

    def _wait_for(self, thread: Thread, deadline_s: float, naps: Counter[Thread]) -> bool:
        looks, nap_counts = 0, b""
        while (is_running := thread.is_running()) or thread.has_work_left():
            if not is_running and nap_counts != (nap_counts := thread.counts.read()):
                naps[thread] += 1
            is_late = time.monotonic() > deadline_s
            thread.polls |= not is_running and (is_late or naps[thread] > _MAX_NAPS)
            if is_late:
                return False
            os.sched_yield() if (looks := looks + 1) < _YIELDS else time.sleep(_POLL_S)
        return True
