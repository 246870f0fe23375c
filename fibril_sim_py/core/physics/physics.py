"""Steps MuJoCo, checks its state, and updates derived quantities on demand."""

import copy
from collections.abc import Callable, Iterable
from typing import ClassVar

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...errors import SimulationError
from ..compiled import Fan, ServoLaw, StateDigest, Stepper
from ..data.time import format_s
from ..math.rotations import Vec3
from .blow_ups import blow_up
from .lookup import FrameId
from .solver_threads import SolverThreads
from .step_forces import StepForces
from .substeps import Substepper

# How far the derived quantities are up to date. Each level includes those before it.
_STALE, _POSES, _VELOCITIES, _ACCELERATIONS, _EVERYTHING = range(5)
_MADE, _NEEDS_PARTS, _BLEW_UP = range(3)  # These are as in stepper.c.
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


def state_of(model: mujoco.MjModel, data: mujoco.MjData) -> bytes:
    """Give the whole integration state, from which a run continues exactly."""
    state = np.empty(mujoco.mj_stateSize(model, _WHOLE_STATE))
    mujoco.mj_getState(model, data, state, _WHOLE_STATE)
    return state.tobytes()


def _compute_contacts(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    mujoco.mj_flex(model, data)
    mujoco.mj_collision(model, data)


class Physics:
    """Owns and steps an MjData, with a private copy of the model that it may change.

    A spawn replaces both. Devices still keep the arrays of `device_data`, since they may hold views
    of them. Those arrays are copied to and from the present data around each step.
    """

    splits_steps: ClassVar[bool] = True

    def __init__(self, model: mujoco.MjModel, initial_state: bytes) -> None:
        self._initial_state = initial_state
        self._first_source = model
        self._first_model = copy.copy(model)
        self.device_data = mujoco.MjData(self._first_model)
        self._efforts: NDArray[np.float64] | None = None  # The last step's, cached on first use.
        self._contacts_stamp = -1  # The contacts belong to the poses that had this stamp.
        self.absent_roots: set[int] = set()
        self.absent_geoms: set[int] = set()
        self._switch_to(model, self._first_model, self.device_data, stamp=0)
        self.reset()

    def reset(self) -> None:
        self.absent_roots = set()
        self.absent_geoms = set()
        if self.data is not self.device_data:
            self._switch_to(
                self._first_source, self._first_model, self.device_data, self.stepper.stamp
            )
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
        self._switch_to(model, own, new, self.stepper.stamp)
        self.invalidate()

    def invalidate(self) -> None:
        """Discard all derived values, after something other than a step has changed the state."""
        self._last_step.forget()
        self._efforts = None
        self.stepper.level = _STALE
        self.stepper.is_held = False
        self.stepper.sync_devices()

    def _switch_to(
        self, source: mujoco.MjModel, model: mujoco.MjModel, data: mujoco.MjData, stamp: int
    ) -> None:
        self.source = source
        self.model = model
        self.data = data
        last = self._last_step = StepForces(model, data)
        self._substepper = Substepper(model, data, self.splits_steps)
        self._cores = SolverThreads(model, data)
        # For such wrenches, and for the threads' memory, each step has work to do in Python.
        self.can_coast = not (last.has_forecast_wrenches or self._cores.count)
        digested = (data.qpos, data.qvel, data.act, data.mocap_pos, data.mocap_quat)
        self.digested_bytes = sum(values.nbytes for values in digested)
        swinging = np.array(self._substepper.dofs, np.int32)
        parted = () if data is self.device_data else SHARED_ARRAYS
        shared = [name for name in parted if len(getattr(self.device_data, name))]
        self.stepper = Stepper(
            model._address, data._address, data, model.opt.timestep,
            _WHOLE_STATE, mujoco.mj_stateSize(model, _WHOLE_STATE), last.before, last.after,
            memoryview(data.warning.number), len(swinging), swinging, self._substepper.max_speed,
            digested,
            tuple(getattr(self.device_data, name) for name in shared),
            tuple(getattr(data, name) for name in shared),
        )  # fmt: skip
        self.stepper.stamp = stamp + 1
        self.stepper.leaves_poses = bool(model.opt.integrator != mujoco.mjtIntegrator.mjINT_RK4)

    def state(self) -> bytes:
        return state_of(self.model, self.data)

    def load(self, state: bytes) -> None:
        mujoco.mj_setState(self.model, self.data, np.frombuffer(state), _WHOLE_STATE)
        self.invalidate()

    def hold_boundary(self) -> None:
        """Until the next step, derive everything from the state as it is now.

        Devices are about to write controls and mocap poses, which belong to the coming step.
        """
        self.stepper.hold()

    def advance(
        self,
        time_ns: int,
        step_ns: int,
        servos: tuple[ServoLaw, ...] = (),
        fans: tuple[Fan, ...] = (),
        steps: int = 1,
        digests: tuple[StateDigest, ...] = (),
        wrenches: NDArray[np.float64] | None = None,
    ) -> None:
        """Make up to `steps` steps from a time. Raise `SimulationError` if one blows up.

        It writes the servos before each, casts the fans' due beams after each, and between two adds
        to the digests. A step that is made in parts is the last, and so is one with `wrenches`,
        which act on the bodies beside those that devices apply. Afterwards, `stepper.coasted`
        counts the steps before the last.
        """
        self._efforts = None
        stepper = self.stepper
        last = self._last_step
        if self._cores.count:
            self._cores.start_or_stop(last.is_made)
        # Such wrenches need the poses with which the step began, so the beams must wait for them.
        beams_wait = last.has_forecast_wrenches
        try:
            if wrenches is None:
                cast_now = () if beams_wait else fans
                result = stepper.advance(steps, time_ns, step_ns, servos, cast_now, digests)
            else:
                stepper.prepare(servos)
                result = _NEEDS_PARTS
            if result == _NEEDS_PARTS:
                result = self._step_in_parts(wrenches)
                beams_wait = True
            else:
                last.note()
            if beams_wait and result == _MADE:
                stepper.cast_due(fans, time_ns + (stepper.coasted + 1) * step_ns)
        except mujoco.FatalError as error:
            end_s = format_s(time_ns + (stepper.coasted + 1) * step_ns)
            raise SimulationError(f"MuJoCo failed at {end_s}: {error}") from None
        if result == _BLEW_UP:
            raise blow_up(self.model, self.data, time_ns + (stepper.coasted + 1) * step_ns)

    def _step_in_parts(self, wrenches: NDArray[np.float64] | None) -> int:
        """Make a step whose controls are written, in as many parts as it needs."""
        option = self.model.opt
        last = self._last_step
        parts = self._substepper.count()
        whole_s = option.timestep
        start = self.data.qvel.copy()
        applied = self.data.xfrc_applied.copy()
        if wrenches is not None:
            self.data.xfrc_applied += wrenches
        efforts = []
        forces = []
        option.timestep = whole_s / parts
        try:
            for _ in range(parts):
                result = self.stepper.integrate()
                last.note()
                if parts > 1:
                    efforts.append(last.efforts() / parts)
                    forces.append(last.sensed_forces() / parts)
        finally:
            option.timestep = whole_s
        if parts > 1:
            last.note_parts(start, sum(efforts[1:], efforts[0]), sum(forces[1:], forces[0]))
        self.data.xfrc_applied = applied
        self.stepper.sync_devices()
        return result

    def update_poses(self) -> None:
        self.stepper.derive(_POSES)

    def update_velocities(self) -> None:
        self.stepper.derive(_VELOCITIES)

    def update_accelerations(self) -> None:
        """Derive the last step's accelerations, or before any step those of the initial state."""
        if self._last_step.is_made:
            self.stepper.derive(_ACCELERATIONS)
        else:
            self.update_everything()

    def specific_force(self, frame: FrameId) -> Vec3:
        """Give a moving frame's specific force, in its own axes."""
        if not self._last_step.is_made:  # After a step, the stepper derives what it needs.
            self.update_accelerations()
        return self.stepper.acceleration(frame)[0]

    def update_contacts(self) -> None:
        stepper = self.stepper
        stepper.derive(_VELOCITIES)
        if self._contacts_stamp != stepper.stamp:
            self._derive(_compute_contacts)
            self._contacts_stamp = stepper.stamp

    def efforts(self) -> NDArray[np.float64]:
        """Give the actuators' effort on each degree of freedom, over the last step."""
        if not self._last_step.is_made:
            self.update_everything()
        if self.stepper.level == _EVERYTHING:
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
        stepper = self.stepper
        if stepper.level < _EVERYTHING:
            self._derive(self._forward)
            stepper.level = _EVERYTHING
            stepper.stamp += 1
            self._contacts_stamp = stepper.stamp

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
        self.stepper.swap_held()
        stage(self.model, self.data)
        self.stepper.swap_held()
