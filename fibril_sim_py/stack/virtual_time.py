"""Puts this process and a launched stack in one virtual time, and says whether that held.

The preloaded library does the work. Its `schedule.c` has the rules.
"""

import contextlib
import ctypes
import enum
import functools
import hashlib
import itertools
import math
import os
import signal
import socket
import time

from ..core.data.time import NS_PER_S, to_ns
from ..core.plan import RuntimeSettings
from ..errors import MachineError
from ..machine_time import library
from .process.identity import name_of

_GRID_NS = 10_000_000  # The library's own periods all divide this.
_ADDR_NO_RANDOMIZE = 0x40000
_MAX_NAMED = 5
_run_numbers = itertools.count(1)


class _Kind(enum.IntEnum):
    """Lists the kinds of note, as `world.h` does."""

    NOT_LOADED = 0
    UNSEEN_WAIT = 1
    LONG_COMPUTATION = 2
    FOREIGN_THREAD = 3
    DEVICE_READ = 4
    KILLED_FROM_OUTSIDE = 5
    REFUSED = 6


_REASONS = {
    _Kind.NOT_LOADED: "ran on the machine's clock: it is static, setuid or a daemon",
    _Kind.UNSEEN_WAIT: "waited in a way that virtual time cannot see",
    _Kind.LONG_COMPUTATION: "computed for longer than runtime.settle_timeout_s without waiting",
    _Kind.FOREIGN_THREAD: "has a thread outside the schedule",
    _Kind.DEVICE_READ: "read from a terminal or a device",
    _Kind.KILLED_FROM_OUTSIDE: "was killed from outside the run",
}


class _Note(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int),
        ("run", ctypes.c_int),
        ("pid", ctypes.c_int),
        ("port", ctypes.c_int),
        ("program", ctypes.c_char * 16),
        ("detail", ctypes.c_char * 256),
    )


@functools.cache
def _enter_world() -> None:
    """Put the calling thread, and all that it starts, in virtual time until the process ends."""
    _take_a_core()
    # A program that orders things by their address then does so alike. Docker refuses this.
    library.personality(library.personality(0xFFFFFFFF) | _ADDR_NO_RANDOMIZE)
    library.fibril_now_ns.restype = ctypes.c_int64
    library.fibril_note.restype = ctypes.c_bool
    if error := library.fibril_enter():
        raise MachineError(f"cannot start virtual time: {os.strerror(error)}")


def _take_a_core() -> None:
    """Keep to a core that no other run has, since passing the turn between cores is slow."""
    present = library.sched_getcpu()
    lease = socket.socket(socket.AF_UNIX)
    for core in sorted(os.sched_getaffinity(0), key=lambda core: core != present):
        with contextlib.suppress(OSError):
            lease.bind(f"\0fibril_sim_core_{core}")
            os.sched_setaffinity(0, {core})
            break
    lease.detach()  # It is freed when we exit.
    with contextlib.suppress(OSError):  # A thread that is woken then lets its waker fall asleep.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def has_entered() -> bool:
    """Tell whether this process lives in virtual time."""
    return bool(_enter_world.cache_info().currsize)


class VirtualTime:
    """Stands for one run in virtual time. Make it before any thread or node of the run.

    The process must have been started with the library.
    """

    def __init__(self, seed: int, runtime: RuntimeSettings) -> None:
        _enter_world()
        self._seed = seed
        self._runtime = runtime
        self._run = next(_run_numbers)
        self._launches = 0
        self._names: dict[int, str] = {}
        self._lost_before: int = library.fibril_lost_reasons()
        self._final_notes: list[_Note] | None = None
        self.set_pace(math.inf)
        while late_ns := library.fibril_now_ns() % _GRID_NS:  # A later run then starts alike.
            time.sleep((_GRID_NS - late_ns - 0.5) / NS_PER_S)
        self._origin_ns = library.fibril_now_ns()
        self.prepare_launch()

    def prepare_launch(self) -> None:
        """Make the next process that is started a part of this run, with a seed of its own."""
        runtime = self._runtime
        digest = hashlib.sha256(f"{self._seed} {self._launches}".encode()).digest()
        self._launches += 1
        times_ns = self._origin_ns, to_ns(runtime.jitter_s), to_ns(runtime.settle_timeout_s)
        seed = ctypes.c_uint64(int.from_bytes(digest[:8]))
        library.fibril_set_launch(self._run, seed, *map(ctypes.c_int64, times_ns))

    def set_pace(self, realtime_factor: float) -> None:
        """Keep virtual time from running faster than this many times the machine's."""
        library.fibril_set_pace(
            ctypes.c_double(realtime_factor if realtime_factor < math.inf else 0)
        )

    def processes(self) -> dict[int, str]:
        """Give the name of each living process of the stack, by its id."""
        places = (library.fibril_process(self._run, index) for index in itertools.count())
        pids = itertools.takewhile(lambda pid: pid >= 0, places)
        living = {pid: name_of(pid) for pid in pids if pid}
        self._names |= living
        return living

    def not_repeatable(self) -> list[str]:
        """Say which processes have run outside the schedule so far, and how."""
        notes = (note for note in self._notes() if note.kind in _REASONS)
        reasons = [f"{self._name(note)} {_REASONS[note.kind]}" for note in notes]
        if not reasons and library.fibril_lost_reasons() != self._lost_before:
            return ["a process left the schedule, and there was no room to note which"]
        return reasons[:_MAX_NAMED]

    def refusals(self) -> str:
        """Say what the stack has tried to reach outside its run. This is empty if nothing."""
        refused = [note for note in self._notes() if note.kind == _Kind.REFUSED]
        tries = [f"{self._name(note)} to {os.fsdecode(note.detail)}" for note in refused]
        if not tries:
            return ""
        named = ", ".join(tries[:_MAX_NAMED])
        return f"nothing leaves a run in virtual time, so these were refused: {named}"

    def close(self) -> None:
        """Kill what is left of the stack, and remove the shared memory that it has made."""
        self._final_notes = self._notes()  # The library's own make room for later runs.
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        library.fibril_end_run(self._run)

    def _notes(self) -> list[_Note]:
        """Give the notes about this run's stack, and about the simulator's own process."""
        if self._final_notes is not None:
            return self._final_notes
        notes = []
        for index in itertools.count():
            note = _Note()
            if not library.fibril_note(index, ctypes.byref(note)):
                break
            if note.run in (0, self._run):
                notes.append(note)
        return notes

    def _name(self, note: _Note) -> str:
        if not note.run:
            return "the simulator's own process"
        return self._names.get(note.pid) or os.fsdecode(note.program) or "a process"
