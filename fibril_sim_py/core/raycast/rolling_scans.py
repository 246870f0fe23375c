"""Keeps an episode's fans, whose beams the step casts as their times come."""

import numpy as np
from numpy.typing import NDArray

from ..compiled import Fan
from ..physics.lookup import FrameId
from ..physics.physics import Physics
from .ray_fan import RayFan


class RollingScans:
    """Makes an episode's fans. The step goes on with each scan that `RayFan.roll` has begun."""

    def __init__(self, physics: Physics, kind: type[RayFan]) -> None:
        self._compiled: tuple[Fan, ...] = ()
        self._physics = physics
        self._kind = kind
        self._data = physics.data
        self._fans: list[RayFan] = []

    def make_fan(self, frame: FrameId, directions: NDArray[np.float64], range_m: float) -> RayFan:
        fan = self._kind(self._physics, frame, directions, range_m)
        if fan.rolls_by_itself:
            self._fans.append(fan)
            self._compiled += (fan.compiled,)
        return fan

    def compiled(self) -> tuple[Fan, ...]:
        """Give the fans, bound to the present data."""
        if self._data is not self._physics.data:
            self._data = self._physics.data
            for fan in self._fans:
                fan.bind()
        return self._compiled
