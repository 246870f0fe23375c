"""Lets other threads run functions on the host's thread, between two steps."""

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
    """Holds the calls that wait for the host's thread.

    Each caller waits for its answer, so no more calls are pending than there are threads.
    """

    def __init__(self) -> None:
        self.pending: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self.wake_up = threading.Event()  # The host sleeps on this.
        self._thread = threading.Thread()
        self._make_end_error: Callable[[], Exception] = RuntimeError

    def connect(self, connections: Connections, plan: SimulationPlan) -> Connections:
        """Give the connections of a session that a host is to run with this queue."""
        return connections._replace(
            between_steps=self.call_even_after_the_end,
            on_input=self.wake_up.set if plan.runtime.lockstep else None,
        )

    def start(self, thread: threading.Thread, ended: Callable[[], Exception]) -> None:
        """Start the thread that serves calls. `ended` gives the error for any left unanswered."""
        self._thread = thread
        self._make_end_error = ended
        thread.start()

    def call(self, function: Callable[[], T]) -> T:
        """Run a function on the host's thread, and give its result."""
        if threading.current_thread() is self._thread:
            return function()
        return self.result(self._submit(function))

    def call_even_after_the_end(self, function: Callable[[], T]) -> T:
        """Run a function on the host's thread, or on the caller's once that thread has ended.

        No step can be in progress by then.
        """
        if threading.current_thread() is not self._thread and self._thread.is_alive():
            future = self._submit(function)
            if self._wait_for_answer(future):
                return future.result()
        return function()

    def result(self, future: Future[T]) -> T:
        """Wait for a future's result. Raise if the host's thread ends first."""
        if not self._wait_for_answer(future):
            raise self._make_end_error()
        return future.result()

    def serve_one(self) -> None:
        """Run the oldest pending call. Only the host's thread calls this."""
        function, future = self.pending.popleft()
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    def _submit(self, function: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self.pending.append((function, future))
        self.wake_up.set()
        return future

    def _wait_for_answer(self, future: Future[T]) -> bool:
        """Wait until a future is done or the host's thread has ended. Tell whether it is done."""
        while not future.done() and self._thread.is_alive():
            with contextlib.suppress(TimeoutError):
                future.exception(_LIVENESS_S)
        return future.done()
