"""Finds the contacts that are worth marking, and the shapes that a robot has hit."""

from collections.abc import Sequence

import mujoco
import numpy as np

from ..core.physics.geometry import LEVEL, geom_name, is_rigid
from ..core.physics.lookup import own_bodies
from .landmarks import Robot

MAX_CONTACTS = 200


def marked_contacts(model: mujoco.MjModel, data: mujoco.MjData, account: str = "") -> np.ndarray:
    """Give the indices of the contacts between the things that a verdict's `account` names.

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
    found = np.flatnonzero(chosen & is_rigid(data))[:MAX_CONTACTS]
    bodies = model.geom_bodyid[contact.geom[found]].tolist()
    is_between = [not own_bodies(model, max(pair))[min(pair)] for pair in bodies]
    return np.asarray(found[np.array(is_between, bool)])


def hit_geoms(model: mujoco.MjModel, pairs: np.ndarray, robots: Sequence[Robot]) -> list[int]:
    """Give the geoms that a robot touches, among `pairs` in contact, but for planes."""
    is_of_a_robot = np.zeros(model.nbody, bool)
    for robot in robots:
        is_of_a_robot |= own_bodies(model, robot.body)
    touched = {
        other
        for first, second in pairs.tolist()
        for own, other in ((first, second), (second, first))
        if is_of_a_robot[model.geom_bodyid[own]]
    }
    return sorted(geom for geom in touched if model.geom_type[geom] != mujoco.mjtGeom.mjGEOM_PLANE)
