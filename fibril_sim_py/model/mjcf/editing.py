"""Overwrites the poses and masses of a spec's elements, however its file gave them."""

import math

import mujoco

from ...core.math.rotations import Quat, Vec3


def fix_masses(spec: mujoco.MjSpec, model: mujoco.MjModel, scale: float = 1.0) -> None:
    """Give each body of a spec the inertia that it has in the compiled `model`, times `scale`."""
    for body in spec.bodies[1:]:
        own = model.body(body.id)
        body.explicitinertial = True
        body.fullinertia = [math.nan] * 6
        body.mass = scale * own.mass[0]
        body.inertia = scale * own.inertia
        body.ipos = own.ipos
        body.iquat = own.iquat


def set_pose(element: mujoco.MjsBody | mujoco.MjsGeom, xyz_m: Vec3, quat_wxyz: Quat) -> None:
    """Set an element's pose in its parent body, replacing any frame or angles it was given by."""
    if element.frame:
        element.set_frame(element.parent.add_frame())
    element.pos = xyz_m
    element.quat = quat_wxyz
    element.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
