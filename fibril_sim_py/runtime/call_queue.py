"""Functions that other threads ask the host's thread to run, between two steps."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_LIVENESS_S = 0.05


class CallQueue:
    """Each caller waits for its answer, so no more are pending than there are threads."""

    def __init__(
        self, thread: threading.Thread, wake: Callable[[], None], ended: Callable[[], Exception]
    ) -> None:
        """`ended` gives the error for a request that the thread's end leaves unanswered."""
        self.pending: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._thread, self._wake, self._ended = thread, wake, ended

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
        self._wake()
        return future

    def _is_answered(self, future: Future[T]) -> bool:
        while not future.done() and self._thread.is_alive():
            with contextlib.suppress(TimeoutError):
                future.exception(_LIVENESS_S)
        return future.done()
