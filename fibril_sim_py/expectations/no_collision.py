"""`fibril_sim/no_collision`: a robot touches nothing but the floor."""

import numpy as np

from ..core.config import Config, Name
from ..core.errors import BadInputError
from ..core.expectation import Invariant, Margin
from ..core.names import Scope
from ..core.rays import collides
from ..core.surroundings import LEVEL, geom_name
from ..core.world import WorldView
from .feet import feet_of
from .gauge import Gauge
from .sides import sides_around


class NoCollisionConfig(Config, frozen=True, kw_only=True):
    body: Name | None = None
    ignore: tuple[Name, ...] = ()


class NoCollision(Invariant):
    """The floor is whatever is fixed and bears its feet or wheels from below, so a ramp is too."""

    config_type = NoCollisionConfig

    def __init__(self, config: NoCollisionConfig, names: Scope) -> None:
        self._gauge = Gauge(
            names, lambda n: sides_around(n, config.body, config.ignore, "ignore"), True
        )
        model, self._subject = names.model, config.body or names.prefix[:-1]
        self._feet: set[int] | None = None
        bodies = model.geom_bodyid[self._gauge.sides.first & collides(model)]
        if not model.body_dofnum[model.body_weldid[bodies]].any():
            raise BadInputError(
                "nothing of it both moves and collides, so this cannot fail", "body"
            )

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        self._gauge.observe(world)
        model, data = world.shapes(with_contacts=True)
        self.note_presence(self._subject, self._gauge.is_there)
        if self._feet is None:
            if not self._gauge.is_there:
                return None
            self._feet = set(np.flatnonzero(feet_of(model, data, self._gauge.sides.first)).tolist())
        forwards, backwards = self._gauge.sides.touching(data)
        contact, found = data.contact, np.flatnonzero(forwards | backwards)
        for index, rise in zip(found.tolist(), contact.frame[found, 2].tolist(), strict=True):
            own, other = contact.geom[index][:: 1 if forwards[index] else -1]
            is_below = (-rise if forwards[index] else rise) > LEVEL
            if is_below and own in self._feet and self._gauge.is_fixed[other]:
                self._gauge.note_a_floor(other)
            else:
                self._gauge.least_m = min(self._gauge.least_m, float(contact.dist[index]))
                return False, f"{geom_name(model, own)} touches {geom_name(model, other)}"
        return None

    def margin_so_far(self) -> Margin | None:
        return self._gauge.margin()
