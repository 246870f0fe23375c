"""Keeps the geoms that rays can hit in clusters of near ones, which share a bounding box."""

import numpy as np
from numpy.typing import NDArray

from ..compiled import Scene
from ..physics.geometry import is_fixed
from ..physics.physics import Physics

_CLUSTER = 16  # This is as in rays.h.
# Geoms move apart and a cluster's box grows, so they are regrouped. No result depends on how often.
_REGROUP_STAMPS = 2000


def _grouped(geoms: NDArray[np.int32], places: NDArray[np.float64]) -> list[NDArray[np.int32]]:
    """Split geoms in half along their longest extent, until each part fits in a cluster."""
    if len(geoms) <= _CLUSTER:
        return [geoms]
    positions = places[geoms]
    longest_axis = np.ptp(positions, axis=0).argmax()
    geoms = geoms[positions[:, longest_axis].argsort()]
    half = -(-len(geoms) // (2 * _CLUSTER)) * _CLUSTER  # Rounded up to whole clusters.
    return _grouped(geoms[:half], places) + _grouped(geoms[half:], places)


class Clusters:
    """Holds the compiled scene that all fans of one MjData share."""

    def __init__(self, physics: Physics, may_be_hit: NDArray[np.bool_]) -> None:
        model = physics.model
        data = self.data = physics.data
        fixed = is_fixed(model)
        first, rest = np.flatnonzero(may_be_hit & fixed), np.flatnonzero(may_be_hit & ~fixed)
        self._geoms = np.concatenate([first, rest]).astype(np.int32)
        self._fixed_count = len(first)
        self._regroup_stamp = 0
        self.scene = Scene(
            model._address, data._address, model.ngeom, len(self._geoms), len(first),
            self._geoms, model.geom_type, model.geom_group, model.geom_size, model.geom_aabb,
            model.geom_rbound, data.geom_xpos, data.geom_xmat,
        )  # fmt: skip

    def regroup_if_due(self, stamp: int) -> None:
        """Cluster the geoms by their present positions, and have their boxes made again."""
        if stamp >= self._regroup_stamp:
            places = self.data.geom_xpos
            fixed, moving = np.split(self._geoms, [self._fixed_count])
            # The first few that move fill up the last cluster of the fixed.
            filling, moving = np.split(moving, [-len(fixed) % _CLUSTER])
            parts = [*_grouped(fixed, places), filling, *_grouped(moving, places)]
            self._geoms[:] = np.concatenate(parts)
            self._regroup_stamp = stamp + _REGROUP_STAMPS
            self.scene.stamp = -1
