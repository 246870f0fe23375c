"""The worker of costly sensors, which measure a snapshot while the simulation goes on."""

import contextlib
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from ...errors import MachineError
from ..data.time import format_s
from ..physics.snapshot import Snapshot, SnapshotScene

T = TypeVar("T")
_NAME, _POLL_S = "fibril_sim_sensors", 0.2


class WorkerScene(SnapshotScene):
    """The worker's mirror. It also keeps what must stay on that thread, such as a renderer."""

    def __init__(self, model: Any, initial_state: bytes) -> None:
        super().__init__(model, initial_state)
        self._kept: dict[Any, Any] = {}

    def kept(self, kind: Callable[[SnapshotScene], T]) -> T:
        """The one of its kind, made on first use. Its `close` is called at the end."""
        if kind not in self._kept:
            self._kept[kind] = kind(self)
        found: T = self._kept[kind]
        return found

    def change_to(self, model: Any) -> None:
        self.close()
        super().change_to(model)

    def close(self) -> None:
        while self._kept:
            self._kept.popitem()[1].close()


class DeferredSample(NamedTuple):
    """What a costly sensor's `measure` gives in place of a sample.

    `work` gets a mirror of the present boundary, on the worker, and gives the sample. That is sent
    `latency_ns` later in simulated time; the step waits for it there, if it must.
    """

    work: Callable[[WorkerScene], object] | None
    latency_ns: int
    sample: object = None  # With no `work`, this is sent as late, and no worker is woken.


_Job = tuple[Callable[[WorkerScene], object], Snapshot, Future[object]]


class SensorWorker:
    """One thread does the work, in order, so no sample depends on how fast that is."""

    def __init__(
        self, model: Any, initial_state: bytes, has_consumer: Callable[[str, str], bool]
    ) -> None:
        self._model, self._initial_state = model, initial_state
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._stop_worker: weakref.finalize[..., SensorWorker] | None = None
        self._worker: threading.Thread | None = None
        self.has_consumer = has_consumer

    def submit(self, deferred: DeferredSample, snapshot: Callable[[], Snapshot]) -> Future[object]:
        future = Future[object]()
        if not deferred.work:
            future.set_result(deferred.sample)
            return future
        if not (self._stop_worker and self._worker and self._worker.is_alive()):
            jobs = self._jobs = SimpleQueue()
            arguments = jobs, self._model, self._initial_state
            self._worker = threading.Thread(target=_work, args=arguments, name=_NAME, daemon=False)
            self._worker.start()
            # The collector may call this under any lock, and this queue's `put` takes none.
            self._stop_worker = weakref.finalize(self, jobs.put, None)
        self._jobs.put((deferred.work, snapshot(), future))
        return future

    def stop(self) -> None:
        """Frees the worker and what it keeps. A later job gets a new one."""
        if self._stop_worker:
            self._stop_worker()
        self._stop_worker = None


def _next_job(jobs: SimpleQueue[_Job | None]) -> _Job | None:
    """None also once the program is ending. Python waits for that before OpenGL is shut down."""
    while True:
        with contextlib.suppress(Empty):
            return jobs.get(timeout=_POLL_S)
        if not any(
            t.is_alive() and not t.daemon and t.name != _NAME for t in threading.enumerate()
        ):
            return None


def _work(jobs: SimpleQueue[_Job | None], model: Any, initial_state: bytes) -> None:
    stage = None
    while job := _next_job(jobs):
        work, snapshot, future = job
        if future.set_running_or_notify_cancel():
            try:
                stage = stage or WorkerScene(model, initial_state)
                stage.show(snapshot)
                future.set_result(work(stage))
            except Exception as error:
                when = format_s(snapshot.time_ns)
                fault = MachineError(f"the sample of {when} could not be made: {error!r}")
                fault.__cause__ = error
                future.set_exception(fault)
        del job, work, future  # They would keep the session alive, and so this thread.
    if stage:
        stage.close()
