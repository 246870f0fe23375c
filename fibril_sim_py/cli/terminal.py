"""What every command shares: messages, progress, signals and the exit status."""

import contextlib
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TextIO

from ..core.errors import BadInputError, SimulationError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
LONGEST_STOP_S = 60
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_QUIET_S, _REDRAW_S, _LOG_LINE_S = 1.0, 0.1, 10.0
_LOADING_GRACE_S, _WAITING_S = 0.5, 4.0
_loaded = threading.Event()


def plain(text: object) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", str(text))


def write(stream: TextIO, text: str) -> None:
    """A reader that has gone, as `head` does, is no reason to end a run."""
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: object = "") -> None:
    write(sys.stdout, f"{plain(text)}\n")


def warn(text: object) -> None:
    write(sys.stderr, f"warning: {plain(text)}\n")


def stop_on_signal(status_while_loading: int = 0) -> threading.Event:
    """From here on SIGINT, SIGTERM and SIGHUP, however many, only ask for an orderly end.

    Until `loaded` is called nothing has been written, so then they soon end the process outright.
    """
    stop = threading.Event()

    def request_stop(*_: object) -> None:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        stop.set()

    def end_if_it_does_not() -> None:
        """Python runs no handler while the main thread is in MuJoCo's compiler, but writes here."""
        while os.read(signals, 1)[0] not in _SIGNALS:
            continue
        if not _loaded.wait(_LOADING_GRACE_S):
            say("stopped while loading")
            os._exit(status_while_loading)
        time.sleep(LONGEST_STOP_S)
        write(
            sys.stderr, f"error: it did not stop within {LONGEST_STOP_S} s; does a plugin hang?\n"
        )
        os._exit(FAILED)

    signals, their_end = os.pipe()
    os.set_blocking(their_end, False)
    signal.set_wakeup_fd(their_end, warn_on_full_buffer=False)
    threading.Thread(target=end_if_it_does_not, name="fibril_sim_signals", daemon=True).start()
    _tell_of_waiting("loading", _loaded)
    for number in _SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, request_stop)
    return stop


def loaded() -> None:
    _loaded.set()


@contextlib.contextmanager
def still_busy(label: str) -> Iterator[None]:
    """For work that cannot tell how far it has come."""
    done = threading.Event()
    _tell_of_waiting(label, done)
    try:
        yield
    finally:
        done.set()


def _tell_of_waiting(label: str, done: threading.Event) -> None:
    def tell() -> None:
        start_s = time.monotonic()
        while not done.wait(_WAITING_S):
            write(sys.stderr, f"{plain(label)}: {time.monotonic() - start_s:.0f} s so far\n")

    threading.Thread(target=tell, name="fibril_sim_waiting", daemon=True).start()


def exit_after(command: Callable[[], object]) -> NoReturn:
    status = 0
    try:
        command()
    except (BadInputError, SimulationError) as error:
        write(sys.stderr, f"error: {plain(error)}\n")
        status = BAD_INPUT if isinstance(error, BadInputError) else FAILED
    except OSError as error:
        if error.filename is None:
            raise
        write(sys.stderr, f"error: {plain(error.filename)}: {str(error.strerror).lower()}\n")
        status = BAD_INPUT
    except KeyboardInterrupt:
        status = INTERRUPTED
    finally:
        loaded()
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
    sys.exit(status)


@contextlib.contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done. Short work shows nothing; a log gets lines."""
    is_terminal, bars = sys.stderr.isatty(), list[Any]()
    next_s = time.monotonic() + (_QUIET_S if is_terminal else 2 * _QUIET_S)

    def show(share: float) -> None:
        nonlocal next_s
        if (now_s := time.monotonic()) < next_s:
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
