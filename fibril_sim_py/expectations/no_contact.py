"""`fibril_sim/no_contact`: two bodies, with their subtrees, never touch."""

from ..core.config import Config, Name
from ..core.expectation import Invariant, Margin
from ..core.names import Scope
from ..core.world import WorldView
from .gauge import Gauge
from .sides import sides_between


class NoContactConfig(Config, frozen=True, kw_only=True):
    between: tuple[Name, Name]


class NoContact(Invariant):
    config_type = NoContactConfig

    def __init__(self, config: NoContactConfig, names: Scope) -> None:
        self._between = config.between
        self._gauge = Gauge(names, lambda scope: sides_between(scope, config.between), False)

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        self._gauge.observe(world)
        if (depth_m := self._gauge.sides.depth_m(world)) is None:
            return None
        self._gauge.least_m = min(self._gauge.least_m, -depth_m)
        return False, f"{self._between[0]} touches {self._between[1]}, {depth_m * 1000:.2f} mm deep"

    def margin_so_far(self) -> Margin | None:
        return self._gauge.margin()
