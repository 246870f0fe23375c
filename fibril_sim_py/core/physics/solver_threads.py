"""Lets MuJoCo solve the separate islands of a large model in parallel, with the same bits."""

import os

import mujoco

_DOFS_PER_THREAD = 300
_MAX_THREADS = 3
# Solving in parallel needs several times the memory, and a thread that runs out ends the process.
_MIN_BYTES_PER_DOF = 64 << 10
_HEADROOM = 8


class SolverThreads:
    """Chooses the number of extra solver threads from the model's size, cores and memory."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
        has_memory = model.narena >= _MIN_BYTES_PER_DOF * model.nv
        useful = min(model.nv // _DOFS_PER_THREAD, cores - 1, _MAX_THREADS)
        has_islands = not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_ISLAND
        self.count = useful if has_memory and has_islands else 0
        self.are_running = 0
        self._data = data
        self._max_arena_bytes = model.narena // _HEADROOM

    def start_or_stop(self, is_foreseeable: bool) -> None:
        """Start or stop the threads before a step.

        They stop when memory runs low, and after a jump of the state, when the step's need for
        memory cannot be foreseen.
        """
        is_safe = is_foreseeable and self._data.maxuse_arena < self._max_arena_bytes
        wanted = self.count if is_safe else 0
        if wanted != self.are_running:
            mujoco.mju_threadpool(self._data, wanted)
            self.are_running = wanted
