"""What every command shares: messages, progress, signals and the exit status."""

import contextlib
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from ..core.errors import BadInputError, SimulationError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_QUIET_S, _REDRAW_S, _LOG_LINE_S = 1.0, 0.1, 10.0


def plain(text: object) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text))


def say(text: object = "") -> None:
    print(plain(text), flush=True)


def warn(text: object) -> None:
    print(f"warning: {plain(text)}", file=sys.stderr, flush=True)


def stop_on_signal() -> threading.Event:
    """From here on SIGINT and SIGTERM, however many, only ask for an orderly end."""
    stop = threading.Event()

    def request_stop(*_: object) -> None:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        stop.set()

    for number in _SIGNALS:
        signal.signal(number, request_stop)
    return stop


def exit_after(command: Callable[[], object]) -> NoReturn:
    status = 0
    try:
        command()
    except (BadInputError, SimulationError) as error:
        print(f"error: {plain(error)}", file=sys.stderr, flush=True)
        status = BAD_INPUT if isinstance(error, BadInputError) else FAILED
    except KeyboardInterrupt:
        status = INTERRUPTED
    finally:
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
            print(f"{label}: {share:.0%}", file=sys.stderr, flush=True)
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
