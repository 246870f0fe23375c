"""A user's program that runs beside a simulation: whether it has crashed, and its end."""

import contextlib
import os
import secrets
import select
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence

from . import guardian
from .family import is_launcher, is_shell
from .holding import Child
from .last_words import LastWords

_GOODBYE_S = 5.0
_POLL_S = 0.05
_LONGEST_LINE = 1 << 16


class Program:
    """It has a session of its own. `on_line` gets what it prints, and with `echoes` so do we."""

    def __init__(
        self,
        command: Sequence[str | os.PathLike[str]],
        on_line: Callable[[str], None] = lambda line: None,
        echoes: bool = True,
        folder: str | None = None,
    ) -> None:
        self.name = shlex.join(os.fspath(word) for word in command)
        self.mark, self._on_line, self._echoes = secrets.token_hex(8), on_line, echoes
        self._guardian = subprocess.Popen(
            [sys.executable, "-I", "-S", guardian.__file__, self.mark],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._output, its_end = os.pipe()
        try:
            self.process = Child(
                command,
                stdin=subprocess.DEVNULL,
                stdout=its_end,
                stderr=its_end,
                cwd=folder,
                env={"PYTHONUNBUFFERED": "1", **os.environ, guardian.MARK: self.mark},
                start_new_session=True,
            )
        except BaseException:
            os.close(self._output)
            self._guardian.communicate()
            raise
        finally:
            os.close(its_end)
        assert self._guardian.stdin
        self._guardian.stdin.write(b"%d" % self.process.pid)
        self._guardian.stdin.flush()
        os.set_blocking(self._output, False)
        self.start_s = time.monotonic()
        pid = self.process.pid
        self._words = LastWords(
            lambda: guardian.survivors(str(pid), self.mark), lambda: is_shell(pid)
        )
        self._rest = b""
        self._lock, self._has_ended = threading.Lock(), False
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def crash(self) -> str:
        """Empty unless it has failed, or has reported that a node of its own did."""
        status = self.process.poll()
        self._read()
        with self._lock:
            death, last_line = self._words.death(), self._words.last_line
        if death:  # It may have ended while we read.
            status = self.process.poll()
        if status:
            ending = f"{self.name} ended with status {status}"
            return f"{ending}: {words}" if (words := death or last_line) else ending
        return f"under {self.name}: {death}" if death else ""

    def end(self) -> None:
        """Whatever it has started goes too, even where it has gone first."""
        self._echoes = False  # A plain node answers with a traceback, which looks like a crash.
        # A launcher passes a signal on, and a second one would cut its nodes' goodbye short.
        ask = (
            os.kill if self.process.poll() is None and is_launcher(self.process.pid) else os.killpg
        )
        for send, number in ((ask, signal.SIGINT), (os.killpg, signal.SIGKILL)):
            with contextlib.suppress(ProcessLookupError):
                send(self.process.pid, number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(_GOODBYE_S)
        self._guardian.communicate()
        self._has_ended = True
        self._thread.join()
        self._read()
        os.close(self._output)

    def _follow(self) -> None:
        waiter = select.poll()
        waiter.register(self._output, select.POLLIN)
        while not self._has_ended and self._read():
            waiter.poll(_POLL_S * 1000)

    def _read(self) -> bool:
        """Take what is in the pipe. False once nobody can write to it."""
        with self._lock:
            try:
                data = os.read(self._output, 1 << 20)
            except BlockingIOError:
                return True
            if self._echoes:
                with contextlib.suppress(OSError), open(1, "wb", closefd=False) as ours:
                    ours.write(data)
            last_break = b"\n" if self._rest and not data else b""
            *lines, rest = (self._rest + data + last_break).split(b"\n")
            self._rest = rest[:_LONGEST_LINE]
            for line in lines:
                self._on_line(text := line.decode(errors="replace"))
                self._words.note(text)
            return bool(data)
