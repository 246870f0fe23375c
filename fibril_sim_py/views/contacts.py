"""Finds the contacts that are worth marking."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.physics.geometry import LEVEL, geom_name
from ..core.physics.lookup import own_bodies

if TYPE_CHECKING:
    import mujoco

MAX_CONTACTS = 200


def contact_points(model: "mujoco.MjModel", data: "mujoco.MjData", account: str = "") -> np.ndarray:
    """Give the places of the contacts between the things that a verdict's `account` names.

    If there are none, give those of all contacts that are not with a floor.
    """
    contact = data.contact
    chosen = (contact.dist <= 0) & (np.abs(contact.frame[:, 2]) < LEVEL)
    if account:
        is_named = [
            all(geom_name(model, geom).rpartition("/")[2] in account for geom in pair)
            for pair in contact.geom.tolist()
        ]
        named = (contact.dist <= 0) & np.array(is_named, bool)
        chosen = named if named.any() else chosen
    found = np.flatnonzero(chosen)[:MAX_CONTACTS]
    bodies = model.geom_bodyid[contact.geom[found]].tolist()
    is_between = [not own_bodies(model, max(pair))[min(pair)] for pair in bodies]
    return np.array(contact.pos[found[np.array(is_between, bool)]])
