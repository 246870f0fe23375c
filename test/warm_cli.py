"""Runs `fibril-sim` in a fork of a process that has done its imports, which are most of its time.

The command still gets a process, a folder and an environment of its own. The tests that start a
command with options or in the background start it from nothing. So do the manual's examples, before
a release.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import pkgutil
import re
import resource
import select
import signal
import subprocess
import sys
import tempfile
import threading

_IMPORTED = re.compile(
    r"fibril_sim_py\.(bag|cli|devices|expectations|manifest|messages|migrate|model|sweep|trace|views)\b"
)
# These load large or optional libraries, or start something.
_LEFT_OUT = re.compile(
    r"usd|meshes|concave|gl_renderer|viewer|plot|cli\.(node|serving|demo|doctor)"
)
_READ_AT_THE_START = re.compile("PYTHON(?!PATH)|LD_|LC_|LANG|OPENBLAS|NPY_|MUJOCO|AMENT")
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
            pipes = [_open_pipe(file) for file in files] if disk_bytes is not None else []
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
    import typer

    import fibril_sim_py
    from fibril_sim_py.cli.app import app
    from fibril_sim_py.cli.main import main

    for module in pkgutil.walk_packages(fibril_sim_py.__path__, "fibril_sim_py."):
        if _IMPORTED.match(module.name) and not _LEFT_OUT.search(module.name):
            with contextlib.suppress(ImportError):  # Some need ROS.
                importlib.import_module(module.name)
    importlib.import_module("filelock")
    typer.main.get_command(app)  # This imports more.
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
        if disk_bytes is not None:
            sys.dont_write_bytecode = True
            os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
            resource.setrlimit(resource.RLIMIT_FSIZE, (disk_bytes, disk_bytes))
        sys.argv[1:] = arguments
        atexit.register(gc.freeze)
        main()
