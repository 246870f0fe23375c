"""The names behind the numbers of a segmentation image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....core.physics.lookup import INTERNAL, plain_name
from ....errors import BadInputError

MAX_LABELS = 65_536


def label_table(model: Any) -> tuple[tuple[str, ...], NDArray[np.uint16]]:
    """The labels, and each geom's index among them, with a last one for no geom.

    A label is a body's name, or that of its nearest named ancestor. A geom that is directly in the
    world goes by its own name.
    """
    of_body = ["world"]
    for body in range(1, model.nbody):
        name = model.body(body).name.removeprefix(INTERNAL)
        of_body.append(name or of_body[model.body_parentid[body]])
    labels, indices = {"": 0}, []
    for geom, body in enumerate(model.geom_bodyid.tolist()):
        name = of_body[body] if body else plain_name(model.geom(geom).name) or "world"
        indices.append(labels.setdefault(name, len(labels)))
    if len(labels) > MAX_LABELS:
        raise BadInputError(f"segmentation has room for {MAX_LABELS} labels", "images")
    return tuple(labels), np.array([*indices, 0], dtype="<u2")
