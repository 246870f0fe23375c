"""The `fibril_sim/contact` device tells whether a body has touched anything but its own robot."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from ...core.data.config import SensorConfig
from ...core.data.samples import CONTACT, ContactSample
from ...core.data.time import period_ns
from ...core.physics.geometry import contact_bodies
from ...core.physics.lookup import own_bodies
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...core.raycast.ray_fan import collides
from ...errors import BadInputError

_DEBOUNCE_NS = 20_000_000  # A robot that pushes on something keeps bouncing just clear of it.


class ContactConfig(SensorConfig, frozen=True, kw_only=True):
    """Sets the body. `collisions` picks some of a URDF or SDF link's, counted from 1."""

    collisions: tuple[Annotated[int, Meta(ge=1)], ...] = ()


class Contact(Device):
    """Checks for a touch at every step, and reports it for a sample period or the debounce time.

    The longer of the two applies.
    """

    config_type = ContactConfig
    outputs = (CONTACT,)
    declared_type = bool | None

    @classmethod
    def declare(cls, config: ContactConfig, builder: ModelBuilder) -> bool:
        """Say that it knows flexes. In an earlier trace it has declared nothing."""
        return True

    def __init__(self, config: ContactConfig, context: DeviceContext) -> None:
        model = context.model
        body = context.frame.body
        is_sensed = collides(model) & (model.geom_bodyid == body)
        if not is_sensed.any():
            raise BadInputError(f'"{config.frame}" has no collision shape to be touched', "frame")
        if config.collisions:
            numbers = model.geom_user[:, 0] if model.nuser_geom else np.zeros(model.ngeom)
            is_sensed &= np.isin(np.maximum(numbers, 1), config.collisions)
            if not is_sensed.any():
                raise BadInputError(f'"{config.frame}" has no such collision', "collisions")
        self._geoms = set(np.flatnonzero(is_sensed).tolist())
        self._own_bodies = set(np.flatnonzero(own_bodies(model, body)).tolist())
        self._hold_ns = max(int(period_ns(config.rate_hz)), _DEBOUNCE_NS)
        self._until_ns = 0
        self._knows_flexes = bool(context.declared)
        context.watch(self._check_contacts)

    def _check_contacts(self, world: WorldView) -> None:
        model, data = world.shapes(with_contacts=True)
        pairs = data.contact.geom.tolist()
        touching = np.flatnonzero(data.contact.dist <= 0).tolist()
        if not (sensed := [i for i in touching if not self._geoms.isdisjoint(pairs[i])]):
            return
        bodies = contact_bodies(model, data, self._knows_flexes)
        if not self._own_bodies.issuperset(bodies[sensed].flat):
            self._until_ns = world.time_ns + self._hold_ns

    def measure(self, world: WorldView) -> ContactSample:
        return ContactSample(world.time_ns < self._until_ns)
