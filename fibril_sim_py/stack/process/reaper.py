"""Kills all that a program has started, once whoever started it has gone, however that went.

It is run as a script, and imports nothing of ours. Its arguments are the run's mark and, in virtual
time, the world's descriptor and the run's number. It reads the program's id, and waits for the end
of its input. If that does not end with `SIMULATOR_LIVES`, it also removes the run's shared memory.
"""

import contextlib
import ctypes
import os
import sys
import time

import psutil

MARK = "FIBRIL_SIM_RUN"  # This environment variable finds a daemon that leaves its session.
SIMULATOR_LIVES = b"\n"


def is_marked(process: psutil.Process, mark: str) -> bool:
    """Tell whether a process has inherited a run's mark."""
    with contextlib.suppress(psutil.Error):
        return bool(process.environ().get(MARK) == mark)
    return False


def survivors(session: int, mark: str) -> list[int]:
    """Give the living processes that are in a session or have its mark, and their descendants."""
    found = []
    parents = {}
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, ProcessLookupError):
            process = psutil.Process(pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                continue
            if os.getsid(pid) == session or is_marked(process, mark):
                found.append(pid)
            else:
                parents[pid] = process.ppid()
    for ancestor in found:  # The list grows as it is walked.
        found += [pid for pid, parent in parents.items() if parent == ancestor]
    return found


def _main() -> None:
    mark, *world = sys.argv[1:]
    received = sys.stdin.buffer.read()
    session = int(received.removesuffix(SIMULATOR_LIVES) or -1)
    for _ in range(500):
        pids = survivors(session, mark)
        if not pids:
            break
        for pid in pids:
            with contextlib.suppress(psutil.Error):
                psutil.Process(pid).kill()
        time.sleep(0.01)
    if world and not received.endswith(SIMULATOR_LIVES):
        ctypes.CDLL(None).fibril_remove_shared_memory(*map(int, world))


if __name__ == "__main__":
    _main()
