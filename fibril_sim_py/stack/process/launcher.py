"""Runs a user's program beside a simulation, tells whether it has crashed, and ends it."""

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
from collections.abc import Callable, Mapping, Sequence

from ...machine_time import HAS_LIBRARY, library, world_held
from ..preload import environment as preload_environment
from . import reaper
from .crash_detector import CrashDetector
from .identity import is_launcher, is_shell
from .node_reports import NodeProcess, NodeReports

_SHUTDOWN_S = 5.0
_POLL_S = 0.05
_MAX_LINE_BYTES = 1 << 16
# All that the nodes print must reach us at once, whatever `output` their launch file gives them.
_OUTPUT_DEFAULTS = {"PYTHONUNBUFFERED": "1", "OVERRIDE_LAUNCH_PROCESS_OUTPUT": "both"}


def _start_reaper(mark: str) -> "subprocess.Popen[bytes]":
    """Start the process that cleans up after a program, on the machine's clock."""
    command = [sys.executable, "-P", reaper.__file__, mark]
    descriptors = []
    if HAS_LIBRARY and (world := library.fibril_world_descriptor()) >= 0:
        command += [str(world), str(library.fibril_next_run())]
        descriptors.append(world)
    with world_held():
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=descriptors,
            start_new_session=True,
        )


class ManagedProcess:
    """Runs a command in a session of its own, and watches it and all that it starts.

    `on_line` gets each line that it prints. With `echoes`, that also goes to our standard output.
    """

    def __init__(
        self,
        command: Sequence[str | os.PathLike[str]],
        on_line: Callable[[str], None] = lambda line: None,
        echoes: bool = True,
        folder: str | None = None,
        variables: Mapping[str, str] = {},
    ) -> None:
        self.name = shlex.join(os.fspath(word) for word in command)
        self.mark = secrets.token_hex(8)
        self._on_line = on_line
        self._echoes = echoes
        environment = {**_OUTPUT_DEFAULTS, **os.environ, **preload_environment(), **variables}
        self._nodes = NodeReports(self.mark)
        self._reaper = _start_reaper(self.mark)
        self._output, write_end = os.pipe()
        try:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=write_end,
                stderr=write_end,
                cwd=folder,
                env=environment | {reaper.MARK: self.mark},
                start_new_session=True,
            )
        except BaseException:
            os.close(self._output)
            self._nodes.close()
            self._reap()
            raise
        finally:
            os.close(write_end)
        assert self._reaper.stdin
        self._reaper.stdin.write(b"%d" % self.process.pid)
        self._reaper.stdin.flush()
        os.set_blocking(self._output, False)
        self.start_s = time.monotonic()
        pid = self.process.pid
        self._crash_detector = CrashDetector(
            lambda: reaper.survivors(pid, self.mark), lambda: is_shell(pid)
        )
        self._partial_line = b""
        self._lock = threading.Lock()
        self._has_ended = False
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def crash(self) -> str:
        """Say how it has failed, or how a node under it has died. This is empty if none has."""
        status = self.process.poll()
        self._read()
        with self._lock:
            self._nodes.read()  # A node reports its end before its launcher can print of it.
            printed = self._crash_detector.death()
            last_line = self._crash_detector.last_line
            below = (p for p in self._nodes.processes if p.pid != self.process.pid)
            death = next(filter(None, (process.death for process in below)), "")
        if death and not self._crash_detector.is_shutting_down:
            self._read()  # What it printed before its end is in the pipe by now.
            cause = self._crash_detector.exception or self._crash_detector.fatal_line
            return ": ".join(filter(None, (f"under {self.name}", death, cause)))
        if printed.endswith(":"):  # `ros2 launch` gives the cause on later lines.
            printed += f" {self._crash_detector.cause}"
        if printed:  # It may have ended while we read.
            status = self.process.poll()
        if status:
            ending = f"{self.name} ended with status {status}"
            detail = printed or last_line
            return f"{ending}: {detail}" if detail else ending
        return f"under {self.name}: {printed}" if printed else ""

    def is_running(self) -> bool:
        """Tell whether it lives, or anything that it has started does."""
        pid = self.process.pid
        return self._has_living_part() or bool(reaper.survivors(pid, self.mark))

    def node_processes(self, have_ended: bool) -> list[NodeProcess]:
        """Give its processes with nodes that have ended, or those that have not."""
        with self._lock:
            self._nodes.read()
            return [p for p in self._nodes.processes if p.names and p.has_ended == have_ended]

    def node_names(self, have_ended: bool) -> list[str]:
        return [name for process in self.node_processes(have_ended) for name in process.names]

    def end(self) -> None:
        """End the program and all that it has started, even if the program has already gone."""
        self._echoes = False  # A plain node answers with a traceback, which looks like a crash.
        # A launcher passes a signal on, and a second one would cut its nodes' shutdown short.
        is_living_launcher = self.process.poll() is None and is_launcher(self.process.pid)
        interrupt = os.kill if is_living_launcher else os.killpg
        for send, number in ((interrupt, signal.SIGINT), (os.killpg, signal.SIGKILL)):
            with contextlib.suppress(ProcessLookupError):
                send(self.process.pid, number)
            deadline_s = time.monotonic() + _SHUTDOWN_S
            while self._has_living_part() and time.monotonic() < deadline_s:
                time.sleep(_POLL_S / 10)
        self._reap()
        self._has_ended = True
        self._thread.join()
        self._read()
        os.close(self._output)
        self._nodes.close()

    def _reap(self) -> None:
        with world_held():
            self._reaper.communicate(reaper.SIMULATOR_LIVES)

    def _has_living_part(self) -> bool:
        """Tell whether the program or a node of it still lives. A node may outlive its script."""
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
        """Take what is in the pipe. Give False once nobody can write to it."""
        with self._lock:
            self._nodes.read()
            try:
                data = os.read(self._output, 1 << 20)
            except BlockingIOError:
                return True
            if self._echoes:
                with contextlib.suppress(OSError), open(1, "wb", closefd=False) as ours:
                    ours.write(data)
            last_break = b"\n" if self._partial_line and not data else b""
            *lines, rest = (self._partial_line + data + last_break).split(b"\n")
            self._partial_line = rest[:_MAX_LINE_BYTES]
            for line in lines:
                text = line.decode(errors="replace")
                self._on_line(text)
                self._crash_detector.note(text)
            return bool(data)
