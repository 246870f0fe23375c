"""Prepares the compiled ray kernel's data: a world's geoms in clusters, and each fan's arrays."""

import weakref
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..physics.physics import Physics
from .kernel import CLUSTER, FAN, SCENE, casters

if TYPE_CHECKING:
    import mujoco

# Geoms move apart and a cluster's box grows, so they are regrouped. No result depends on how often.
_REGROUP_STAMPS = 2000
_scenes: "weakref.WeakKeyDictionary[Physics, _Scene]" = weakref.WeakKeyDictionary()


class _Record:
    """Holds numbers and array addresses for the kernel, and keeps those arrays alive."""

    def __init__(self, kind: np.dtype[np.void], **fields: Any) -> None:
        self._fields = fields
        self._record = np.zeros(1, kind)
        for name, value in fields.items():
            self._record[name] = value.ctypes.data if isinstance(value, np.ndarray) else value
        self.address = self._record.ctypes.data


def _grouped(geoms: NDArray[np.int32], places: NDArray[np.float64]) -> list[NDArray[np.int32]]:
    """Split geoms in half along their longest extent, until each part fits in a cluster."""
    if len(geoms) <= CLUSTER:
        return [geoms]
    positions = places[geoms]
    longest_axis = np.ptp(positions, axis=0).argmax()
    geoms = geoms[positions[:, longest_axis].argsort()]
    half = -(-len(geoms) // (2 * CLUSTER)) * CLUSTER  # Rounded up to whole clusters.
    return _grouped(geoms[:half], places) + _grouped(geoms[half:], places)


class _Scene(_Record):
    """Holds the `SCENE` record that all fans of one MjData share."""

    def __init__(
        self, model: "mujoco.MjModel", data: "mujoco.MjData", seen: NDArray[np.intp]
    ) -> None:
        self.data = data
        self._model = model
        self._geoms = seen.astype(np.int32)
        self.regroup_stamp = 0
        count = len(seen)
        super().__init__(
            SCENE, model=model._address, data=data._address, ngeom=model.ngeom,
            kinds=model.geom_type, sizes=model.geom_size, bounds=model.geom_aabb,
            places=data.geom_xpos, turns=data.geom_xmat, count=count, geoms=self._geoms,
            boxes=np.empty((count, 6)), clusters=np.empty((count, 6)), stamp=-1,
            near=np.empty((count, 7)), order=np.empty((count + 1, 3)),
        )  # fmt: skip

    def regroup(self, stamp: int) -> None:
        """Cluster the geoms by their present positions, and have the kernel remake its boxes."""
        self._geoms[:] = np.concatenate(_grouped(self._geoms, self.data.geom_xpos))
        self.regroup_stamp = stamp + _REGROUP_STAMPS
        self._record["stamp"] = -1


class CompiledFan(_Record):
    """Casts one fan's rays with the compiled kernel.

    `fields` are those of a `FAN`. It is valid only for the model and data that the physics has now.
    """

    def __init__(self, physics: Physics, seen: NDArray[np.intp], **fields: Any) -> None:
        scene = _scenes.get(physics)
        if not scene or scene.data is not physics.data:
            scene = _scenes[physics] = _Scene(physics.model, physics.data, seen)
        super().__init__(FAN, scene=scene.address, **fields)
        self._scene = scene
        self._count = fields["count"]
        self._cast, self._cast_all = casters()

    def cast(self, stamp: int, start: int, stop: int) -> None:
        if stamp >= self._scene.regroup_stamp:
            self._scene.regroup(stamp)
        if 0 <= start < stop <= self._count:
            self._cast(self.address, stamp, start, stop)

    def cast_all(
        self, stamp: int, addresses: Any, starts: NDArray[np.int64], stops: NDArray[np.int64]
    ) -> None:
        """Cast several fans of this scene in one call. Each slice must lie within its fan."""
        if stamp >= self._scene.regroup_stamp:
            self._scene.regroup(stamp)
        self._cast_all(addresses, stamp, starts, stops)
