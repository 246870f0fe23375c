"""`fibril_sim/no_contact` expects two bodies, with their subtrees, never to touch."""

from ..core.data.config import Config, Name
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Invariant, Margin
from .distance_monitor import DistanceMonitor
from .sides import sides_between


class NoContactConfig(Config, frozen=True, kw_only=True):
    """Names the two things that must never touch."""

    between: tuple[Name, Name]


class NoContact(Invariant):
    """Fails once the two sides touch or overlap."""

    config_type = NoContactConfig

    def __init__(self, config: NoContactConfig, names: NameResolver) -> None:
        self._between = config.between
        self._monitor = DistanceMonitor(
            names, lambda scope: sides_between(scope, config.between), without_floor=False
        )

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        self._monitor.observe(world)
        is_there = self._monitor.is_there and self._monitor.has_others
        awaited = self._between[1] if self._monitor.is_there else self._between[0]
        self.note_presence(f"a solid {awaited}", is_there)
        _, data = world.shapes(with_contacts=True)
        for touch in self._monitor.sides.contacts(data):
            self._monitor.note(touch.distance_m, touch.geom, touch.other)
        # The monitor also sees shapes that MuJoCo lets pass through each other without contact.
        return (False, "") if self._monitor.nearest.distance_m <= 0 else None

    def margin_so_far(self) -> Margin | None:
        margin = self._monitor.margin()
        if margin and margin.value <= 0:
            first, second = self._between
            description = f"{first} touches {second}, {abs(margin.value) * 1000:.2f} mm deep"
            return margin._replace(measured=description)
        return margin
