"""Prints the messages and the progress of every command."""

import contextlib
import errno
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TextIO

from ..machine_time import machine_time_s

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_S = 1.0  # Work that is shorter than this shows no progress.
_REDRAW_S = 0.1
_LOG_LINE_S = 10.0
_WAITING_S = 4.0
_READER_HAS_GONE = (errno.EPIPE, errno.EIO)  # `head` has exited, or the terminal has closed.
lost_output: list[str] = []  # Why the standard output could not be written.


def plain(text: object) -> str:
    """Replace control characters, so that a name from a user's file cannot control the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", str(text))


def write(stream: TextIO, text: str) -> None:
    """Write to a stream, and discard its output from the first error on.

    A stream that cannot be written never ends a run. If it is the standard output, the command
    fails when it exits, unless the cause is that the reader has gone.
    """
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        if stream is sys.stdout and error.errno not in _READER_HAS_GONE:
            lost_output.append(str(error.strerror))
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: object = "") -> None:
    write(sys.stdout, f"{plain(text)}\n")


def warn(text: object) -> None:
    write(sys.stderr, f"warning: {plain(text)}\n")


def complain(text: object) -> None:
    write(sys.stderr, f"error: {plain(text)}\n")


@contextlib.contextmanager
def still_busy(label: str) -> Iterator[None]:
    """Print the elapsed time now and then, for work that cannot measure its progress."""
    done = threading.Event()
    show_elapsed_time(label, done)
    try:
        yield
    finally:
        done.set()


def show_elapsed_time(label: str, done: threading.Event) -> threading.Thread:
    """Start a thread that prints the elapsed time every few seconds until `done` is set."""

    def tell() -> None:
        start_s = machine_time_s()
        while not done.wait(_WAITING_S):
            write(sys.stderr, f"{plain(label)}: {machine_time_s() - start_s:.0f} s so far\n")

    thread = threading.Thread(target=tell, name="fibril_sim_waiting", daemon=True)
    thread.start()
    return thread


@contextlib.contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Give a function that shows the fraction of the work that is done.

    A terminal gets a bar, and a log gets lines. Short work shows nothing.
    """
    is_terminal = sys.stderr.isatty()
    bars: list[Progress] = []  # Empty until the bar is first drawn.
    next_s = machine_time_s() + (_QUIET_S if is_terminal else 2 * _QUIET_S)

    def show(share: float) -> None:
        nonlocal next_s
        now_s = machine_time_s()
        if now_s < next_s:
            return
        next_s = now_s + (_REDRAW_S if is_terminal else _LOG_LINE_S)
        if not is_terminal:
            write(sys.stderr, f"{label}: {share:.0%}\n")
            return
        if not bars:
            from rich.console import Console
            from rich.progress import Progress

            bars.append(Progress(console=Console(stderr=True), transient=True, auto_refresh=False))
            bars[0].add_task(label, total=1)
            bars[0].start()
        bars[0].update(bars[0].task_ids[0], completed=share, refresh=True)

    try:
        yield show
    finally:
        for bar in bars:
            bar.stop()
