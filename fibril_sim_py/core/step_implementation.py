"""The parts of the step whose behaviour has a revision, as a device type's has."""

from typing import NamedTuple

from .physics.physics import Physics
from .physics.world_view import WorldView
from .raycast.ray_fan import RayFan
from .transport import OutputTransport


class StepImplementation(NamedTuple):
    """The defaults are today's. An old trace is replayed with the parts that it was made with."""

    revision: int = 2
    physics: type[Physics] = Physics
    world: type[WorldView] = WorldView
    rays: type[RayFan] = RayFan
    link: type[OutputTransport] = OutputTransport
