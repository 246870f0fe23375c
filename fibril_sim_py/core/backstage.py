"""The worker of costly sensors, which measure a snapshot while the simulation goes on."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from .snapshot import Mirror, Snapshot


class Deferred(NamedTuple):
    """What a costly sensor's `measure` gives in place of a sample.

    `work` gets a mirror of the present boundary, on the worker, and gives the sample. That is sent
    `latency_ns` later in simulated time; the step waits for it there, if it must.
    """

    work: Callable[[Mirror], object]
    latency_ns: int


class Backstage:
    """One thread, made on first use. Work is done in order, so it may draw random numbers."""

    def __init__(self, model: Any, initial_state: bytes) -> None:
        self._model, self._initial_state = model, initial_state
        self._worker = ThreadPoolExecutor(1, "fibril_sim_sensors")
        self._mirror: Mirror | None = None

    def submit(self, deferred: Deferred, snapshot: Snapshot) -> Future[object]:
        return self._worker.submit(self._work, deferred, snapshot)

    def _work(self, deferred: Deferred, snapshot: Snapshot) -> object:
        if self._mirror is None:
            self._mirror = Mirror(self._model, self._initial_state)
        self._mirror.show(snapshot)
        return deferred.work(self._mirror)
