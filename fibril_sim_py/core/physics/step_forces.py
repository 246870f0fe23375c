"""The accelerations and forces that the last step integrated.

`mj_forward` at a boundary would give a forecast of the next step instead: under controls that are
about to change, and without what the integrator treats implicitly. A servo makes the two differ by
a tenth, always with the same sign.
"""

from typing import Any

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


class _Speeds:
    """A view copies faster than its array does."""

    def __init__(self, count: int) -> None:
        self.array = np.zeros(count)
        self.view = self.array.data


class StepForces:
    """Call `note` after each step. `efforts` and `sensed_forces` read what the step left in the
    data, so they come before any `mj_forward`."""

    def __init__(self, model: Any, data: Any) -> None:
        self.is_made = False
        self._model, self._data = model, data
        self._qvel = memoryview(data.qvel)
        self._before, self._after = _Speeds(model.nv), _Speeds(model.nv)
        self._option = model.opt  # Its timestep is shorter while a step is made in parts.
        self._means: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None
        self._servo_dofs = _servo_dofs(model)
        self._is_discrete = model.opt.integrator == _INTEGRATOR.mjINT_DISCRETE
        is_force = model.sensor_needstage == int(mujoco.mjtStage.mjSTAGE_ACC)
        is_force &= ~np.isin(model.sensor_type, _ACCELERATION_SENSORS)
        self._has_forecast_wrenches = bool(
            model.opt.integrator not in (_INTEGRATOR.mjINT_DISCRETE, _INTEGRATOR.mjINT_RK4)
            and np.isin(model.sensor_type, _WRENCH_SENSORS).any()
        )
        self.force_channels = np.flatnonzero(np.repeat(is_force, model.sensor_dim))

    def forget(self) -> None:
        self.is_made, self._means = False, None
        self._after.view[:] = self._qvel

    def note(self) -> None:
        self._before, self._after = self._after, self._before
        self._after.view[:] = self._qvel
        self.is_made, self._means = True, None
        if self._has_forecast_wrenches:
            self._redo_wrenches()

    def _redo_wrenches(self) -> None:
        """The data still holds the poses and contacts with which the step began."""
        self._data.qacc[:], self._qvel[:] = self.accelerations(), self._before.view
        mujoco.mj_rnePostConstraint(self._model, self._data)
        mujoco.mj_sensorAcc(self._model, self._data)
        self._qvel[:] = self._after.view

    def note_parts(
        self, start: NDArray[np.float64], efforts: NDArray[np.float64], forces: NDArray[np.float64]
    ) -> None:
        """The step was made in parts, from the velocities `start`, and these are their means."""
        self._before.array[:], self._means = start, (efforts, forces)

    def accelerations(self) -> NDArray[np.float64]:
        return (self._after.array - self._before.array) / float(self._option.timestep)

    def sensed_forces(self) -> NDArray[np.float64]:
        if self._means:
            return self._means[1]
        return np.asarray(self._data.sensordata[self.force_channels])

    def efforts(self) -> NDArray[np.float64]:
        """The actuators' efforts as the step began, and what a servo added implicitly within it.

        That addition is what the equation of motion lacks, less the part of joint springs and
        dampers. A motor has none, so its effort stays exactly the commanded one.
        """
        if self._means:
            return self._means[0]
        model, data, dofs = self._model, self._data, self._servo_dofs
        efforts: NDArray[np.float64] = data.qfrc_actuator.copy()
        if not len(dofs):
            return efforts
        accelerations, added = self.accelerations(), np.empty(model.nv)
        mujoco.mj_mulM(model, data, added, accelerations)
        added -= data.qfrc_smooth + data.qfrc_constraint
        added += model.dof_damping * accelerations * self._option.timestep
        if self._is_discrete:
            added += (
                model.jnt_stiffness[model.dof_jntid] * self._after.array * self._option.timestep
            )
        efforts[dofs] += added[dofs]
        return efforts


def _servo_dofs(model: Any) -> NDArray[np.intp]:
    """Of the hinges and slides with an actuator that the integrator treats implicitly."""
    if model.opt.integrator in (_INTEGRATOR.mjINT_EULER, _INTEGRATOR.mjINT_RK4):
        return np.array([], dtype=np.intp)
    is_servo = model.actuator_biastype != int(mujoco.mjtBias.mjBIAS_NONE)
    is_servo |= model.actuator_gaintype != int(mujoco.mjtGain.mjGAIN_FIXED)
    joints = model.actuator_trnid[is_servo & np.isin(model.actuator_trntype, ON_A_JOINT), 0]
    return np.unique(model.jnt_dofadr[joints]).astype(np.intp)
