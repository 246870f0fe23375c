"""Runs `fibril-sim` in a fork of a process that has done its imports, which are most of its time.

The command still gets a process, a folder and an environment of its own. The tests that start a
command with options or in the background start it from nothing. So do the manual's examples, before
a release.
"""

import atexit
import gc
import importlib
import json
import os
import re
import resource
import select
import signal
import subprocess
import sys
import tempfile
import threading

_IMPORTED = [
    "cli.main",
    "cli.app",
    "cli.imports",
    "cli.inspection",
    "cli.runs",
    "cli.sweeps",
    "cli.traces",
    "bag.recorder",
    "views.report",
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
_READ_AT_THE_START = re.compile("PYTHON(?!PATH)|LD_|LC_|LANG|OPENBLAS|NPY_|MUJOCO|NUMBA|AMENT")
_AT_FIRST = dict(os.environ)
_lock, _server = threading.Lock(), None


def _start_of(environment):
    return {name: value for name, value in environment.items() if _READ_AT_THE_START.match(name)}


def _open_pipe(path):
    os.mkfifo(path)
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK)


def run(arguments, timeout, needed, disk_bytes=None, cwd=None):
    """Gives a CompletedProcess, or None unless the environment is our first one, with `needed`."""
    global _server
    if _start_of(os.environ) != _start_of(_AT_FIRST | needed) or not _lock.acquire(blocking=False):
        return None
    try:
        if not _server:
            code = f"import runpy; runpy.run_path({__file__!r})['serve']()"
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
            _server = subprocess.Popen(
                [sys.executable, "-c", code], cwd="/", env=_AT_FIRST | needed, **pipes
            )
            atexit.register(_server.communicate)
        with tempfile.TemporaryDirectory() as folder:
            files = [f"{folder}/out", f"{folder}/err"]
            # A limit on the size of files must not cut what is printed, and a pipe has none.
            pipes = [_open_pipe(file) for file in files] if disk_bytes else []
            request = arguments, os.path.abspath(cwd or "."), dict(os.environ), files, disk_bytes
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
            texts = []
            for source in pipes or files:
                with open(source) as stream:
                    texts.append(stream.read())
            return subprocess.CompletedProcess(arguments, status, *texts)
    finally:
        _lock.release()


def serve():
    """Answers each line of its input with the id of a fork, and then with that one's status."""
    modules = [importlib.import_module(f"fibril_sim_py.{name}") for name in _IMPORTED]
    importlib.import_module("filelock")
    gc.freeze()
    while line := sys.stdin.buffer.readline():
        if pid := os.fork():
            os.write(1, b"%d\n" % pid)
            os.write(1, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            continue
        arguments, folder, environment, files, disk_bytes = json.loads(line)
        for number, file in enumerate([os.devnull, *files]):
            os.dup2(opened := os.open(file, os.O_RDWR | os.O_CREAT), number)
            os.close(opened)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        sys.path[1:1] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
        if disk_bytes:
            sys.dont_write_bytecode = True
            os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
            resource.setrlimit(resource.RLIMIT_FSIZE, (disk_bytes, disk_bytes))
        sys.argv[1:] = arguments
        atexit.register(gc.freeze)
        modules[0].main()
