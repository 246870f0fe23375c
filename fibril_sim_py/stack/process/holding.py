"""Keeps a process from taking its messages for a while.

Only its own threads are held, as a debugger would hold them, so that its middleware goes on
receiving. Fast DDS takes a peer that has stood for a second as dead, and drops what was sent to it;
it also drops large messages that nobody fetches.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
from collections.abc import Iterable

from .tree import parent_of

_DETACH, _SEIZE, _INTERRUPT = 17, 0x4206, 0x4207  # Requests of ptrace(2).
_ANY_THREAD = 0x40000000  # __WALL
_libc = ctypes.CDLL(None)


def _ptrace(request: int, tid: int, data: int = 0) -> bool:
    return bool(_libc.ptrace(request, tid, None, ctypes.c_void_p(data)) == 0)


class Hold:
    """Holds some threads of a process until `release`.

    Make it and release it on one thread. If we die, the kernel releases the threads. Where the
    kernel will not let us trace them, the whole process is stopped, and the hold `is_whole`.
    """

    def __init__(self, pid: int, tids: Iterable[int]) -> None:
        self.pid, self.is_whole, self._tids = pid, False, list[int]()
        for tid in tids:
            if _ptrace(_SEIZE, tid):
                _ptrace(_INTERRUPT, tid)
                self._tids.append(tid)
            elif os.path.exists(f"/proc/{pid}/task/{tid}"):
                self.is_whole = True
        if self.is_whole:
            self._signal(signal.SIGSTOP)

    def release(self) -> None:
        # The death of a first thread is told only after those of the others.
        for tid in sorted(self._tids, key=lambda tid: tid == self.pid):
            with contextlib.suppress(ChildProcessError):
                self._let_go(tid)
        if self.is_whole:
            self._signal(signal.SIGCONT)

    def _let_go(self, tid: int) -> None:
        while news := os.waitid(os.P_PID, tid, os.WEXITED | os.WNOWAIT | _ANY_THREAD):
            if news.si_code != os.CLD_TRAPPED:
                if tid != self.pid or parent_of(tid) != os.getpid():
                    os.waitpid(tid, _ANY_THREAD)  # Its parent learns of its death only after this.
                return
            is_our_doing = news.si_status >> 8  # Otherwise it stands at a signal, which it is due.
            if _ptrace(_DETACH, tid, 0 if is_our_doing else news.si_status):
                return

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            os.kill(self.pid, number)


class Child(subprocess.Popen[bytes]):
    """Polls a child process correctly while it is held. A plain `Popen` takes it to have ended."""

    def poll(self) -> int | None:
        if self.returncode is None and hasattr(os, "waitid"):
            with contextlib.suppress(ChildProcessError):
                news = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                if not news or news.si_code == os.CLD_TRAPPED:
                    return None
        return super().poll()
