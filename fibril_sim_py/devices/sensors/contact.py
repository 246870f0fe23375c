"""The `fibril_sim/contact` device tells whether a body has touched anything but its own robot."""

import numpy as np

from ...core.data.config import SensorConfig
from ...core.data.samples import CONTACT, ContactSample
from ...core.data.time import period_ns
from ...core.physics.lookup import own_bodies
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from ...core.raycast.ray_fan import collides
from ...errors import BadInputError

_DEBOUNCE_NS = 20_000_000  # A robot that pushes on something keeps bouncing just clear of it.


class Contact(Device):
    """Checks for a touch at every step, and reports it for a sample period or the debounce time.

    The longer of the two applies.
    """

    config_type = SensorConfig
    outputs = (CONTACT,)

    def __init__(self, config: SensorConfig, context: DeviceContext) -> None:
        model = context.model
        body = context.frame.body
        if not collides(model)[model.geom_bodyid == body].any():
            raise BadInputError(f'"{config.frame}" has no collision shape to be touched', "frame")
        self._body = body
        self._own_bodies = set(np.flatnonzero(own_bodies(model, body)).tolist())
        self._hold_ns = max(int(period_ns(config.rate_hz)), _DEBOUNCE_NS)
        self._until_ns = 0
        context.watch(self._check_contacts)

    def _check_contacts(self, world: WorldView) -> None:
        model, data = world.shapes(with_contacts=True)
        pairs = model.geom_bodyid[data.contact.geom[data.contact.dist <= 0]].tolist()
        if any(self._body in pair and not self._own_bodies.issuperset(pair) for pair in pairs):
            self._until_ns = world.time_ns + self._hold_ns

    def measure(self, world: WorldView) -> ContactSample:
        return ContactSample(world.time_ns < self._until_ns)
