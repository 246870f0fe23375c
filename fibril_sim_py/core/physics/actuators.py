"""Finds the actuators of a compiled model, and works out what their controls mean."""

import mujoco
import numpy as np

ON_A_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
_PASSED_THROUGH = {
    int(getattr(mujoco.mjtDyn, f"mjDYN_{n}")) for n in ("NONE", "FILTER", "FILTEREXACT")
}


def actuators_on(model: mujoco.MjModel, joint: int) -> list[int]:
    """Give the ids of the actuators that act directly on a joint."""
    is_on_it = (model.actuator_trnid[:, 0] == joint) & np.isin(model.actuator_trntype, ON_A_JOINT)
    return [int(index) for index in np.flatnonzero(is_on_it)]


def control_kind(model: mujoco.MjModel, index: int) -> tuple[str, float]:
    """Give what an actuator's control means, and the control value for one SI unit of that."""
    gear = float(model.actuator_gear[model.actuator_outadr[index], 0])
    gain = float(model.actuator_gainprm[index, 0])
    dynamics = model.actuator_dyntype[index]
    _, spring, damper = (-model.actuator_biasprm[index, :3]).tolist()
    gain_type = model.actuator_gaintype[index]
    inputs = model.actuator_ctrlspec[index]
    if gain_type == mujoco.mjtGain.mjGAIN_PID and gear and inputs & 3:
        kind = "position" if inputs & 1 else "velocity"
        return kind, gear
    if gain_type == mujoco.mjtGain.mjGAIN_FIXED and gain and gear:
        is_affine = model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_AFFINE
        if is_affine and spring > 0 and dynamics == mujoco.mjtDyn.mjDYN_INTEGRATOR:
            return "velocity", gear * spring / gain
        if dynamics in _PASSED_THROUGH:
            if is_affine and spring > 0:
                return "position", gear * spring / gain
            if is_affine and damper > 0:
                return "velocity", gear * damper / gain
            if model.actuator_biastype[index] == mujoco.mjtBias.mjBIAS_NONE:
                return "effort", 1 / (gear * gain)
    return "other", 1.0
