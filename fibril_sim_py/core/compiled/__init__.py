"""Holds the step's inner loop in C, and links it to the MuJoCo that Python has loaded."""

import ctypes
from pathlib import Path

import mujoco

from ._inner import Fan, Scene, ServoLaw, StateDigest, Stepper, link_mujoco

__all__ = ["Fan", "Scene", "ServoLaw", "StateDigest", "Stepper", "libmujoco"]

# These are in the order of the struct `Mujoco` in inner.h.
_FUNCTIONS = (
    "mj_step",
    "mj_kinematics",
    "mj_comPos",
    "mj_comVel",
    "mj_rnePostConstraint",
    "mj_objectVelocity",
    "mj_objectAcceleration",
    "mj_getState",
    "mj_setState",
    "mju_mat2Quat",
    "mju_rayGeom",
    "mj_rayMesh",
    "mj_rayHfield",
    "mj_ray",
    "_mjPRIVATE_setTlsLogHandler",
    "_mjPRIVATE_getGlobalLogHandler",
)
libmujoco = ctypes.CDLL(str(next(Path(mujoco.__file__).parent.glob("libmujoco.*"))))
link_mujoco(b"".join(bytes(libmujoco[name]) for name in _FUNCTIONS), mujoco.FatalError)
# MuJoCo's bindings time each stage of a step, which takes a sixth of a small model's.
ctypes.c_void_p.in_dll(libmujoco, "mjcb_time").value = None
