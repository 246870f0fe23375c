"""Passes frames from the host to the thread that takes them, through a bounded queue."""

import threading
from collections import deque
from collections.abc import Callable

from ..core.frames import SimulationHostFrame

MAX_FRAMES = 1024
MAX_BYTES = 32 << 20


class FrameQueue:
    """Holds frames until they are taken.

    `put` never blocks and never drops a frame: the host does not step while the queue is full.
    """

    def __init__(self, on_room: Callable[[], None]) -> None:
        self.closed = False
        self.frames: deque[SimulationHostFrame] = deque()
        self._put_bytes = self._taken_bytes = 0  # Each is written by one thread alone.
        self._ready = threading.Event()
        self._on_room = on_room

    @property
    def size_bytes(self) -> int:
        return self._put_bytes - self._taken_bytes

    def is_full(self) -> bool:
        return len(self.frames) >= MAX_FRAMES or self._put_bytes - self._taken_bytes >= MAX_BYTES

    def put(self, frame: SimulationHostFrame) -> None:
        self._put_bytes += frame.size_bytes
        self.frames.append(frame)

    def announce(self) -> None:
        """Wake the taker, if there is anything to take."""
        if self.frames and not self._ready.is_set():
            self._ready.set()

    def close(self) -> None:
        self.closed = True
        self._ready.set()

    def take(self, timeout_s: float | None) -> tuple[SimulationHostFrame, ...]:
        """Take all the frames. If there are none, first wait up to `timeout_s` for some."""
        if not self.frames and not self.closed:
            self._ready.wait(timeout_s)
        self._ready.clear()
        frames = tuple([self.frames.popleft() for _ in range(len(self.frames))])
        taken_bytes = sum([frame.size_bytes for frame in frames])
        was_full = len(frames) >= MAX_FRAMES - 1 or self.size_bytes >= MAX_BYTES
        self._taken_bytes += taken_bytes
        if was_full:
            self._on_room()
        return frames
