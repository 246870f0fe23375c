"""Recovers the accelerations and forces that the last step integrated.

`mj_forward` at a boundary would give a forecast of the next step instead: under controls that are
about to change, and without what the integrator treats implicitly. A servo makes the two differ by
a tenth, always with the same sign.
"""

import mujoco
import numpy as np
from numpy.typing import NDArray

from .actuators import ON_A_JOINT

_INTEGRATOR = mujoco.mjtIntegrator
_ACCELERATION_SENSORS = [
    int(getattr(mujoco.mjtSensor, f"mjSENS_{name}"))
    for name in ("ACCELEROMETER", "FRAMELINACC", "FRAMEANGACC")
]
_WRENCH_SENSORS = [int(mujoco.mjtSensor.mjSENS_FORCE), int(mujoco.mjtSensor.mjSENS_TORQUE)]


class StepForces:
    """Gives the accelerations, actuator efforts and sensed forces of the last step.

    The stepper keeps the velocities `before` and `after` a step. Call `note` after each. `efforts`
    and `sensed_forces` read what the step left in the data, so call them before any `mj_forward`.
    """

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self.is_made = False  # Whether a step led to the present state.
        self._model = model
        self._data = data
        self.before = np.zeros(model.nv)
        self.after = np.zeros(model.nv)
        self._option = model.opt  # Its timestep is shorter while a step is made in parts.
        # After substeps, these are the mean efforts and the mean sensed forces.
        self._means: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None
        self._servo_dofs = _servo_dofs(model)
        self._is_discrete = model.opt.integrator == _INTEGRATOR.mjINT_DISCRETE
        is_force = model.sensor_needstage == int(mujoco.mjtStage.mjSTAGE_ACC)
        is_force &= ~np.isin(model.sensor_type, _ACCELERATION_SENSORS)
        self.has_forecast_wrenches = bool(
            model.opt.integrator not in (_INTEGRATOR.mjINT_DISCRETE, _INTEGRATOR.mjINT_RK4)
            and np.isin(model.sensor_type, _WRENCH_SENSORS).any()
        )
        self.force_channels = np.flatnonzero(np.repeat(is_force, model.sensor_dim))

    def forget(self) -> None:
        """Forget the last step, since the state has been set by other means."""
        self.is_made = False
        self._means = None
        self.after[:] = self._data.qvel

    def note(self) -> None:
        self.is_made = True
        self._means = None
        if self.has_forecast_wrenches:
            self._recompute_wrenches()

    def _recompute_wrenches(self) -> None:
        """Recompute the force and torque sensors from the step's real accelerations.

        The data still holds the poses and contacts with which the step began.
        """
        self._data.qacc[:] = self.accelerations()
        self._data.qvel[:] = self.before
        mujoco.mj_rnePostConstraint(self._model, self._data)
        mujoco.mj_sensorAcc(self._model, self._data)
        self._data.qvel[:] = self.after

    def note_parts(
        self, start: NDArray[np.float64], efforts: NDArray[np.float64], forces: NDArray[np.float64]
    ) -> None:
        """Record a step made of substeps: its `start` velocities, mean efforts and forces."""
        self.before[:] = start
        self._means = (efforts, forces)

    def accelerations(self) -> NDArray[np.float64]:
        return np.asarray((self.after - self.before) / self._option.timestep)

    def sensed_forces(self) -> NDArray[np.float64]:
        """Give the values of `sensordata` at `force_channels`, over the last step."""
        if self._means:
            return self._means[1]
        return np.asarray(self._data.sensordata[self.force_channels])

    def efforts(self) -> NDArray[np.float64]:
        """Give the actuators' efforts as the step began, plus what servos added implicitly.

        That addition is the residual of the equation of motion, less the part of joint springs and
        dampers. A motor has none, so its effort stays exactly the commanded one.
        """
        if self._means:
            return self._means[0]
        model = self._model
        data = self._data
        dofs = self._servo_dofs
        efforts: NDArray[np.float64] = data.qfrc_actuator.copy()
        if not len(dofs):
            return efforts
        accelerations = self.accelerations()
        added = np.empty(model.nv)
        mujoco.mj_mulM(model, data, added, accelerations)
        added -= data.qfrc_smooth + data.qfrc_constraint
        added += model.dof_damping * accelerations * self._option.timestep
        if self._is_discrete:
            added += model.jnt_stiffness[model.dof_jntid] * self.after * self._option.timestep
        efforts[dofs] += added[dofs]
        return efforts


def _servo_dofs(model: mujoco.MjModel) -> NDArray[np.intp]:
    """Give the dofs of hinges and slides whose actuator the integrator treats implicitly."""
    if model.opt.integrator in (_INTEGRATOR.mjINT_EULER, _INTEGRATOR.mjINT_RK4):
        return np.array([], dtype=np.intp)
    is_servo = model.actuator_biastype != int(mujoco.mjtBias.mjBIAS_NONE)
    is_servo |= model.actuator_gaintype != int(mujoco.mjtGain.mjGAIN_FIXED)
    joints = model.actuator_trnid[is_servo & np.isin(model.actuator_trntype, ON_A_JOINT), 0]
    return np.unique(model.jnt_dofadr[joints]).astype(np.intp)
