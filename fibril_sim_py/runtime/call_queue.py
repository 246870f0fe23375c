"""Functions that other threads ask the host's thread to run, between two steps."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from ..core.plan import SimulationPlan
from ..core.session import Connections

T = TypeVar("T")

_LIVENESS_S = 0.05


class CallQueue:
    """Each caller waits for its answer, so no more are pending than there are threads."""

    def __init__(self) -> None:
        self.pending: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self.wake_up = threading.Event()  # The host sleeps on this.
        self._thread = threading.Thread()
        self._ended: Callable[[], Exception] = RuntimeError

    def connect(self, connections: Connections, plan: SimulationPlan) -> Connections:
        """Give the connections of a session that a host is to run with this queue."""
        return connections._replace(
            between_steps=self.call_even_after_the_end,
            on_input=self.wake_up.set if plan.runtime.lockstep else None,
        )

    def start(self, thread: threading.Thread, ended: Callable[[], Exception]) -> None:
        """Start the thread that serves. `ended` gives the error for a call that it leaves."""
        self._thread = thread
        self._ended = ended
        thread.start()

    def call(self, function: Callable[[], T]) -> T:
        if threading.current_thread() is self._thread:
            return function()
        return self.result(self._ask(function))

    def call_even_after_the_end(self, function: Callable[[], T]) -> T:
        """Once the thread has ended, no step is in the way, and the caller runs the function."""
        if threading.current_thread() is not self._thread and self._thread.is_alive():
            future = self._ask(function)
            if self._is_answered(future):
                return future.result()
        return function()

    def result(self, future: Future[T]) -> T:
        if not self._is_answered(future):
            raise self._ended()
        return future.result()

    def serve_one(self) -> None:
        function, future = self.pending.popleft()
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    def _ask(self, function: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self.pending.append((function, future))
        self.wake_up.set()
        return future

    def _is_answered(self, future: Future[T]) -> bool:
        while not future.done() and self._thread.is_alive():
            with contextlib.suppress(TimeoutError):
                future.exception(_LIVENESS_S)
        return future.done()
