"""`fibril_sim/no_contact`: two bodies, with their subtrees, never touch."""

from ..core.data.config import Config, Name
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Invariant, Margin
from .distance_monitor import DistanceMonitor
from .sides import sides_between


class NoContactConfig(Config, frozen=True, kw_only=True):
    between: tuple[Name, Name]


class NoContact(Invariant):
    config_type = NoContactConfig

    def __init__(self, config: NoContactConfig, names: NameResolver) -> None:
        self._between = config.between
        self._monitor = DistanceMonitor(
            names, lambda scope: sides_between(scope, config.between), False
        )

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        self._monitor.observe(world)
        is_there = self._monitor.is_there and self._monitor.has_others
        self.note_presence(f"a solid {self._between[self._monitor.is_there]}", is_there)
        for touch in self._monitor.sides.contacts(world.shapes(with_contacts=True)[1]):
            self._monitor.note(touch.distance_m, touch.geom, touch.other)
        # Shapes that MuJoCo lets pass through each other have no contact, but the gauge sees them.
        return (False, "") if self._monitor.nearest.distance_m <= 0 else None

    def margin_so_far(self) -> Margin | None:
        margin = self._monitor.margin()
        if margin and margin.value <= 0:
            first, second = self._between
            words = f"{first} touches {second}, {abs(margin.value) * 1000:.2f} mm deep"
            return margin._replace(measured=words)
        return margin
