"""Holding a process's own threads, while its others go on."""

import os
import select
import signal
import subprocess
import sys

import psutil
import pytest

from fibril_sim_py.stack.process.holding import Child, Hold
from fibril_sim_py.stack.process.tree import threads_of

from support import wait_until

ECHO = """
import os, signal, threading
def echo():
    while byte := os.read(0, 1):
        os.write(1, byte)
signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"!"))
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
threading.Thread(target=echo, daemon=True).start()
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGUSR1])
os.write(1, b".")
while True:
    signal.pause()
"""


@pytest.fixture
def child():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with Child([sys.executable, "-I", "-S", "-c", ECHO], **pipes) as process:
        assert process.stdout.read(1) == b"."
        wait_until(
            lambda: (
                {psutil.Process(tid).status() for tid in threads_of(process.pid)} == {"sleeping"}
            )
        )
        yield process
        process.kill()


def is_silent(child):
    return not select.select([child.stdout], [], [], 0.05)[0]


def test_the_other_threads_go_on_and_a_signal_comes_afterwards(child):
    hold = Hold(child.pid, [child.pid])
    if hold.is_whole:
        pytest.skip("this kernel allows no ptrace")
    child.stdin.write(b"a")
    assert child.stdout.read(1) == b"a"
    hold.release()
    hold = Hold(child.pid, threads_of(child.pid))
    child.send_signal(signal.SIGUSR1)
    assert is_silent(child)
    assert child.poll() is None
    hold.release()
    assert child.stdout.read(1) == b"!"


def test_a_death_while_held_keeps_its_status(child):
    hold = Hold(child.pid, threads_of(child.pid))
    os.kill(child.pid, signal.SIGKILL)
    hold.release()
    assert child.wait(10) == -signal.SIGKILL


def test_a_process_that_may_not_be_traced_is_stopped_whole(child):
    debugger = Hold(child.pid, [child.pid])  # A thread has one tracer at most.
    hold = Hold(child.pid, [child.pid])
    assert hold.is_whole
    (other,) = set(threads_of(child.pid)) - {child.pid}
    wait_until(lambda: psutil.Process(other).status() == "stopped")
    child.stdin.write(b"a")
    assert is_silent(child)
    debugger.release()
    hold.release()
    assert child.stdout.read(1) == b"a"
