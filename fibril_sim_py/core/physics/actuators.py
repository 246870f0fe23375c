"""What the actuators of a compiled model mean."""

from typing import Any

import mujoco
import numpy as np

ON_A_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
_PASSED_THROUGH = {
    int(getattr(mujoco.mjtDyn, f"mjDYN_{n}")) for n in ("NONE", "FILTER", "FILTEREXACT")
}


def actuators_on(model: Any, joint: int) -> list[int]:
    is_on_it = (model.actuator_trnid[:, 0] == joint) & np.isin(model.actuator_trntype, ON_A_JOINT)
    return [int(index) for index in np.flatnonzero(is_on_it)]


def control_kind(model: Any, index: int) -> tuple[str, float]:
    """What an actuator's control means, and the control for one SI unit of that."""
    gear = float(model.actuator_gear[model.actuator_outadr[index], 0])
    gain, dynamics = float(model.actuator_gainprm[index, 0]), model.actuator_dyntype[index]
    _, spring, damper = (-model.actuator_biasprm[index, :3]).tolist()
    gain_type, inputs = model.actuator_gaintype[index], model.actuator_ctrlspec[index]
    if gain_type == mujoco.mjtGain.mjGAIN_PID and gear and inputs & 3:
        return "position" if inputs & 1 else "velocity", gear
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
