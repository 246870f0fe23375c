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

from ..preload import environment as preload_environment
from . import reaper
from .crash_detector import CrashDetector
from .holding import Child
from .node_reports import NodeReports
from .tree import is_launcher, is_shell

_GOODBYE_S = 5.0
_POLL_S = 0.05
_LONGEST_LINE = 1 << 16


class ManagedProcess:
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
        environment = {"PYTHONUNBUFFERED": "1", **os.environ, **preload_environment()}
        self._nodes = NodeReports(self.mark)
        self._guardian = subprocess.Popen(
            [sys.executable, "-P", reaper.__file__, self.mark],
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
                env=environment | {reaper.MARK: self.mark},
                start_new_session=True,
            )
        except BaseException:
            os.close(self._output)
            self._nodes.close()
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
        self._words = CrashDetector(lambda: reaper.survivors(pid, self.mark), lambda: is_shell(pid))
        self._rest = b""
        self._lock, self._has_ended = threading.Lock(), False
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def crash(self) -> str:
        """Say how it has failed, or how a node under it has died. This is empty if none has."""
        status = self.process.poll()
        self._read()
        with self._lock:
            self._nodes.read()  # A node reports its end before its launcher can print of it.
            printed, last_line = self._words.death(), self._words.last_line
            below = (p for p in self._nodes.processes if p.pid != self.process.pid)
            death = next(filter(None, (process.death for process in below)), "")
            if death and not self._words.is_shutting_down:
                return ": ".join(filter(None, (f"under {self.name}", death, self._words.exception)))
        if printed.endswith(":"):  # `ros2 launch` gives the cause on later lines.
            printed += f" {self._words.cause}"
        if printed:  # It may have ended while we read.
            status = self.process.poll()
        if status:
            ending = f"{self.name} ended with status {status}"
            return f"{ending}: {words}" if (words := printed or last_line) else ending
        return f"under {self.name}: {printed}" if printed else ""

    def is_running(self) -> bool:
        """Tell whether it lives, or anything that it has started does."""
        pid = self.process.pid
        return self.process.poll() is None or bool(reaper.survivors(pid, self.mark))

    def node_names(self, have_ended: bool) -> list[str]:
        """Give the nodes of its processes that have ended, or of those that have not."""
        with self._lock:
            self._nodes.read()
            processes = [p for p in self._nodes.processes if p.has_ended == have_ended]
            return [name for process in processes for name in process.names]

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
            deadline_s = time.monotonic() + _GOODBYE_S
            while self._is_winding_up() and time.monotonic() < deadline_s:
                time.sleep(_POLL_S / 10)
        self._guardian.communicate()
        self._has_ended = True
        self._thread.join()
        self._read()
        os.close(self._output)
        self._nodes.close()

    def _is_winding_up(self) -> bool:
        """A node that is killed leaves its shared memory behind, and may outlive its script."""
        with self._lock:
            self._nodes.read()
            has_nodes = any(not process.has_ended for process in self._nodes.processes)
        return has_nodes or self.process.poll() is None

    def _follow(self) -> None:
        waiter = select.poll()
        waiter.register(self._output, select.POLLIN)
        while not self._has_ended:
            if not self._read():  # Its nodes may still report.
                time.sleep(_POLL_S)
            waiter.poll(_POLL_S * 1000)

    def _read(self) -> bool:
        """Take what is in the pipe. False once nobody can write to it."""
        with self._lock:
            self._nodes.read()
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
