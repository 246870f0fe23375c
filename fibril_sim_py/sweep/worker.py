"""Makes a sweep's runs in a child process, so that a hang or a crash ends only that process."""

import contextlib
import faulthandler
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Self

import psutil
from msgspec import structs

from ..errors import WriteError
from ..machine_time import machine_time_s, world_held
from ..stack.preload import simulator_environment
from ..subprocesses import die_with, python_command
from .job import Job, RunResult, run_job

MAX_ATTEMPTS = 3
_POLL_S = 0.1
_START_S = 120.0  # For Python's imports, on a machine that is starting many workers at once.
_GOODBYE_S = 30.0
_OUR_FOLDER = str(Path(__file__).parents[1])


def died(job: Job) -> RunResult:
    """Give the result of a job whose worker died at every attempt."""
    return RunResult(job.run, "error", "its worker died each time that it was tried")


class Worker:
    """Runs jobs one at a time in a child process, which it restarts as needed. Not thread-safe."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def run(self, job: Job, timeout_s: float) -> RunResult | None:
        """Run a job, and try again if the process dies. Give None if the worker is stopped.

        `timeout_s` is the wall time that a run may go without a step. The result of a run that does
        not pass has its trace. Raises `WriteError`.
        """
        for attempt in range(1, MAX_ATTEMPTS + 1):
            with _scratch() as scratch:
                try:
                    row = self._attempt(job, scratch, timeout_s)
                except (EOFError, ConnectionError):
                    self.kill()
                    if attempt < MAX_ATTEMPTS:
                        continue
                    row = died(job)
                if job.setup.launch:  # A process that has entered virtual time stays in it.
                    self.kill()
                trace = scratch / "run.mcap"
                if row and (row.outcome != "passed" or job.setup.keeps_traces) and trace.exists():
                    return structs.replace(row, trace=trace.read_bytes())
                break
        return row

    def kill(self) -> None:
        """End the process, if there is one. The next job starts another."""
        if process := self._process:
            self._process = None
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            self._pipe.close()

    def _attempt(self, job: Job, scratch: Path, timeout_s: float) -> RunResult | None:
        """Send a job to the process, and wait for the result while its heartbeats keep coming."""
        launch = job.setup.launch
        if launch:  # Such a run enforces the timeout itself, and needs time to shut down.
            timeout_s += _GOODBYE_S
        first_timeout_s = timeout_s
        if not self._process:
            self._start(with_library=bool(launch and launch.settles is not False))
            first_timeout_s += _START_S
        self._pipe.send((job, scratch, timeout_s / 10))
        deadline_s = time.monotonic() + first_timeout_s
        while not self._stop.is_set():
            if self._pipe.poll(_POLL_S):
                reply = self._pipe.recv()
                if isinstance(reply, WriteError):
                    raise reply
                if isinstance(reply, RunResult):
                    return reply
                deadline_s = time.monotonic() + timeout_s
            elif time.monotonic() > deadline_s:
                if not (launch and self._is_stack_at_work()):
                    return RunResult(job.run, "error", self._end_hung_run(scratch, timeout_s))
                deadline_s = time.monotonic() + timeout_s
        self.kill()
        return None

    def _is_stack_at_work(self) -> bool:
        """Tell whether the worker is silent only because its stack, or a debugger, has the turn."""
        assert self._process
        at_work = psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP, psutil.STATUS_TRACING_STOP
        with contextlib.suppress(psutil.Error):
            stack = psutil.Process(self._process.pid).children(recursive=True)
            before = [process.cpu_times() for process in stack]
            self._stop.wait(1)
            has_computed = before != [process.cpu_times() for process in stack]
            return has_computed or any(process.status() in at_work for process in stack)
        return self._process.poll() is None  # One of its processes has just ended.

    def _end_hung_run(self, scratch: Path, timeout_s: float) -> str:
        """Kill the process, and give a message that says where it hung."""
        assert self._process
        self._process.send_signal(signal.SIGUSR1)  # It writes its stack, and dies.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self.kill()
        stack_file = scratch / "stack"
        stack = stack_file.read_text() if stack_file.exists() else ""
        # The innermost call comes first, so these are the calls that our own code has led to.
        calls = re.findall(r'File "(.*)", line (\d+) in (.*)', stack.partition(_OUR_FOLDER)[0])
        where = ""
        if calls:
            file, line, function = calls[-1]
            where = f", in {function} at {os.path.basename(file)}:{line}"
        return f"it made no step for {timeout_s:g} s{where}; if it is slow, raise --timeout"

    def _start(self, with_library: bool) -> None:
        self._pipe, child_end = Pipe()
        with child_end:  # The child has a session of its own, so Ctrl-C reaches only us.
            self._process = subprocess.Popen(
                python_command(__name__, os.getpid(), child_end.fileno()),
                env=simulator_environment() if with_library else None,
                stdin=subprocess.DEVNULL,
                pass_fds=[child_end.fileno()],
                start_new_session=True,
            )


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    """Give a temporary folder for one attempt at a run."""
    try:
        folder = tempfile.TemporaryDirectory(prefix="fibril_sim_")
    except OSError as error:
        raise WriteError(f"cannot write a temporary file: {error.strerror}") from None
    with folder as name:
        yield Path(name)


def _serve(pipe: Connection, job: Job, scratch: Path, heartbeat_s: float) -> RunResult | WriteError:
    """Run one job in the child process, and send a heartbeat while it makes progress."""
    next_s = 0.0

    def on_progress() -> None:
        nonlocal next_s
        now_s = machine_time_s()
        if now_s >= next_s:
            next_s = now_s + heartbeat_s
            with world_held():
                pipe.send(None)

    on_progress()
    try:
        with (scratch / "stack").open("w") as stack:
            faulthandler.register(signal.SIGUSR1, stack, all_threads=False, chain=True)
            return run_job(job, scratch / "run.mcap", on_progress)
    except OSError as error:
        return WriteError(f"cannot write in {scratch}: {error.strerror}")
    except WriteError as error:
        return error
    finally:
        faulthandler.unregister(signal.SIGUSR1)
        sys.stdout.flush()


def _main() -> None:
    die_with(int(sys.argv[1]))
    pipe = Connection(int(sys.argv[2]))
    os.set_inheritable(pipe.fileno(), False)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            with world_held():
                request = pipe.recv()
            reply = _serve(pipe, *request)
            with world_held():
                pipe.send(reply)


if __name__ == "__main__":
    _main()
