"""Lets MuJoCo solve the separate islands of a large model side by side. No bit changes by that."""

import os
from typing import Any

import mujoco

_DOFS_FOR_A_HELPER, _MAX_HELPERS = 300, 3
# Side by side they need some times the memory, and a helper that runs out ends the process.
_MIN_BYTES_FOR_A_DOF, _HEADROOM = 64 << 10, 8


class SolverThreads:
    def __init__(self, model: Any, data: Any) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
        is_roomy = model.narena >= _MIN_BYTES_FOR_A_DOF * model.nv
        self.count = min(model.nv // _DOFS_FOR_A_HELPER, cores - 1, _MAX_HELPERS) * is_roomy
        self.at_work, self._data, self._most_bytes = 0, data, model.narena // _HEADROOM

    def share_out(self, is_foreseeable: bool) -> None:
        """Before a step. After a jump of the state, nobody knows how much memory that will take."""
        wanted = self.count if is_foreseeable and self._data.maxuse_arena < self._most_bytes else 0
        if wanted != self.at_work:
            mujoco.mju_threadpool(self._data, wanted)
            self.at_work = wanted
