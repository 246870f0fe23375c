"""Lets costly sensors measure a snapshot on a worker thread while the simulation goes on."""

import contextlib
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ...errors import MachineError
from ..data.time import format_s
from ..physics.snapshot import Snapshot, SnapshotScene

if TYPE_CHECKING:
    import mujoco

T = TypeVar("T")
_THREAD_NAME = "fibril_sim_sensors"
_POLL_S = 0.2


class WorkerScene(SnapshotScene):
    """Holds the worker's copy of the world, and objects tied to its thread, such as a renderer."""

    def __init__(self, model: "mujoco.MjModel", initial_state: bytes) -> None:
        super().__init__(model, initial_state)
        self._kept: dict[Any, Any] = {}

    def kept(self, kind: Callable[[SnapshotScene], T]) -> T:
        """Give the one object of this kind, made on first use. Its `close` is called at the end."""
        if kind not in self._kept:
            self._kept[kind] = kind(self)
        found: T = self._kept[kind]
        return found

    def change_to(self, model: "mujoco.MjModel | None") -> None:
        self.close()
        super().change_to(model)

    def close(self) -> None:
        while self._kept:
            self._kept.popitem()[1].close()


class DeferredSample(NamedTuple):
    """Stands in for a sample, as the result of a costly sensor's `measure`.

    `work` runs on the worker. It gets a copy of the world at the present boundary, and gives the
    sample. That is sent `latency_ns` later in simulated time, and the step waits for it there if it
    must.
    """

    work: Callable[[WorkerScene], object] | None
    latency_ns: int
    sample: object = None  # With no `work`, this is sent with the same latency, without a worker.


_Job = tuple[Callable[[WorkerScene], object], Snapshot, Future[object]]


class SensorWorker:
    """Makes deferred samples on one thread, in order, so that none depends on its speed."""

    def __init__(
        self,
        model: "mujoco.MjModel",
        initial_state: bytes,
        has_consumer: Callable[[str, str], bool],
    ) -> None:
        self._model = model
        self._initial_state = initial_state
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._stop_worker: weakref.finalize[..., SensorWorker] | None = None
        self._worker: threading.Thread | None = None
        self.has_consumer = has_consumer

    def submit(self, deferred: DeferredSample, snapshot: Callable[[], Snapshot]) -> Future[object]:
        """Queue the work on a new snapshot, and start the thread if it is not running."""
        future = Future[object]()
        if not deferred.work:
            future.set_result(deferred.sample)
            return future
        if not (self._stop_worker and self._worker and self._worker.is_alive()):
            jobs = self._jobs = SimpleQueue()
            arguments = jobs, self._model, self._initial_state
            self._worker = threading.Thread(
                target=_work, args=arguments, name=_THREAD_NAME, daemon=False
            )
            self._worker.start()
            # The garbage collector may call this under any lock, and this queue's `put` takes none.
            self._stop_worker = weakref.finalize(self, jobs.put, None)
        self._jobs.put((deferred.work, snapshot(), future))
        return future

    def stop(self) -> None:
        """End the thread and free what it keeps. A later job starts a new thread."""
        if self._stop_worker:
            self._stop_worker()
        self._stop_worker = None


def _next_job(jobs: SimpleQueue[_Job | None]) -> _Job | None:
    """Wait for the next job. Give None when the worker is stopped or the program is ending.

    Python waits for this thread to end before OpenGL is shut down.
    """
    while True:
        with contextlib.suppress(Empty):
            return jobs.get(timeout=_POLL_S)
        others = (thread for thread in threading.enumerate() if thread.name != _THREAD_NAME)
        if not any(thread.is_alive() and not thread.daemon for thread in others):
            return None


def _work(jobs: SimpleQueue[_Job | None], model: "mujoco.MjModel", initial_state: bytes) -> None:
    """Run jobs until there are no more. This is the body of the worker thread."""
    scene = None
    while job := _next_job(jobs):
        work, snapshot, future = job
        if future.set_running_or_notify_cancel():
            try:
                scene = scene or WorkerScene(model, initial_state)
                scene.show(snapshot)
                future.set_result(work(scene))
            except Exception as error:
                when = format_s(snapshot.time_ns)
                fault = MachineError(f"the sample of {when} could not be made: {error!r}")
                fault.__cause__ = error
                future.set_exception(fault)
        del job, work, future  # They would keep the session alive, and so this thread.
    if scene:
        scene.close()
