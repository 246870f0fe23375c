"""What a robot stands on."""

from typing import Any

import numpy as np

from ..core.physics.geometry import extent_m, is_fixed
from ..core.physics.lookup import HINGE, subtree
from ..core.raycast.ray_fan import collides
from .sides import Mask

FLOOR_M = 0.03  # Above a body's lowest point. What reaches no higher is floor, or is a foot.


def is_mounted(model: Any, own: Mask) -> bool:
    """Whether some of its robot is welded to the world, so that it stands on no floor."""
    roots = model.body_rootid[model.geom_bodyid]
    return bool((np.isin(roots, roots[own]) & is_fixed(model)).any())


def feet_of(model: Any, data: Any, own: Mask) -> Mask:
    """Its lowest shapes along its own Z axis, and all of each wheel that has one of those."""
    feet, geoms = np.zeros_like(own), np.flatnonzero(own & collides(model))
    if is_mounted(model, own) or not len(geoms):
        return feet
    root = model.body_rootid[model.geom_bodyid[geoms[0]]]
    down = -data.xmat[root, 2::3]
    heights_m = np.array([-extent_m(model, data, geom, down) for geom in geoms.tolist()])
    wheels = model.jnt_bodyid[(model.jnt_type == HINGE) & ~model.jnt_limited]
    for geom in geoms[heights_m <= heights_m.min() + FLOOR_M]:
        feet[geom], body = True, model.geom_bodyid[geom]
        while body != root and body:
            if body in wheels:
                feet |= np.isin(model.geom_bodyid, list(subtree(model, body)))
            body = model.body_parentid[body]
    return feet
