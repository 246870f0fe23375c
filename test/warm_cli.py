"""Runs `fibril-sim` in a fork of a process that has done its imports, which are most of its time.

The command still gets a process, a folder and an environment of its own. The manual's examples, and
the tests that start a command with options or in the background, start it from nothing.
"""

import atexit
import gc
import importlib
import json
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_IMPORTED = [
    "cli.main",
    "cli.app",
    "cli.inspection",
    "runner.headless",
    "runner.replay",
    "migrate.importer",
    "manifest.loader",
    "trace.writer",
    "trace.replayer",
    "trace.summary",
    "model.urdf.reader",
    "model.sdf.reader",
]
_READ_AT_THE_START = re.compile("PYTHON|LD_|LC_|LANG|OPENBLAS|NPY_|MUJOCO|NUMBA|AMENT")
_AT_FIRST = dict(os.environ)
_lock, _server = threading.Lock(), None


def _start_of(environment):
    return {name: value for name, value in environment.items() if _READ_AT_THE_START.match(name)}


def run(arguments, timeout, needed, cwd=None):
    """Gives a CompletedProcess, or None unless the environment is our first one, with `needed`."""
    global _server
    if _start_of(os.environ) != _start_of(_AT_FIRST | needed) or not _lock.acquire(blocking=False):
        return None
    try:
        if not _server:
            code = f"import runpy; runpy.run_path({__file__!r})['serve']()"
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            _server = subprocess.Popen([sys.executable, "-c", code], cwd="/", **pipes)
            atexit.register(_server.communicate)
        with tempfile.TemporaryDirectory() as folder:
            files = [f"{folder}/out", f"{folder}/err"]
            request = arguments, os.path.abspath(cwd or "."), dict(os.environ), files
            _server.stdin.write(json.dumps(request).encode() + b"\n")
            pid = int(_server.stdout.readline())
            try:
                if not select.select([_server.stdout], [], [], timeout)[0]:
                    raise subprocess.TimeoutExpired(arguments, timeout)
            except BaseException:
                os.kill(pid, signal.SIGKILL)
                raise
            finally:
                status = int(_server.stdout.readline())
            return subprocess.CompletedProcess(
                arguments, status, *(Path(f).read_text() for f in files)
            )
    finally:
        _lock.release()


def serve():
    """Answers each line of its input with the id of a fork, and then with that one's status."""
    modules = [importlib.import_module(f"fibril_sim_py.{name}") for name in _IMPORTED]
    gc.freeze()
    while line := sys.stdin.buffer.readline():
        if pid := os.fork():
            os.write(1, b"%d\n" % pid)
            os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            continue
        arguments, folder, environment, files = json.loads(line)
        for number, file in enumerate([os.devnull, *files]):
            os.dup2(opened := os.open(file, os.O_RDWR | os.O_CREAT), number)
            os.close(opened)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        sys.argv[1:] = arguments
        atexit.register(gc.freeze)
        modules[0].main()
