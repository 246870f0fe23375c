"""Assigns names to the numbers of a segmentation image."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ....core.physics.lookup import INTERNAL, plain_name
from ....errors import BadInputError

if TYPE_CHECKING:
    import mujoco

MAX_LABELS = 65_536


def label_table(model: "mujoco.MjModel") -> tuple[tuple[str, ...], NDArray[np.uint16]]:
    """Give the labels, and each geom's index among them, with a last entry for no geom.

    A label is a body's name, or that of its nearest named ancestor. A geom that is directly in the
    world goes by its own name.
    """
    body_labels = ["world"]
    for body in range(1, model.nbody):
        name = model.body(body).name.removeprefix(INTERNAL)
        body_labels.append(name or body_labels[model.body_parentid[body]])
    labels = {"": 0}
    indices = []
    for geom, body in enumerate(model.geom_bodyid.tolist()):
        name = body_labels[body] if body else (plain_name(model.geom(geom).name) or "world")
        indices.append(labels.setdefault(name, len(labels)))
    if len(labels) > MAX_LABELS:
        raise BadInputError(f"segmentation has room for {MAX_LABELS} labels", "images")
    return tuple(labels), np.array([*indices, 0], dtype="<u2")
