"""Ends a command: handles its signals, prints its error, and sets its exit status."""

import io
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from . import start_up

FAILED = 1
BAD_INPUT = 2
LONGEST_STOP_S = 60
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LOADING_GRACE_S = 0.5
_loaded = threading.Event()
_received: list[int] = []
_loading_threads: list[threading.Thread] = []


class _Interrupted(BaseException):
    """Unwinds a command at a signal, so that it leaves no lock and no part of an output."""


def stopped_status() -> int:
    """Give 128 plus the signal that came, as a shell would. A stop with no signal is a failure."""
    return 128 + _received[0] if _received else FAILED


def exit_after(command: Callable[[], object]) -> NoReturn:
    """Run a command, turn what it raises into one message, and exit."""

    def interrupt() -> None:
        raise _Interrupted

    status: object = 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            _on_first_signal(interrupt)
            _check_requirements()
            command()
        finally:
            _ignore_signals()
    except SystemExit as error:
        status = error.code
    except BaseException as error:
        status = _report(error)
    _loaded.set()
    from .terminal import complain, lost_output

    if lost_output:
        complain(f"cannot write the output: {lost_output[0]}")
        status = status or FAILED
    sys.exit(status)  # type: ignore[arg-type]


def stop_on_signal(is_a_normal_end: bool = False) -> threading.Event:
    """Give an event that SIGINT, SIGTERM and SIGHUP set from now on, to ask for an orderly end.

    Further signals change nothing. Until `loaded` is called nothing has been written, so a signal
    before then soon ends the process outright. A server passes `is_a_normal_end`, and then exits
    with status 0.
    """
    from .terminal import complain, say, show_elapsed_time

    def force_exit_if_stuck() -> None:
        """Wait for a signal, and end the process if it is still loading or does not stop.

        Python runs no handler while the main thread is in MuJoCo's compiler, but it does write the
        signal's number to the wakeup pipe.
        """
        number = os.read(read_end, 1)[0]
        while number not in _SIGNALS:
            number = os.read(read_end, 1)[0]
        if not _loaded.wait(_LOADING_GRACE_S):
            say("stopped while loading")
            os._exit(0 if is_a_normal_end else 128 + number)
        time.sleep(LONGEST_STOP_S)
        complain(f"it did not stop within {LONGEST_STOP_S} s; does a plugin hang?")
        os._exit(FAILED)

    stop = threading.Event()
    _on_first_signal(stop.set)
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    threading.Thread(target=force_exit_if_stuck, name="fibril_sim_signals", daemon=True).start()
    _loading_threads.append(show_elapsed_time("loading", _loaded))
    start_up.collect_seldom()
    start_up.import_numpy_with_one_thread()
    return stop


def restart_with_library(module: str = f"{__package__}.main") -> None:
    """Start this command again in this process, with the library that virtual time needs."""
    from ..machine_time import HAS_LIBRARY
    from ..stack.preload import simulator_environment
    from ..subprocesses import python_command

    if not HAS_LIBRARY:
        command = python_command(module, *sys.argv[1:])
        environment = simulator_environment()
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)  # They wait for the new handlers.
        os.execve(command[0], command, environment)


def loaded() -> None:
    """Say that the command may now write, so that a signal must not end it outright."""
    start_up.collect_as_usual()
    _loaded.set()
    while _loading_threads:  # No thread may still be at work when virtual time begins.
        _loading_threads.pop().join()


def _on_first_signal(action: Callable[[], None]) -> None:
    """Call `action` at the first signal, and ignore all later ones."""

    def handle(number: int, _: object) -> None:
        _ignore_signals()
        _received.append(number)
        action()

    for number in _SIGNALS:
        # A SIGHUP that is ignored already, as under nohup, stays ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handle)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)  # See `restart_with_library`.


def _ignore_signals() -> None:
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _check_requirements() -> None:
    from .._requirements import complaint
    from ..errors import BadInputError

    if advice := complaint():
        raise BadInputError(advice)


def _report(error: BaseException) -> int:
    """Print the message and give the status. A bug of ours is raised again, for its traceback."""
    from ..errors import BadInputError, SimulationError, explain_exhaustion
    from .terminal import complain

    if isinstance(error, BadInputError | SimulationError):
        complain(error)
        return BAD_INPUT if isinstance(error, BadInputError) else FAILED
    if _received:  # A library may have turned the interruption into an error of its own.
        complain(f"stopped by {signal.Signals(_received[0]).name}")
        return stopped_status()
    if isinstance(error, OSError) and error.filename is not None:
        complain(f"{error.filename}: {str(error.strerror).lower()}")
        return BAD_INPUT
    if cause := explain_exhaustion(error):
        complain(cause)
        return FAILED
    raise error
