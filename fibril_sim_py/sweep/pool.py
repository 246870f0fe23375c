"""Shares a sweep's jobs among local workers, or those of a Dask cluster."""

import contextlib
import logging
import queue
import threading
import time
import uuid
from collections import deque
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any

from ..errors import BadInputError, SimulationError, WriteError
from .job import Job, RunResult
from .worker import Worker, died

if TYPE_CHECKING:
    from distributed import Client, Future

_POLL_S = 0.5
_CONNECT_S = 10
Rows = Generator[RunResult, None, None]


def run_locally(jobs: Sequence[Job], workers: int, timeout_s: float, stop: threading.Event) -> Rows:
    """Run the jobs in local worker processes, and yield each result as it arrives."""
    waiting = deque(jobs)
    is_over = threading.Event()
    results: queue.SimpleQueue[RunResult | Exception] = queue.SimpleQueue()

    def work() -> None:
        try:
            # `popleft` raises IndexError once no job is left.
            with Worker(is_over) as worker, contextlib.suppress(IndexError):
                while row := worker.run(waiting.popleft(), timeout_s):
                    results.put(row)
        except Exception as error:
            results.put(error)

    threads = [threading.Thread(target=work) for _ in range(min(workers, len(jobs)))]
    left = len(jobs)
    try:
        for thread in threads:
            thread.start()
        while left and not (stop.is_set() and results.empty()):
            try:
                result = results.get(timeout=_POLL_S / 5)
            except queue.Empty:
                continue
            if isinstance(result, Exception):
                raise result
            left -= 1
            yield result
    finally:
        is_over.set()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()


def run_on_cluster(
    jobs: Sequence[Job], address: str, timeout_s: float, stop: threading.Event
) -> Rows:
    """Run the jobs on the Dask cluster at `address`, and yield each result as it arrives."""
    try:
        import distributed
    except ModuleNotFoundError:
        raise BadInputError(
            '--scheduler needs the cluster extra: pip install "dask[distributed]"'
        ) from None
    dask: Any = distributed
    for name in ("distributed", "distributed.client", "tornado.application", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # We say what went wrong, once.
    try:
        client = dask.Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise BadInputError(f"no Dask scheduler answers at {address}: {error}") from None
    try:
        yield from _Cluster(dask, client, timeout_s).rows(jobs, stop)
    except SimulationError:
        raise
    except Exception as error:  # Dask reports a lost scheduler with many types of exception.
        raise SimulationError(f"lost the scheduler at {address} ({type(error).__name__})") from None
    finally:
        with contextlib.suppress(Exception):
            client.close(timeout=2)


class _Cluster:
    """Submits jobs to a Dask cluster a few at a time, and collects their results."""

    def __init__(self, dask: Any, client: "Client", timeout_s: float) -> None:
        self._dask = dask
        self._client = client
        self._timeout_s = timeout_s
        self._sweep_id = uuid.uuid4()
        self._had_workers_s = time.monotonic()

    def rows(self, jobs: Sequence[Job], stop: threading.Event) -> Rows:
        waiting = deque(jobs)
        busy: dict[Future, Job] = {}
        while (waiting or busy) and not stop.is_set():
            # Each job carries its model, so only a few are handed over at a time.
            max_busy = 2 * max(1, self._count_threads())
            while waiting and len(busy) < max_busy:
                packed = _Packed(waiting.popleft(), self._timeout_s, self._sweep_id)
                busy[self._client.submit(_run_packed, packed, pure=False)] = packed.job
            with contextlib.suppress(TimeoutError):
                self._dask.wait(list(busy), _POLL_S, "FIRST_COMPLETED")
            for future in [future for future in busy if future.done()]:
                if row := self._result(future, busy[future]):
                    del busy[future]
                    yield row

    def _count_threads(self) -> int:
        """Count the workers' threads. Raise if there has been no worker for too long."""
        client = self._client
        if client.status != "running":
            raise ConnectionError
        threads = client.sync(client.scheduler.ncores, callback_timeout=3 * _CONNECT_S)
        if threads:
            self._had_workers_s = time.monotonic()
        elif time.monotonic() - self._had_workers_s > self._timeout_s:
            raise SimulationError(
                f"the cluster has had no worker for {self._timeout_s:g} s; start one, or raise "
                "--timeout"
            )
        return sum(threads.values())

    def _result(self, future: "Future", job: Job) -> RunResult | None:
        """Give the result of a finished future, or None if Dask is running its job again."""
        try:
            row: RunResult = future.result(timeout=5)
        except TimeoutError:  # Its worker died with the result; Dask runs it again.
            return None
        except self._dask.KilledWorker:
            return died(job)
        except Exception as error:
            if future.status != "error" or isinstance(error, WriteError):
                raise
            raise SimulationError(
                f"a worker cannot run the job ({error!r}); each needs fibril_sim_py installed"
            ) from None
        return row


class _Packed:
    """Hides a job from Dask, which would take its tuples apart as if they were a task graph."""

    def __init__(self, job: Job, timeout_s: float, sweep_id: uuid.UUID) -> None:
        self.job = job
        self.timeout_s = timeout_s
        self.sweep_id = sweep_id


_thread_local = threading.local()


def _run_packed(packed: _Packed) -> RunResult | None:
    """Run a job on one of Dask's threads.

    Each thread keeps a worker process, since a thread that hangs could not be ended. Each sweep
    gets a new process, since the user's modules that an earlier one imported may have changed.
    """
    if not hasattr(_thread_local, "worker"):
        _thread_local.worker = Worker(threading.Event())
        _thread_local.sweep_id = packed.sweep_id
    worker: Worker = _thread_local.worker
    if _thread_local.sweep_id != packed.sweep_id:
        _thread_local.sweep_id = packed.sweep_id
        worker.kill()
    return worker.run(packed.job, packed.timeout_s)
