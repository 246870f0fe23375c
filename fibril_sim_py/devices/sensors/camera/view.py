"""What is asked of a painter, and what it gives."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .lens import Lens

NEAREST_M = 0.01  # Nothing nearer is drawn.
SHOWN_GROUPS = np.array([1, 1, 1, 0, 0, 0], dtype=np.uint8)  # As in MuJoCo's own viewer.
HIDDEN_GROUP = 5


class View(NamedTuple):
    """The columns of `axes` are right, down and forwards, in the world."""

    origin: NDArray[np.float64]
    axes: NDArray[np.float64]
    lens: Lens
    hidden: Collection[int] = ()
    far_m: float = 100.0
    shadows: bool = False
    antialiasing: bool = False


class Picture(NamedTuple):
    """Where nothing is, the depth is +inf and the geom -1. What was not asked for may be None."""

    color: Any
    depth_m: Any
    geoms: Any
