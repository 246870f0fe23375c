"""Tracks the processes of a user's stack, as they come and go."""

import contextlib
import os
import re
from pathlib import Path

import psutil

from .reaper import is_marked

_MAX_ANCESTORS = 3  # `ros2 run` or a shell may stand between a launcher and us.
# DDS and Zenoh name their own threads like this.
_MIDDLEWARE = re.compile(r"dds\.|recv|tev$|gc$|dq\.|sendq$|rx-|tx-|net-|acc-|rCo|rTr|rDs")


def _command_line(pid: int) -> list[str]:
    with contextlib.suppress(psutil.Error):
        return list(psutil.Process(pid).cmdline())
    return []


def parent_of(pid: int) -> int:
    """Give the id of a process's parent, or 0 if the process has gone."""
    with contextlib.suppress(psutil.Error):
        return int(psutil.Process(pid).ppid())
    return 0


def is_launcher(pid: int) -> bool:
    """Tell whether a process is `ros2 launch`."""
    return "ros2 launch" in " ".join(os.path.basename(word) for word in _command_line(pid)[:4])


def is_shell(pid: int) -> bool:
    return any(
        re.fullmatch(r"(ba|da|z)?sh", os.path.basename(word)) for word in _command_line(pid)[:1]
    )


def name_of(pid: int) -> str:
    """Give the name that a user knows a process by: its node's, or else its script or program."""
    words = [word for word in _command_line(pid) if word]
    names = [word.removeprefix("__node:=") for word in words if word.startswith("__node:=")]
    if words and re.match(r"python|bash$|sh$", os.path.basename(words[0])) and "-c" not in words:
        names += [word for word in words[1:] if not word.startswith("-")]
    candidates = names or words
    name = candidates[0] if candidates else "a process"
    return f"{os.path.basename(name)} (pid {pid})"


def threads_of(pid: int) -> list[int]:
    with contextlib.suppress(OSError):
        return list(map(int, os.listdir(f"/proc/{pid}/task")))
    return []


def is_middleware(pid: int, tid: int) -> bool:
    """Tell whether a thread belongs to DDS or Zenoh."""
    with contextlib.suppress(OSError):
        return bool(_MIDDLEWARE.match(Path(f"/proc/{pid}/task/{tid}/comm").read_text().strip()))
    return False


def has_a_node(pid: int) -> bool:
    """Tell whether a process has a ROS node, by its middleware's threads. A launcher has none."""
    return not is_launcher(pid) and any(is_middleware(pid, tid) for tid in threads_of(pid))


class ProcessTree:
    """Tracks the adopted processes and all that they start, but none of the simulator's own."""

    def __init__(self) -> None:
        self._roots: dict[int, str] = {}  # Each has the mark in its environment, if any.
        self._is_member: dict[int, bool] = {}
        self.own_threads: dict[int, str] = {}  # These threads of ours run a user's nodes.

    @property
    def is_empty(self) -> bool:
        return not (self._roots or self.own_threads)

    def adopt(self, pid: int, mark: str = "") -> None:
        """Add a process and its descendants, and any process that has `mark` in its environment."""
        self._roots = self._roots | {pid: mark}
        self._is_member = {}

    def adopt_our_launcher(self) -> None:
        """Adopt the `ros2 launch` that started this process, if there is one."""
        pid = os.getpid()
        for _ in range(_MAX_ANCESTORS):
            pid = parent_of(pid)
            if is_launcher(pid):
                return self.adopt(pid)

    def pids(self) -> list[int]:
        known = self._is_member
        now = psutil.pids()
        for gone in known.keys() - set(now):
            del known[gone]
        return [pid for pid in now if self._contains(pid, known)]

    def _contains(self, pid: int, known: dict[int, bool]) -> bool:
        if pid in self._roots:
            return True
        if pid not in known and pid > 1 and pid != os.getpid():
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                marks = filter(None, self._roots.values())
                is_descendant = self._contains(process.ppid(), known)
                known[pid] = is_descendant or any(is_marked(process, mark) for mark in marks)
        return known.get(pid, False)
