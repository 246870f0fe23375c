"""Trims the CPU time that a command takes to start and to end."""

import gc
import importlib
import os

_USUAL_THRESHOLDS = gc.get_threshold()
_THRESHOLD_WHILE_LOADING = 1_000_000  # Imports make many objects, and little garbage.
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


def collect_seldom() -> None:
    gc.set_threshold(_THRESHOLD_WHILE_LOADING)


def import_numpy_with_one_thread() -> None:
    """Import NumPy with no BLAS threads, which only spin here. A child process is not affected."""
    if _BLAS_THREADS not in os.environ:
        os.environ[_BLAS_THREADS] = "1"
        try:
            importlib.import_module("numpy")
        finally:
            del os.environ[_BLAS_THREADS]


def collect_as_usual() -> None:
    """Collect garbage as usual again, but never look at what is loaded, not even at the exit."""
    gc.freeze()
    gc.set_threshold(*_USUAL_THRESHOLDS)
