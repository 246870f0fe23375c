"""Lets the sensors that cast rays choose what those can hit."""

import numpy as np
from numpy.typing import NDArray

from ...core.data.config import Name, SensorConfig
from ...core.plugin.device import DeviceContext
from ...core.raycast.ray_fan import RayFan


class RaySensorConfig(SensorConfig, frozen=True, kw_only=True):
    """Sets what the rays meet.

    With `sees_collisions`, that is the collision shapes of scenery and not its looks. They pass
    through the bodies under `see_through`.
    """

    sees_collisions: bool = False
    see_through: tuple[Name, ...] = ()


def make_rays(
    config: RaySensorConfig, context: DeviceContext, directions: NDArray[np.float64], range_m: float
) -> RayFan:
    rays = context.rays(directions, range_m)
    rays.stop_at_range()
    if config.sees_collisions or config.see_through:
        bodies = [context.names.body(name, "see_through") for name in config.see_through]
        hidden = np.flatnonzero(np.isin(context.model.geom_bodyid, bodies))
        rays.choose_targets(config.sees_collisions, hidden)
    return rays
