"""The rolling scans of a fleet: the beams that are due, of all its lidars, in one cast."""

import numpy as np

from ...core.physics.world_view import WorldView
from ...core.plugin.device import Batch
from ...core.raycast.ray_fan import RayFan, cast_together
from .range_noise import ROUNDING


class ScanBank(Batch):
    """Casts the beams that are due, for the rolling scans of many lidars, in one call.

    A lidar casts the first beams of a scan itself, and then has the bank `follow` it.
    """

    def __init__(self) -> None:
        self._fans: list[RayFan] = []
        self._given_increments_ns: list[float] = []

    def take(self, fan: RayFan, increment_ns: float) -> int:
        self._fans.append(fan)
        self._given_increments_ns.append(increment_ns)
        return len(self._fans) - 1

    def close_ranks(self) -> None:
        self._increments_ns = np.array(self._given_increments_ns)
        self._beams = np.array([len(fan.distances_m) for fan in self._fans], np.int64)
        self._starts_ns, self._beams_cast = np.zeros_like(self._beams), self._beams.copy()
        self._cast_together = cast_together(self._fans)

    def follow(self, row: int, start_ns: int, cast: int) -> None:
        self._starts_ns[row], self._beams_cast[row] = start_ns, cast

    def observe(self, world: WorldView) -> None:
        due = (world.time_ns - self._starts_ns) / self._increments_ns + ROUNDING
        stops = np.minimum(due, self._beams - 1).astype(np.int64) + 1
        np.maximum(stops, self._beams_cast, out=stops)
        self._cast_together(self._beams_cast, stops)
        self._beams_cast = stops
