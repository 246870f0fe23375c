"""Explains why a step has failed."""

import mujoco
import numpy as np

from ...errors import SimulationError
from ..data.time import format_s

_CAUSES = {
    "mjWARN_BADQACC": "the acceleration of {} is huge or not a number",
    "mjWARN_BADQVEL": "the velocity of {} is huge or not a number",
    "mjWARN_BADQPOS": "a position is huge or not a number",
    "mjWARN_BADCTRL": "a control is huge or not a number",
    "mjWARN_INERTIA": "the inertia of {} is too close to singular",
    "mjWARN_CONTACTFULL": "there are more contacts than the model's memory holds",
    "mjWARN_CNSTRFULL": "there are more constraints than the model's memory holds",
}


def blow_up(model: mujoco.MjModel, data: mujoco.MjData, end_ns: int) -> SimulationError:
    """Explain MuJoCo's first warning, and say what to try."""
    index = int(np.flatnonzero(data.warning.number)[0])
    kind = mujoco.mjtWarning(index).name
    dof = int(data.warning.lastinfo[index])
    cause = _CAUSES.get(kind, kind)
    if "{}" in cause:
        joint = model.joint(model.dof_jntid[dof]).name
        body = model.body(model.dof_bodyid[dof]).name
        cause = cause.format(f'joint "{joint}"' if joint else f'body "{body}"')
    return SimulationError(
        f"the physics blew up at {format_s(end_ns)}: {cause}; "
        "check forces, gains and masses, or shorten runtime.timestep_s"
    )
