"""Measures the CPU time that a stack takes, since virtual time hides an overloaded computer."""

import contextlib
import time
from collections.abc import Mapping

from ..core.data.time import NS_PER_S


def _cpu_clock_of(pid: int) -> int:
    """Give the id of a process's CPU clock, as clock_getcpuclockid(3) does."""
    return ~pid << 3 | 2


class CpuUsage:
    """Sums each process's CPU time from its first sample to its last, so start-up is left out."""

    def __init__(self) -> None:
        self._used_s = dict[str, float]()
        self._last_s: dict[int, float] = {}
        self._first_ns: int | None = None
        self._last_ns = 0

    def sample(self, processes: Mapping[int, str], time_ns: int) -> None:
        """Read the clocks of the named processes, at a simulated time."""
        for pid, name in processes.items():
            with contextlib.suppress(OSError):
                cpu_s = time.clock_gettime(_cpu_clock_of(pid))
                before_s = self._last_s.get(pid, cpu_s if self._first_ns is None else 0.0)
                self._used_s[name] = self._used_s.get(name, 0.0) + cpu_s - before_s
                self._last_s[pid] = cpu_s
        if self._first_ns is None:
            self._first_ns = time_ns
        self._last_ns = time_ns

    def loads(self) -> dict[str, float]:
        """Give the CPU seconds for each simulated second, by name, with the largest first."""
        span_s = (self._last_ns - (self._first_ns or 0)) / NS_PER_S
        ranked = sorted(self._used_s.items(), key=lambda item: -item[1])
        return {name: used_s / span_s for name, used_s in ranked if span_s}
