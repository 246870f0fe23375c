"""MuJoCo's state, stepped, checked and brought up to date on demand."""

import copy
from typing import Any

import mujoco
import numpy as np
from msgspec import Struct

from .errors import SimulationError
from .time import format_s

_STALE, _POSES, _EVERYTHING = range(3)
_CAUSES = {
    "mjWARN_BADQACC": "the acceleration of {} is huge or not a number",
    "mjWARN_BADQVEL": "the velocity of {} is huge or not a number",
    "mjWARN_BADQPOS": "a position is huge or not a number",
    "mjWARN_BADCTRL": "a control is huge or not a number",
    "mjWARN_INERTIA": "the inertia of {} is too close to singular",
    "mjWARN_CONTACTFULL": "there are more contacts than the model's memory holds",
    "mjWARN_CNSTRFULL": "there are more constraints than the model's memory holds",
}


class WorldState(Struct, frozen=True):
    """A copy of where everything is, as the bytes of float64 arrays."""

    qpos: bytes
    qvel: bytes
    mocap_pos: bytes
    mocap_quat: bytes


class Physics:
    """Owns one MjData, and a copy of the model that is its own to annotate."""

    def __init__(self, model: Any, initial_state: bytes) -> None:
        self.model = copy.copy(model)
        self.data = mujoco.MjData(self.model)
        self._initial_state = np.frombuffer(initial_state)
        self._warnings = self.data.warning.number
        self._no_warnings = bytes(self._warnings.nbytes)
        self.reset()

    def reset(self) -> None:
        mujoco.mj_resetData(self.model, self.data)
        signature = mujoco.mjtState.mjSTATE_INTEGRATION
        mujoco.mj_setState(self.model, self.data, self._initial_state, signature)
        self._fresh = _STALE

    def advance(self, end_ns: int) -> None:
        try:
            mujoco.mj_step(self.model, self.data)
        except mujoco.FatalError as error:
            raise SimulationError(f"MuJoCo failed at {format_s(end_ns)}: {error}") from None
        self._fresh = _STALE
        if self._warnings.tobytes() != self._no_warnings:
            raise SimulationError(f"the physics blew up at {format_s(end_ns)}: {self._cause()}")

    # mj_step leaves all but qpos and qvel one step behind. Catching up changes no later step.
    def update_poses(self) -> None:
        if self._fresh == _STALE:
            mujoco.mj_kinematics(self.model, self.data)
            self._fresh = _POSES

    def update_everything(self) -> None:
        if self._fresh != _EVERYTHING:
            mujoco.mj_forward(self.model, self.data)
            self._fresh = _EVERYTHING

    def state(self) -> WorldState:
        return WorldState(*(getattr(self.data, f).tobytes() for f in WorldState.__struct_fields__))

    def load(self, state: WorldState) -> None:
        for field in WorldState.__struct_fields__:
            getattr(self.data, field).flat = np.frombuffer(getattr(state, field))
        self._fresh = _STALE

    def _cause(self) -> str:
        index = int(np.flatnonzero(self._warnings)[0])
        kind, dof = mujoco.mjtWarning(index).name, int(self.data.warning.lastinfo[index])
        cause = _CAUSES.get(kind, kind)
        if "{}" in cause:
            joint = self.model.joint(self.model.dof_jntid[dof]).name
            body = self.model.body(self.model.dof_bodyid[dof]).name
            cause = cause.format(f'joint "{joint}"' if joint else f'body "{body}"')
        return f"{cause}; check forces, gains and masses, or shorten runtime.timestep_s"
