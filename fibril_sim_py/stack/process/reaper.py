"""Kills all that a program has started, once whoever started it has gone, however that went.

It is run as a script, and imports nothing of ours. It reads the program's id, and waits for the end
of its input.
"""

import contextlib
import os
import signal
import sys
import time

MARK = "FIBRIL_SIM_RUN"  # In the environment, so that a daemon which leaves its session is found.


def is_marked(pid: int, mark: str) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
        return f"{MARK}={mark}".encode() in file.read().split(b"\0")
    return False


def stat_of(pid: int) -> list[str]:
    """Its state, parent, group, session and so on; nothing if it has gone."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", errors="replace") as file:
        return file.read().rpartition(")")[2].split()
    return []


def all_pids() -> list[int]:
    return sorted(int(name) for name in os.listdir("/proc") if name.isdecimal())


def survivors(session: str, mark: str) -> list[int]:
    living = {pid: stat for pid in all_pids() if (stat := stat_of(pid)) and stat[0] != "Z"}
    found = [pid for pid, stat in living.items() if stat[3] == session or is_marked(pid, mark)]
    for parent in found:
        found += [
            pid for pid, stat in living.items() if stat[1] == str(parent) and pid not in found
        ]
    return found


def _main() -> None:
    session = sys.stdin.read().strip()
    for _ in range(500):
        if not (pids := survivors(session, sys.argv[1])):
            break
        for pid in pids:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


if __name__ == "__main__":
    _main()
