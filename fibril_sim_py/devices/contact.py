"""`fibril_sim/contact`: whether a body touches anything but its own robot."""

import numpy as np

from ..core.config import SensorConfig
from ..core.device import Device, DeviceContext
from ..core.errors import BadInputError
from ..core.names import own_bodies
from ..core.rays import collides
from ..core.samples import CONTACT, ContactSample
from ..core.world import WorldView


class Contact(Device):
    config_type = SensorConfig
    outputs = (CONTACT,)

    def __init__(self, config: SensorConfig, context: DeviceContext) -> None:
        model, body = context.model, context.frame.body
        if not collides(model)[model.geom_bodyid == body].any():
            raise BadInputError(f'"{config.frame}" has no collision shape to be touched', "frame")
        self._body = {body}
        self._others = set(np.flatnonzero(~own_bodies(model, body)).tolist())

    def measure(self, world: WorldView) -> ContactSample:
        return ContactSample(world.penetration_m(self._body, self._others) is not None)
