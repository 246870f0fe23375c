"""MuJoCo's state, stepped, checked and brought up to date on demand."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...errors import SimulationError
from ..data.time import format_s
from .solver_threads import SolverThreads
from .step_forces import StepForces
from .substeps import Substepper

_STALE, _POSES, _VELOCITIES, _ACCELERATIONS, _EVERYTHING = range(5)
_WHOLE_STATE = int(mujoco.mjtState.mjSTATE_INTEGRATION)  # Nothing less restores a state exactly.
SHARED_ARRAYS = ("qpos", "qvel", "ctrl", "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat")
_CARRIED = (
    *SHARED_ARRAYS,
    "act",
    "qacc_warmstart",
    "history",
    "userdata",
    "plugin_state",
    "plastic",
)
_Slices = tuple[slice, slice]
_CAUSES = {
    "mjWARN_BADQACC": "the acceleration of {} is huge or not a number",
    "mjWARN_BADQVEL": "the velocity of {} is huge or not a number",
    "mjWARN_BADQPOS": "a position is huge or not a number",
    "mjWARN_BADCTRL": "a control is huge or not a number",
    "mjWARN_INERTIA": "the inertia of {} is too close to singular",
    "mjWARN_CONTACTFULL": "there are more contacts than the model's memory holds",
    "mjWARN_CNSTRFULL": "there are more constraints than the model's memory holds",
}


def state_of(model: Any, data: Any) -> bytes:
    state = np.empty(mujoco.mj_stateSize(model, _WHOLE_STATE))
    mujoco.mj_getState(model, data, state, _WHOLE_STATE)
    return state.tobytes()


def _velocities(model: Any, data: Any) -> None:
    mujoco.mj_comPos(model, data)
    mujoco.mj_comVel(model, data)


def _contacts(model: Any, data: Any) -> None:
    mujoco.mj_flex(model, data)
    mujoco.mj_collision(model, data)


class Physics:
    """Owns an MjData, and a copy of the model that is its own to annotate.

    A spawn replaces both. Devices keep the arrays of the `device_data` all the same, since they may
    hold views of them; those are copied to and from the present data, around each step.
    """

    def __init__(self, model: Any, initial_state: bytes) -> None:
        self._initial_state, self._first_source = initial_state, model
        self._first_model = copy.copy(model)
        self.device_data = mujoco.MjData(self._first_model)
        self._held: bytes | None = None
        self._efforts: NDArray[np.float64] | None = None  # Of the last step, once asked for.
        self.pose_stamp = 0  # Goes up whenever the poses are derived anew.
        self.expects_long_run = False  # Whether a long run at full speed lies ahead.
        self.validate_only = False  # Whether it is made only to see that the devices bind.
        self.absent_roots, self.absent_geoms = set[int](), set[int]()
        self._use(model, self._first_model, self.device_data)
        self.reset()

    def reset(self) -> None:
        self.absent_roots, self.absent_geoms = set(), set()
        if self.data is not self.device_data:
            self._use(self._first_source, self._first_model, self.device_data)
        mujoco.mj_resetData(self.model, self.data)
        self.load(self._initial_state)

    def adopt(self, model: Any, carried: Iterable[tuple[_Slices, _Slices]] = ()) -> None:
        """Go on with a model that begins as the first does. `carried` are further parts of the
        state, with their old and new places."""
        old, own = self.data, copy.copy(model)
        new = mujoco.MjData(own)
        for name in _CARRIED:
            count = len(getattr(self.device_data, name, ()))
            if count:
                getattr(new, name)[:count] = getattr(old, name)[:count]
        for (old_places, old_dofs), (places, dofs) in carried:
            new.qpos[places], new.qvel[dofs] = old.qpos[old_places], old.qvel[old_dofs]
            new.qacc_warmstart[dofs] = old.qacc_warmstart[old_dofs]
        new.time = old.time
        self._use(model, own, new)
        self.invalidate()

    def invalidate(self) -> None:
        """The state has been changed by something other than a step."""
        self._last_step.forget()
        self._fresh, self._has_contacts, self._held, self._efforts = _STALE, False, None, None
        self.sync_device_arrays()

    def sync_device_arrays(self) -> None:
        for theirs, ours in self._shared:
            theirs[:] = ours

    def _use(self, source: Any, model: Any, data: Any) -> None:
        self.source, self.model, self.data = source, model, data
        self._last_step, self._substepper = StepForces(model, data), Substepper(model, data)
        self._cores = SolverThreads(model, data)
        self._warnings, self._qacc = memoryview(data.warning.number), data.qacc
        self._no_warnings = bytes(self._warnings.nbytes)
        firsts = {
            n: getattr(self.device_data, n) for n in SHARED_ARRAYS if data is not self.device_data
        }
        self._shared = [(a, getattr(data, name)[: len(a)]) for name, a in firsts.items() if len(a)]

    def state(self) -> bytes:
        return state_of(self.model, self.data)

    def load(self, state: bytes) -> None:
        self._set_state(state)
        self.invalidate()

    def hold_boundary(self) -> None:
        """Until the next step, derive everything from the state as it is now.

        Devices are about to write controls and mocap poses, which belong to the coming step.
        """
        self._held = self.state()

    def advance(self, end_ns: int, wrenches: NDArray[np.float64] | None = None) -> None:
        """`wrenches` act on the bodies in this step, beside those that devices apply."""
        self._fresh, self._has_contacts, self._held, self._efforts = _STALE, False, None, None
        for theirs, ours in self._shared:
            ours[:] = theirs
        if wrenches is not None:
            applied = self.data.xfrc_applied.copy()
            self.data.xfrc_applied += wrenches
        if self._cores.count:
            self._cores.share_out(self._last_step.is_made)
        try:
            if self._substepper.dofs and (parts := self._substepper.count()) > 1:
                self._step_in_parts(parts)
            else:
                mujoco.mj_step(self.model, self.data)
                self._last_step.note()
        except mujoco.FatalError as error:
            raise SimulationError(f"MuJoCo failed at {format_s(end_ns)}: {error}") from None
        if wrenches is not None:
            self.data.xfrc_applied = applied
        if self._shared:
            self.sync_device_arrays()
        if self._warnings.tobytes() != self._no_warnings:
            raise SimulationError(f"the physics blew up at {format_s(end_ns)}: {self._cause()}")

    def _step_in_parts(self, parts: int) -> None:
        option, last = self.model.opt, self._last_step
        whole_s, start, efforts, forces = option.timestep, self.data.qvel.copy(), [], []
        option.timestep = whole_s / parts
        try:
            for _ in range(parts):
                mujoco.mj_step(self.model, self.data)
                last.note()
                efforts.append(last.efforts() / parts)
                forces.append(last.sensed_forces() / parts)
        finally:
            option.timestep = whole_s
        last.note_parts(start, sum(efforts[1:], efforts[0]), sum(forces[1:], forces[0]))

    # mj_step leaves all but qpos and qvel one step behind. Catching up changes no later step.
    def update_poses(self) -> None:
        if self._fresh < _POSES:
            if self._held is None:  # Rolling scans come here at every step, so save a call.
                mujoco.mj_kinematics(self.model, self.data)
            else:
                self._derive(mujoco.mj_kinematics)
            self._fresh = _POSES
            self.pose_stamp += 1

    def update_velocities(self) -> None:
        if self._fresh < _VELOCITIES:
            self.update_poses()
            self._derive(_velocities)
            self._fresh = _VELOCITIES

    def update_accelerations(self) -> None:
        """Those of the last step; before the first, those with which it would begin."""
        if not self._last_step.is_made:
            self.update_everything()
        elif self._fresh < _ACCELERATIONS:
            self.update_velocities()
            self._qacc[:] = self._last_step.accelerations()
            self._derive(mujoco.mj_rnePostConstraint)
            self._fresh = _ACCELERATIONS

    def update_contacts(self) -> None:
        if self._fresh < _EVERYTHING and not self._has_contacts:
            self.update_velocities()
            self._derive(_contacts)
            self._has_contacts = True

    def efforts(self) -> NDArray[np.float64]:
        if not self._last_step.is_made:
            self.update_everything()
        if self._fresh == _EVERYTHING:
            return np.array(self.data.qfrc_actuator)
        if self._efforts is None:
            self._efforts = self._last_step.efforts()
        return self._efforts

    def sensed_force(self, channel: int) -> list[float]:
        """Three values of `sensordata`, of a force or torque sensor. They need no new solution."""
        last = self._last_step
        if not last.is_made:
            self.update_everything()
        first = np.searchsorted(last.force_channels, channel)
        values: list[float] = last.sensed_forces()[first : first + 3].tolist()
        return values

    def update_everything(self) -> None:
        if self._fresh < _EVERYTHING:
            self._derive(self._forward)
            self._fresh = _EVERYTHING
            self.pose_stamp += 1

    def _forward(self, model: Any, data: Any) -> None:
        """`mj_forward`, with the last step's accelerations and forces in place of its forecast."""
        last = self._last_step
        if not last.is_made:
            mujoco.mj_forward(model, data)
            mujoco.mj_rnePostConstraint(model, data)
            return
        efforts, forces = last.efforts(), last.sensed_forces()
        mujoco.mj_forward(model, data)
        data.qacc[:], data.qfrc_actuator[:] = last.accelerations(), efforts
        mujoco.mj_rnePostConstraint(model, data)
        mujoco.mj_sensorAcc(model, data)
        data.sensordata[last.force_channels] = forces

    def _derive(self, stage: Callable[[Any, Any], None]) -> None:
        if self._held is None:
            stage(self.model, self.data)
            return
        written = self.state()
        self._set_state(self._held)
        stage(self.model, self.data)
        self._set_state(written)

    def _set_state(self, state: bytes) -> None:
        mujoco.mj_setState(self.model, self.data, np.frombuffer(state), _WHOLE_STATE)

    def _cause(self) -> str:
        index = int(np.flatnonzero(self._warnings)[0])
        kind, dof = mujoco.mjtWarning(index).name, int(self.data.warning.lastinfo[index])
        cause = _CAUSES.get(kind, kind)
        if "{}" in cause:
            joint = self.model.joint(self.model.dof_jntid[dof]).name
            body = self.model.body(self.model.dof_bodyid[dof]).name
            cause = cause.format(f'joint "{joint}"' if joint else f'body "{body}"')
        return f"{cause}; check forces, gains and masses, or shorten runtime.timestep_s"
