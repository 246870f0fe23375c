"""The bounded queue from the host to whoever takes its frames."""

import threading
from collections import deque
from collections.abc import Callable

from ..core.frames import SimulationHostFrame

DEFAULT_CAPACITY = 1024
_LONGEST_TURN_S = 0.005


class FrameQueue:
    """`put` never blocks and never drops: the host does not step while the queue is full."""

    def __init__(self, capacity: int, on_room: Callable[[], None]) -> None:
        self.capacity, self.closed = capacity, False
        self.frames: deque[SimulationHostFrame] = deque()
        self.put = self.frames.append
        self._ready, self._on_room = threading.Event(), on_room
        self._is_waited_on = threading.Event()

    def announce(self) -> None:
        """Wake the taker, if there is anything to take."""
        if self.frames and not self._ready.is_set():
            self._ready.set()

    def hand_over(self) -> None:
        """Let a waiting taker work while the host rests.

        Run side by side, the two threads trade the GIL at every call into MuJoCo or DDS, which
        costs more than taking turns.
        """
        if self._is_waited_on.is_set():
            self._is_waited_on.clear()
            self._ready.set()
            self._is_waited_on.wait(_LONGEST_TURN_S)
        else:
            self.announce()

    def close(self) -> None:
        self.closed = True
        self._ready.set()

    def take(self, timeout_s: float | None) -> tuple[SimulationHostFrame, ...]:
        if not self.frames and not self.closed:
            self._is_waited_on.set()
            self._ready.wait(timeout_s)
            self._is_waited_on.clear()
        self._ready.clear()
        frames = tuple([self.frames.popleft() for _ in range(len(self.frames))])
        if len(frames) >= self.capacity - 1:
            self._on_room()
        return frames
