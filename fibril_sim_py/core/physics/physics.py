"""Steps MuJoCo, checks its state, and updates derived quantities on demand."""

import copy
from collections.abc import Callable, Iterable

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...errors import SimulationError
from ..compiled import Coaster, Fan, ServoLaw
from ..data.time import format_s
from .solver_threads import SolverThreads
from .step_forces import StepForces
from .substeps import Substepper

# How far the derived quantities are up to date. Each level includes those before it.
_STALE, _POSES, _VELOCITIES, _ACCELERATIONS, _EVERYTHING = range(5)
_WHOLE_STATE = int(mujoco.mjtState.mjSTATE_INTEGRATION)  # Nothing less restores a state exactly.
SHARED_ARRAYS = ("qpos", "qvel", "ctrl", "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat")
_CARRIED_ARRAYS = (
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


def state_of(model: mujoco.MjModel, data: mujoco.MjData) -> bytes:
    """Give the whole integration state, from which a run continues exactly."""
    state = np.empty(mujoco.mj_stateSize(model, _WHOLE_STATE))
    mujoco.mj_getState(model, data, state, _WHOLE_STATE)
    return state.tobytes()


def _compute_velocities(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    mujoco.mj_comPos(model, data)
    mujoco.mj_comVel(model, data)


def _compute_contacts(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    mujoco.mj_flex(model, data)
    mujoco.mj_collision(model, data)


def _failure(error: Exception, end_ns: int) -> SimulationError:
    return SimulationError(f"MuJoCo failed at {format_s(end_ns)}: {error}")


class Physics:
    """Owns and steps an MjData, with a private copy of the model that it may change.

    A spawn replaces both. Devices still keep the arrays of `device_data`, since they may hold views
    of them. Those arrays are copied to and from the present data around each step.
    """

    def __init__(self, model: mujoco.MjModel, initial_state: bytes) -> None:
        self._initial_state = initial_state
        self._first_source = model
        self._first_model = copy.copy(model)
        self.device_data = mujoco.MjData(self._first_model)
        self._held_state: bytes | None = None
        self._efforts: NDArray[np.float64] | None = None  # The last step's, cached on first use.
        self.pose_stamp = 0  # Goes up whenever the poses are derived anew.
        self.absent_roots: set[int] = set()
        self.absent_geoms: set[int] = set()
        self._switch_to(model, self._first_model, self.device_data)
        self.reset()

    def reset(self) -> None:
        self.absent_roots = set()
        self.absent_geoms = set()
        if self.data is not self.device_data:
            self._switch_to(self._first_source, self._first_model, self.device_data)
        mujoco.mj_resetData(self.model, self.data)
        self.load(self._initial_state)

    def adopt(self, model: mujoco.MjModel, carried: Iterable[tuple[_Slices, _Slices]] = ()) -> None:
        """Switch to a new model whose first elements are those of the plan's, and keep the state.

        `carried` lists further parts of the state to keep, each as its old and its new slices of
        `qpos` and `qvel`.
        """
        old = self.data
        own = copy.copy(model)
        new = mujoco.MjData(own)
        for name in _CARRIED_ARRAYS:
            count = len(getattr(self.device_data, name, ()))
            if count:
                getattr(new, name)[:count] = getattr(old, name)[:count]
        for (old_qpos, old_dofs), (qpos, dofs) in carried:
            new.qpos[qpos] = old.qpos[old_qpos]
            new.qvel[dofs] = old.qvel[old_dofs]
            new.qacc_warmstart[dofs] = old.qacc_warmstart[old_dofs]
        new.time = old.time
        self._switch_to(model, own, new)
        self.invalidate()

    def invalidate(self) -> None:
        """Discard all derived values, after something other than a step has changed the state."""
        self._last_step.forget()
        self._discard_derived()
        self.sync_device_arrays()

    def _discard_derived(self) -> None:
        self._fresh_level = _STALE
        self._has_contacts = False
        self._held_state = None
        self._efforts = None

    def sync_device_arrays(self) -> None:
        """Copy the present data to the arrays that devices hold, if a spawn has parted them."""
        for device_array, present_array in self._shared:
            device_array[:] = present_array

    def _switch_to(
        self, source: mujoco.MjModel, model: mujoco.MjModel, data: mujoco.MjData
    ) -> None:
        self.source = source
        self.model = model
        self.data = data
        self._last_step = StepForces(model, data)
        self._substepper = Substepper(model, data)
        self._cores = SolverThreads(model, data)
        self._warnings = memoryview(data.warning.number)
        self._qacc = data.qacc
        self._no_warnings = bytes(self._warnings.nbytes)
        digested = (data.qpos, data.qvel, data.act, data.mocap_pos, data.mocap_quat)
        self.digested_state = tuple(values.data for values in digested if values.size)
        swinging = np.array(self._substepper.dofs, np.int32)
        self._coaster = Coaster(
            model._address, data._address, model.nv, data.qvel, self._warnings, len(swinging),
            swinging, self._substepper.max_speed, self.digested_state,
        )  # fmt: skip
        # After a spawn, and for such wrenches, each step has work to do in Python.
        self.can_coast = data is self.device_data and not self._last_step.has_forecast_wrenches
        # Each pair is an array that devices hold, and the matching part of the present data.
        self._shared: list[tuple[NDArray[np.float64], NDArray[np.float64]]] = []
        if data is not self.device_data:
            for name in SHARED_ARRAYS:
                array = getattr(self.device_data, name)
                if len(array):
                    self._shared.append((array, getattr(data, name)[: len(array)]))

    def state(self) -> bytes:
        return state_of(self.model, self.data)

    def load(self, state: bytes) -> None:
        self._set_state(state)
        self.invalidate()

    def hold_boundary(self) -> None:
        """Until the next step, derive everything from the state as it is now.

        Devices are about to write controls and mocap poses, which belong to the coming step.
        """
        self._held_state = self.state()

    def advance(self, end_ns: int, wrenches: NDArray[np.float64] | None = None) -> None:
        """Make the step that ends at `end_ns`. Raise `SimulationError` if it blows up.

        `wrenches` act on the bodies in this step, in addition to those that devices apply.
        """
        self._discard_derived()
        for device_array, present_array in self._shared:
            present_array[:] = device_array
        if wrenches is not None:
            applied = self.data.xfrc_applied.copy()
            self.data.xfrc_applied += wrenches
        if self._cores.count:
            self._cores.start_or_stop(self._last_step.is_made)
        try:
            parts = self._substepper.count() if self._substepper.dofs else 1
            if parts > 1:
                self._step_in_parts(parts)
            else:
                mujoco.mj_step(self.model, self.data)
                self._last_step.note()
        except mujoco.FatalError as error:
            raise _failure(error, end_ns) from None
        if wrenches is not None:
            self.data.xfrc_applied = applied
        if self._shared:
            self.sync_device_arrays()
        if self._warnings.tobytes() != self._no_warnings:
            raise self._blow_up(end_ns)

    def coast(
        self,
        times_ns: range,
        servos: tuple[ServoLaw, ...],
        fans: tuple[Fan, ...],
        states: memoryview | None,
    ) -> tuple[int, SimulationError | None]:
        """Make the steps that begin at `times_ns` in C. `advance` must make the one after them.

        After each, it casts the beams that are due, appends `digested_state` to `states`, and
        writes the servos. It stops before a step that must be made in parts. Give the count of
        complete steps, and the fault of the next one if that has failed.
        """
        self._discard_derived()
        coaster = self._coaster
        made = 0
        while made < len(times_ns):
            count = len(times_ns) - made
            if self._cores.count:  # Their memory is checked before each step.
                self._cores.start_or_stop(self._last_step.is_made)
                count = 1
            rest = states and states[made * coaster.state_bytes :]
            stamp = self.pose_stamp
            self.pose_stamp += count
            try:
                coaster.coast(count, times_ns[made], times_ns.step, stamp, servos, fans, rest)
            except mujoco.FatalError as error:
                made += coaster.made
                return made, _failure(error, times_ns[made] + times_ns.step)
            made += coaster.made
            if self._warnings.tobytes() != self._no_warnings:
                return made, self._blow_up(times_ns[made] + times_ns.step)
            if coaster.made:
                self._last_step.note()
            if coaster.made < count:
                break
        return made, None

    def _step_in_parts(self, parts: int) -> None:
        option = self.model.opt
        last = self._last_step
        whole_s = option.timestep
        start = self.data.qvel.copy()
        efforts = []
        forces = []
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
        if self._fresh_level < _POSES:
            if self._held_state is None:  # Rolling scans come here at every step, so save a call.
                mujoco.mj_kinematics(self.model, self.data)
            else:
                self._derive(mujoco.mj_kinematics)
            self._fresh_level = _POSES
            self.pose_stamp += 1

    def update_velocities(self) -> None:
        if self._fresh_level < _VELOCITIES:
            self.update_poses()
            self._derive(_compute_velocities)
            self._fresh_level = _VELOCITIES

    def update_accelerations(self) -> None:
        """Derive the last step's accelerations, or before any step those of the initial state."""
        if not self._last_step.is_made:
            self.update_everything()
        elif self._fresh_level < _ACCELERATIONS:
            self.update_velocities()
            self._qacc[:] = self._last_step.accelerations()
            self._derive(mujoco.mj_rnePostConstraint)
            self._fresh_level = _ACCELERATIONS

    def update_contacts(self) -> None:
        if self._fresh_level < _EVERYTHING and not self._has_contacts:
            self.update_velocities()
            self._derive(_compute_contacts)
            self._has_contacts = True

    def efforts(self) -> NDArray[np.float64]:
        """Give the actuators' effort on each degree of freedom, over the last step."""
        if not self._last_step.is_made:
            self.update_everything()
        if self._fresh_level == _EVERYTHING:
            return np.array(self.data.qfrc_actuator)
        if self._efforts is None:
            self._efforts = self._last_step.efforts()
        return self._efforts

    def sensed_force(self, channel: int) -> list[float]:
        """Give a force or torque sensor's three values, without running the solver again."""
        last = self._last_step
        if not last.is_made:
            self.update_everything()
        first = np.searchsorted(last.force_channels, channel)
        values: list[float] = last.sensed_forces()[first : first + 3].tolist()
        return values

    def update_everything(self) -> None:
        if self._fresh_level < _EVERYTHING:
            self._derive(self._forward)
            self._fresh_level = _EVERYTHING
            self.pose_stamp += 1

    def _forward(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        """Run `mj_forward`, but keep the last step's accelerations and forces, not its forecast."""
        last = self._last_step
        if not last.is_made:
            mujoco.mj_forward(model, data)
            mujoco.mj_rnePostConstraint(model, data)
            return
        efforts = last.efforts()
        forces = last.sensed_forces()
        mujoco.mj_forward(model, data)
        data.qacc[:] = last.accelerations()
        data.qfrc_actuator[:] = efforts
        mujoco.mj_rnePostConstraint(model, data)
        mujoco.mj_sensorAcc(model, data)
        data.sensordata[last.force_channels] = forces

    def _derive(self, stage: Callable[[mujoco.MjModel, mujoco.MjData], None]) -> None:
        """Run a stage of MuJoCo's pipeline, on the held state if there is one."""
        if self._held_state is None:
            stage(self.model, self.data)
            return
        written = self.state()
        self._set_state(self._held_state)
        stage(self.model, self.data)
        self._set_state(written)

    def _set_state(self, state: bytes) -> None:
        mujoco.mj_setState(self.model, self.data, np.frombuffer(state), _WHOLE_STATE)

    def _blow_up(self, end_ns: int) -> SimulationError:
        """Explain MuJoCo's first warning, and say what to try."""
        index = int(np.flatnonzero(self._warnings)[0])
        kind = mujoco.mjtWarning(index).name
        dof = int(self.data.warning.lastinfo[index])
        cause = _CAUSES.get(kind, kind)
        if "{}" in cause:
            joint = self.model.joint(self.model.dof_jntid[dof]).name
            body = self.model.body(self.model.dof_bodyid[dof]).name
            cause = cause.format(f'joint "{joint}"' if joint else f'body "{body}"')
        return SimulationError(
            f"the physics blew up at {format_s(end_ns)}: {cause}; "
            "check forces, gains and masses, or shorten runtime.timestep_s"
        )
