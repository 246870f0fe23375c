"""How a command ends: its signals, the message of its error, and its exit status."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

FAILED, BAD_INPUT = 1, 2
LONGEST_STOP_S = 60
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_LOADING_GRACE_S = 0.5
_loaded = threading.Event()
_received: list[int] = []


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
    sys.exit(status or FAILED if lost_output else status)  # type: ignore[arg-type]


def stop_on_signal(is_a_normal_end: bool = False) -> threading.Event:
    """From here on SIGINT, SIGTERM and SIGHUP, however many, only ask for an orderly end.

    Until `loaded` is called nothing has been written, so then they soon end the process outright.
    A signal `is_a_normal_end` for a server, which then exits with status 0.
    """
    from .terminal import complain, say, tell_of_waiting

    def end_if_it_does_not() -> None:
        """Python runs no handler while the main thread is in MuJoCo's compiler, but writes here."""
        while (number := os.read(signals, 1)[0]) not in _SIGNALS:
            continue
        if not _loaded.wait(_LOADING_GRACE_S):
            say("stopped while loading")
            os._exit(0 if is_a_normal_end else 128 + number)
        time.sleep(LONGEST_STOP_S)
        complain(f"it did not stop within {LONGEST_STOP_S} s; does a plugin hang?")
        os._exit(FAILED)

    stop = threading.Event()
    _on_first_signal(stop.set)
    signals, their_end = os.pipe()
    os.set_blocking(their_end, False)
    signal.set_wakeup_fd(their_end, warn_on_full_buffer=False)
    threading.Thread(target=end_if_it_does_not, name="fibril_sim_signals", daemon=True).start()
    tell_of_waiting("loading", _loaded)
    return stop


def loaded() -> None:
    """Say that the command may now write, so that a signal must not end it outright."""
    _loaded.set()


def _on_first_signal(action: Callable[[], None]) -> None:
    def handle(number: int, _: object) -> None:
        _ignore_signals()
        _received.append(number)
        action()

    for number in _SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, handle)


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
