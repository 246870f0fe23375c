"""Keeps simulated time in step with the wall clock, on absolute deadlines."""

import contextlib
import math
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator

from ..core.data.time import NS_PER_S
from ..machine_time import quiet_ns

MAX_LAG_S = 0.25  # Less lag is caught up; more is given up, so that no long burst follows.
LONGEST_SLEEP_S = 0.02
# A step gives up the GIL, and waits this long for it beside a busy thread. With no deadline to
# keep, it is better that the host and the dispatcher interrupt each other less.
_PACED_SWITCH_INTERVAL_S = 2e-5
_UNPACED_SWITCH_INTERVAL_S = 2e-4
_switch_lock = threading.Lock()
_saved_intervals: list[float] = []


@contextlib.contextmanager
def short_switch_interval(is_paced: bool) -> Iterator[None]:
    """Shorten Python's thread switch interval inside the block."""
    interval_s = _PACED_SWITCH_INTERVAL_S if is_paced else _UNPACED_SWITCH_INTERVAL_S
    with _switch_lock:
        _saved_intervals.append(sys.getswitchinterval())
        sys.setswitchinterval(min(interval_s, sys.getswitchinterval()))
    try:
        yield
    finally:
        with _switch_lock:
            sys.setswitchinterval(_saved_intervals.pop())


class Pacer:
    """Sleeps until each step's deadline on the wall clock, and records how late the steps are.

    It counts whole nanoseconds, so that in virtual time no rounding depends on when it began.
    """

    def __init__(self, realtime_factor: float) -> None:
        self.is_paced = math.isfinite(realtime_factor)
        self.reanchors = 0
        self.lateness_s: deque[float] = deque(maxlen=10_000)  # How late the latest steps were.
        self._factor = realtime_factor
        self._origin_ns = 0
        # This much more may be simulated at once after the last wait, since it is overdue or since
        # nothing else happens meanwhile in virtual time.
        self.spare_ns = 0

    def anchor(self, time_ns: int) -> None:
        """Make this simulated time correspond to the present on the wall clock."""
        self._origin_ns = time.monotonic_ns() - round(time_ns / self._factor)

    def drop_lag(self, time_ns: int) -> None:
        """Give up any lag, after a wait that the simulation did not cause."""
        self._origin_ns = max(self._origin_ns, time.monotonic_ns() - round(time_ns / self._factor))

    def wait(self, time_ns: int) -> bool:
        """Sleep briefly towards the deadline of a simulated time. Tell whether it is reached."""
        if (early_s := self._early_s(time_ns)) > 0:
            time.sleep(min(early_s, LONGEST_SLEEP_S))
            if early_s > LONGEST_SLEEP_S:
                return False
        late_s = (time.monotonic_ns() - self._deadline_ns(time_ns)) / NS_PER_S
        self.lateness_s.append(late_s)
        self.spare_ns = int((late_s * NS_PER_S + max(quiet_ns() - 1, 0)) * self._factor)
        if late_s > MAX_LAG_S:
            self.reanchors += 1
            self.spare_ns = 0
            self.anchor(time_ns)
        return True

    def let_time_catch_up(self, time_ns: int) -> None:
        """Sleep until a simulated time that was reached early, by way of `spare_ns`."""
        if (early_s := self._early_s(time_ns)) > 0:
            time.sleep(early_s)

    def _deadline_ns(self, time_ns: int) -> int:
        return self._origin_ns + round(time_ns / self._factor)

    def _early_s(self, time_ns: int) -> float:
        """Give the time to sleep, less half a nanosecond since a sleep is rounded up."""
        return (self._deadline_ns(time_ns) - time.monotonic_ns() - 0.5) / NS_PER_S
