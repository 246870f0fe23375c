"""Casts the beams of all of an episode's rolling scans, as their times come."""

import numpy as np
from numpy.typing import NDArray

from ..compiled import Fan, are_due, cast_due
from ..physics.lookup import FrameId
from ..physics.physics import Physics
from .ray_fan import RayFan


class RollingScans:
    """Makes an episode's fans, and goes on with each scan that `RayFan.roll` has begun."""

    def __init__(self, physics: Physics, kind: type[RayFan]) -> None:
        self.compiled: tuple[Fan, ...] = ()
        self._physics = physics
        self._kind = kind
        self._data = physics.data
        self._fans: list[RayFan] = []

    def make_fan(self, frame: FrameId, directions: NDArray[np.float64], range_m: float) -> RayFan:
        fan = self._kind(self._physics, frame, directions, range_m)
        if fan.rolls_by_itself:
            self._fans.append(fan)
            self.compiled += (fan.compiled,)
        return fan

    def cast_due(self, time_ns: int) -> None:
        if are_due(self.compiled, time_ns):
            physics = self._physics
            if self._data is not physics.data:
                self._data = physics.data
                for fan in self._fans:
                    fan.bind()
            physics.update_poses()
            cast_due(self.compiled, time_ns, physics.pose_stamp)
