"""Gives a display's process its end of the pipes to the run."""

import os
import sys
import threading
from collections import deque

import msgspec

from .live_messages import Introduction, Request, Update, read_framed


class RunLink:
    """Reads the run's updates in a thread, and ends the process when the run closes its pipe."""

    def __init__(self) -> None:
        self._requests = os.dup(sys.stdout.fileno())
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Libraries print there.
        first = next(read_framed(sys.stdin.buffer, Introduction), None)
        if not first:
            os._exit(0)
        self.introduction: Introduction = first
        self._updates = deque[Update]()
        self._has_news = threading.Event()
        self._has_room = threading.Semaphore(100)
        threading.Thread(target=self._read, daemon=True).start()

    def take(self, timeout_s: float | None) -> list[Update]:
        """Wait for updates, and give all that have come."""
        self._has_news.wait(timeout_s)
        self._has_news.clear()
        updates = [self._updates.popleft() for _ in range(len(self._updates))]
        if updates:
            self._has_room.release(len(updates))
        return updates

    def ask(self, request: Request) -> None:
        try:
            os.write(self._requests, msgspec.json.encode(request) + b"\n")
        except BrokenPipeError:
            os._exit(0)

    def _read(self) -> None:
        for update in read_framed(sys.stdin.buffer, Update):
            self._has_room.acquire()
            self._updates.append(update)
            self._has_news.set()
        os._exit(0)  # Tearing a GL context down from Python can crash, and nothing needs saving.
