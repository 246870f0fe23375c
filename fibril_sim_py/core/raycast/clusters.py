"""What the compiled rays work on: a world's geoms in clusters, and each fan's own arrays."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..physics.physics import Physics
from .kernel import CLUSTER, FAN, SCENE, casters

_REGROUP_STAMPS = (
    2000  # Things move apart, and then a cluster's box grows. No result depends on it.
)
_scenes: "weakref.WeakKeyDictionary[Physics, _Scene]" = weakref.WeakKeyDictionary()


class _Record:
    """Of numbers, and of the addresses of arrays, which it keeps alive."""

    def __init__(self, kind: np.dtype[np.void], **fields: Any) -> None:
        self._fields, self._record = fields, np.zeros(1, kind)
        for name, value in fields.items():
            self._record[name] = value.ctypes.data if isinstance(value, np.ndarray) else value
        self.address = self._record.ctypes.data


def _grouped(geoms: NDArray[np.int32], places: NDArray[np.float64]) -> list[NDArray[np.int32]]:
    """Halves them across their longest side, until each part is a cluster."""
    if len(geoms) <= CLUSTER:
        return [geoms]
    some = places[geoms]
    geoms = geoms[some[:, np.ptp(some, axis=0).argmax()].argsort()]
    half = -(-len(geoms) // (2 * CLUSTER)) * CLUSTER
    return _grouped(geoms[:half], places) + _grouped(geoms[half:], places)


class _Scene(_Record):
    def __init__(self, model: Any, data: Any, seen: NDArray[np.intp]) -> None:
        self.data, self._model, self._geoms = data, model, seen.astype(np.int32)
        self.regroup_stamp, count = 0, len(seen)
        super().__init__(
            SCENE, model=model._address, data=data._address, ngeom=model.ngeom,
            kinds=model.geom_type, sizes=model.geom_size, bounds=model.geom_aabb,
            places=data.geom_xpos, turns=data.geom_xmat, count=count, geoms=self._geoms,
            boxes=np.empty((count, 6)), clusters=np.empty((count, 6)), stamp=-1,
            near=np.empty((count, 7)), order=np.empty((count + 1, 3)),
        )  # fmt: skip

    def regroup(self, stamp: int) -> None:
        self._geoms[:] = np.concatenate(_grouped(self._geoms, self.data.geom_xpos))
        self.regroup_stamp, self._record["stamp"] = stamp + _REGROUP_STAMPS, -1


class CompiledFan(_Record):
    """`fields` are those of a `FAN`. It is for the model and data that the physics has now."""

    def __init__(self, physics: Physics, seen: NDArray[np.intp], **fields: Any) -> None:
        scene = _scenes.get(physics)
        if not scene or scene.data is not physics.data:
            scene = _scenes[physics] = _Scene(physics.model, physics.data, seen)
        super().__init__(FAN, scene=scene.address, **fields)
        self._scene, self._count = scene, fields["count"]
        self._entity_manager, self._cast_all = casters()

    def cast(self, stamp: int, start: int, stop: int) -> None:
        if stamp >= self._scene.regroup_stamp:
            self._scene.regroup(stamp)
        if 0 <= start < stop <= self._count:
            self._entity_manager(self.address, stamp, start, stop)

    def cast_all(self, stamp: int, addresses: Any, starts: Any, stops: Any) -> None:
        """For fans of its own scene, each with a slice that lies within it."""
        if stamp >= self._scene.regroup_stamp:
            self._scene.regroup(stamp)
        self._cast_all(addresses, stamp, starts, stops)
