"""Defines what a renderer is asked to draw, and what it gives back."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .lens import Lens

NEAREST_M = 0.01  # Nothing nearer is drawn.
USUAL_FAR_M = 100.0
SHOWN_GROUPS = np.array([1, 1, 1, 0, 0, 0], dtype=np.uint8)  # As in MuJoCo's own viewer.
HIDDEN_GROUP = 5


class View(NamedTuple):
    """Says where a camera is, and how to draw what it sees.

    The columns of `axes` are right, down and forwards, in the world.
    """

    origin: NDArray[np.float64]
    axes: NDArray[np.float64]
    lens: Lens
    hidden: Collection[int] = ()
    far_m: float = USUAL_FAR_M
    shadows: bool = False
    antialiasing: bool = False


class Picture(NamedTuple):
    """Holds the images of one view. One that was not asked for may be None.

    Where there is nothing, the depth is +inf and the geom is -1.
    """

    color: Any
    depth_m: Any
    geoms: Any
