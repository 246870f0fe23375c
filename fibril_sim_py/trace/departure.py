"""Where the trajectory under a changed manifest leaves the recorded one."""

from typing import Any

import numpy as np

from ..core.frames import HostedInstance
from ..core.names import BALL, FREE, INTERNAL
from ..core.time import format_s
from .compare import Difference
from .player import Player
from .reader import Trace

_NOTICEABLE = 0.01  # In metres or radians.


def _coordinates(model: Any) -> dict[tuple[str, int], int]:
    """Places in `_positions`, by a description that holds across two versions of a model."""
    places: dict[tuple[str, int], int] = {}
    for index in range(model.njnt):
        joint, kind = model.joint(index), model.jnt_type[index]
        body = model.body(joint.bodyid[0])
        label = f'joint "{joint.name}"' if joint.name else f'body "{body.name or body.id}"'
        if not joint.name.startswith(INTERNAL):
            width = {FREE: 7, BALL: 4}.get(kind, 1)
            places |= {(label, part): joint.qposadr[0] + part for part in range(width)}
    for body in np.flatnonzero(model.body_mocapid >= 0):
        label, first = (
            f'body "{model.body(body).name or body}"',
            model.nq + 3 * model.body_mocapid[body],
        )
        places |= {(label, part): first + part for part in range(3)}
    return places


def _positions(instance: HostedInstance) -> np.ndarray:
    data = instance.physics.data
    return np.concatenate([data.qpos, data.mocap_pos.ravel()])


class Departure:
    """Replays the recorded plan beside the changed one, and compares where things are."""

    def __init__(self, trace: Trace, changed: HostedInstance) -> None:
        self._changed, self._recorded = changed, HostedInstance(trace.plan())
        self._steps = Player(trace, self._recorded, verify=False).steps
        ours, theirs = _coordinates(changed.plan.model), _coordinates(self._recorded.plan.model)
        self._labels = [key for key in ours if key in theirs]
        self._ours, self._theirs = (
            np.array([p[k] for k in self._labels], int) for p in (ours, theirs)
        )
        self._first: Difference | None = None
        self._noticed = ""
        self._timestep_ns = trace.timestep_ns
        if not self._labels and (ours or theirs):
            self._first, self._noticed = Difference(0, 0, "the two models share no joint"), " "

    def observe(self) -> None:
        """Call after each step of the changed instance."""
        recorded, time_ns = self._recorded, self._changed.session_time_ns
        while not self._noticed and recorded.session_time_ns < time_ns:
            if next(self._steps, None) is None:
                return
            recorded.drain_device_outputs()
        if self._noticed or recorded.session_time_ns != time_ns or not self._labels:
            return
        gaps = np.abs(_positions(self._changed)[self._ours] - _positions(recorded)[self._theirs])
        label, gap = self._labels[gaps.argmax()][0], gaps.max()
        if gap and not self._first:
            step = time_ns // self._timestep_ns - 1
            self._first = Difference(step, step * self._timestep_ns, f"{label} is off by {gap:.3g}")
        if gap > _NOTICEABLE:
            self._noticed = f"; {label} is off by over {_NOTICEABLE} from {format_s(time_ns)}"

    def result(self) -> Difference | None:
        if not (first := self._first):
            return None
        later = (
            self._noticed.rstrip() if self._noticed else f"; nothing is ever off by {_NOTICEABLE}"
        )
        return Difference(first.step, first.session_time_ns, first.what + later)
