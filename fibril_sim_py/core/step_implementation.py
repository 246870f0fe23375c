"""Groups the parts of the step whose behaviour has a revision number, as a device type's does."""

from typing import NamedTuple

from .physics.physics import Physics
from .physics.world_view import WorldView
from .raycast.ray_fan import RayFan
from .transport import OutputTransport


class StepImplementation(NamedTuple):
    """Names the classes that carry out a step, and their revision.

    The defaults are the current ones. An old trace is replayed with the classes that made it.
    """

    revision: int = 2
    physics: type[Physics] = Physics
    world: type[WorldView] = WorldView
    rays: type[RayFan] = RayFan
    transport: type[OutputTransport] = OutputTransport
