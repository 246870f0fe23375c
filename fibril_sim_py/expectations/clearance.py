"""`fibril_sim/clearance` expects a robot to keep a distance from everything but the floor."""

from ..core.data.config import Config, Name, Positive
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Invariant, Margin
from ..core.raycast.ray_fan import collides
from ..errors import BadInputError
from .distance_monitor import DistanceMonitor
from .sides import sides_around


class ClearanceConfig(Config, frozen=True, kw_only=True):
    """Sets the distance that a robot, or one `body`, must keep, and the things to `ignore`."""

    least_m: Positive
    body: Name | None = None
    ignore: tuple[Name, ...] = ()


class Clearance(Invariant):
    """Fails once the robot or body has come nearer than `least_m` to an obstacle."""

    config_type = ClearanceConfig

    def __init__(self, config: ClearanceConfig, names: NameResolver) -> None:
        self._min_distance_m = config.least_m
        self._subject = config.body or names.prefix[:-1]
        self._monitor = DistanceMonitor(
            names,
            lambda scope: sides_around(scope, config.body, config.ignore, "ignore"),
            without_floor=True,
        )
        if not (self._monitor.sides.first & collides(names.model)).any():
            raise BadInputError("it has no collision shape, so this cannot fail", "body")

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        self._monitor.observe(world)
        self.note_presence(self._subject, self._monitor.is_there)
        return (False, "") if self._monitor.nearest.distance_m < self._min_distance_m else None

    def margin_so_far(self) -> Margin | None:
        return self._monitor.margin(self._min_distance_m)
