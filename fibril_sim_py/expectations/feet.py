"""Finds the shapes that a robot stands on."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.physics.geometry import extent_m, is_fixed
from ..core.physics.lookup import HINGE, subtree
from ..core.raycast.ray_fan import collides
from .sides import Mask

if TYPE_CHECKING:
    import mujoco

# What reaches no higher than this above a body's lowest point is floor, or is a foot.
FLOOR_M = 0.03


def is_mounted(model: "mujoco.MjModel", own: Mask) -> bool:
    """Tell whether part of the robot of `own` is welded to the world, so that it needs no floor."""
    roots = model.body_rootid[model.geom_bodyid]
    return bool((np.isin(roots, roots[own]) & is_fixed(model)).any())


def feet_of(model: "mujoco.MjModel", data: "mujoco.MjData", own: Mask) -> Mask:
    """Give the mask of a robot's feet, which is empty if the robot is mounted.

    They are its lowest shapes along its own Z axis, and all of each wheel that has one of those.
    """
    feet = np.zeros_like(own)
    geoms = np.flatnonzero(own & collides(model))
    if is_mounted(model, own) or not len(geoms):
        return feet
    root = model.body_rootid[model.geom_bodyid[geoms[0]]]
    down = -data.xmat[root, 2::3]
    heights_m = np.array([-extent_m(model, data, geom, down) for geom in geoms.tolist()])
    wheels = model.jnt_bodyid[(model.jnt_type == HINGE) & ~model.jnt_limited]
    for geom in geoms[heights_m <= heights_m.min() + FLOOR_M]:
        feet[geom] = True
        body = model.geom_bodyid[geom]
        while body != root and body:
            if body in wheels:
                feet |= np.isin(model.geom_bodyid, list(subtree(model, body)))
            body = model.body_parentid[body]
    return feet
