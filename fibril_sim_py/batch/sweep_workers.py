"""Runs a sweep's jobs on local processes or a Dask cluster, and outlives any one worker."""

import ctypes
import logging
import multiprocessing
import signal
import sys
import threading
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from ..core.errors import BadInputError, SimulationError
from .sweep_job import Job, Row, run_job

MOST_ATTEMPTS = 3
_POLL_S = 0.1
_PR_SET_PDEATHSIG = 1


def _prepare_worker() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _new_worker() -> ProcessPoolExecutor:
    """A pool of one: a pool loses all its jobs when one of its processes dies."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare_worker)


def _submit(worker: ProcessPoolExecutor, job: Job) -> Future[Row]:
    """This may start the process, which inherits the mask: the parent decides what Ctrl-C does."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return worker.submit(run_job, job)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _end(worker: Any) -> None:
    for process in list((worker._processes or {}).values()):
        process.kill()
    worker.shutdown(cancel_futures=True)


def _died(job: Job) -> Row:
    return Row(job.run, "error", "its worker died each time that it was tried")


def run_locally(jobs: Sequence[Job], workers: int, stop: threading.Event) -> Iterator[Row]:
    waiting, attempts = deque(jobs), Counter[int]()
    idle = [_new_worker() for _ in range(min(workers, len(jobs)))]
    busy: dict[Future[Row], tuple[Job, ProcessPoolExecutor]] = {}
    try:
        while (waiting or busy) and not stop.is_set():
            while waiting and idle:
                try:
                    busy[_submit(idle[-1], waiting[0])] = waiting[0], idle[-1]
                except BrokenProcessPool:
                    _end(idle.pop())
                    idle.append(_new_worker())
                else:
                    attempts[waiting.popleft().run] += 1
                    idle.pop()
            for future in wait(busy, _POLL_S, FIRST_COMPLETED).done:
                job, worker = busy.pop(future)
                idle.append(worker)
                if not isinstance(future.exception(), BrokenProcessPool):
                    yield future.result()
                elif attempts[job.run] < MOST_ATTEMPTS:
                    waiting.appendleft(job)
                else:
                    yield _died(job)
    finally:
        for worker in idle + [worker for _, worker in busy.values()]:
            _end(worker)


def run_on_cluster(jobs: Sequence[Job], address: str, stop: threading.Event) -> Iterator[Row]:
    try:
        import distributed
    except ModuleNotFoundError:
        raise BadInputError(
            '--scheduler needs the cluster extra: pip install "dask[distributed]"'
        ) from None
    dask: Any = distributed
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = dask.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise BadInputError(f"no Dask scheduler answers at {address}: {error}") from None
    waiting, busy = deque(jobs), dict[Any, Job]()
    with client:
        while (waiting or busy) and not stop.is_set():
            if client.status != "running":
                raise SimulationError(
                    f"lost the scheduler at {address}; run the same command to resume"
                )
            # Each job carries its model, so only a few are handed over at a time.
            while waiting and len(busy) < 2 * max(1, sum(client.nthreads().values())):
                job = waiting.popleft()
                busy[client.submit(_run_packed, _Packed(job), pure=False)] = job
            try:
                done = dask.wait(list(busy), _POLL_S * 5, "FIRST_COMPLETED").done
            except TimeoutError:
                continue
            for future in done:
                try:
                    yield future.result(timeout=5)
                except TimeoutError:  # Its worker died with the result; Dask runs it again.
                    continue
                except dask.KilledWorker:
                    yield _died(busy[future])
                except Exception as error:
                    raise SimulationError(
                        f"a worker cannot run the job ({error!r}); each needs "
                        "fibril_sim_py installed"
                    ) from None
                del busy[future]


class _Packed:
    """Hides a job from Dask, which would take its tuples apart as if they were a task graph."""

    def __init__(self, job: Job) -> None:
        self.job = job


_ONE_AT_A_TIME = threading.Lock()


def _run_packed(packed: _Packed) -> Row:
    with _ONE_AT_A_TIME:  # Threads share the GIL, and would share a controller's module.
        return run_job(packed.job)
