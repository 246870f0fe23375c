"""Finds where the trajectory under a changed manifest departs from the recorded one."""

import contextlib
import math
from typing import TYPE_CHECKING

import numpy as np

from ..core.data.time import format_s
from ..core.loop import StepLoop
from ..core.physics.lookup import BALL, FREE, INTERNAL
from ..core.session import Session
from ..errors import SimulationError
from .compare import Difference

if TYPE_CHECKING:
    import mujoco

_NOTICEABLE = 0.01  # In metres or radians.


def _coordinate_indices(model: "mujoco.MjModel") -> dict[tuple[str, int], int]:
    """Give the index of each coordinate in `_positions`.

    The keys are descriptions that hold across two versions of a model.
    """
    places: dict[tuple[str, int], int] = {}
    for index in range(model.njnt):
        joint = model.joint(index)
        kind = model.jnt_type[index]
        body = model.body(joint.bodyid[0])
        label = f'joint "{joint.name}"' if joint.name else f'body "{body.name or body.id}"'
        if not joint.name.startswith(INTERNAL):
            width = {FREE: 7, BALL: 4}.get(kind, 1)
            places |= {(label, part): joint.qposadr[0] + part for part in range(width)}
    for body in np.flatnonzero(model.body_mocapid >= 0):
        label = f'body "{model.body(body).name or body}"'
        first = model.nq + 3 * model.body_mocapid[body]
        places |= {(label, part): first + part for part in range(3)}
    return places


def _positions(session: Session) -> np.ndarray:
    """Give the joint positions, followed by the positions of the mocap bodies."""
    data = session.physics.device_data
    return np.concatenate([data.qpos, data.mocap_pos.ravel()])


def _body_positions(session: Session) -> dict[str, list[float]]:
    session.physics.update_poses()
    model = session.physics.model
    places = session.physics.data.xpos.tolist()
    names = {body: model.body(body).name for body in range(1, model.nbody)}
    return {name: places[b] for b, name in names.items() if name and not name.startswith(INTERNAL)}


class TrajectoryComparison:
    """Replays the recorded plan beside the changed one, and compares where things are."""

    def __init__(self, recorded: StepLoop, changed: Session) -> None:
        self._loop = recorded
        self._recorded = recorded.session
        self._changed = changed
        ours = _coordinate_indices(changed.plan.model)
        theirs = _coordinate_indices(self._recorded.plan.model)
        self._labels = [key for key in ours if key in theirs]
        self._ours = np.array([ours[key] for key in self._labels], int)
        self._theirs = np.array([theirs[key] for key in self._labels], int)
        self._have_nothing_in_common = bool(ours or theirs) and not self._labels
        self._first: Difference | None = None
        self._noticed = ""
        self._timestep_ns = self._recorded.plan.timestep_ns

    def observe(self) -> None:
        """Bring the recorded run up to the same time, and compare the two.

        Call this after each step of the changed session.
        """
        if not self._labels or self._loop.fault:
            return
        time_ns = self._changed.time_ns
        with contextlib.suppress(SimulationError):  # The recorded run ends there.
            self._loop.run(time_ns)
        if self._recorded.time_ns != time_ns or self._noticed:
            return
        ours = _positions(self._changed)
        theirs = _positions(self._recorded)
        gaps = np.abs(ours[self._ours] - theirs[self._theirs])
        label = self._labels[gaps.argmax()][0]
        gap = gaps.max()
        if gap and not self._first:
            step = time_ns // self._timestep_ns - 1
            what = f"{label} is off by {gap:.3g} m or rad"
            self._first = Difference(step, step * self._timestep_ns, what)
        if gap > _NOTICEABLE:
            self._noticed = f"{label} is off by over {_NOTICEABLE} from {format_s(time_ns)}"

    def result(self) -> Difference | None:
        if self._have_nothing_in_common:
            return Difference(0, 0, "the two models share no joint")
        if not (first := self._first):
            return None
        later = self._noticed or f"nothing is ever off by {_NOTICEABLE}"
        what = f"{first.what}; {later}{self._describe_end()}"
        return Difference(first.step, first.session_time_ns, what)

    def _describe_end(self) -> str:
        """Describe the body that is furthest from its recorded place, if both runs came as far."""
        ours = _body_positions(self._changed)
        theirs = _body_positions(self._recorded)
        gaps = {name: math.dist(ours[name], theirs[name]) for name in ours if name in theirs}
        if not gaps or self._changed.time_ns != self._recorded.time_ns:
            return ""
        name = max(gaps, key=gaps.__getitem__)
        return f'; at the end, body "{name}" is {gaps[name]:.3g} m from its recorded place'
