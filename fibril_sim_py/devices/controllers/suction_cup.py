"""The `fibril_sim/suction_cup` device makes a link pull on what it touches, with a fixed force."""

import mujoco
import numpy as np
from msgspec import Struct

from ...core.data.commands import SUCTION_COMMAND, SuctionCommand
from ...core.data.config import Name, NonNegative, PeriodicConfig, Positive
from ...core.data.samples import CONTACT, ContactSample
from ...core.physics.geometry import contact_bodies
from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...core.raycast.ray_fan import collides
from ...errors import BadInputError
from ..actuation.declare import add_bare_actuator


class SuctionCupConfig(PeriodicConfig, frozen=True, kw_only=True):
    """Sets the body that acts as a cup, its force, and the distance within which it pulls."""

    body: Name
    max_force_n: Positive
    reach_m: NonNegative = 0.005
    rate_hz: Positive = 10.0


class Pump(Struct, frozen=True):
    """Holds the id of a cup's actuator, and whether the cup tells a flex from a geom."""

    id: int
    knows_flexes: bool = False


class SuctionCup(Device):
    """Switches an adhesion actuator on and off. Its sample says whether it holds something."""

    config_type = SuctionCupConfig
    declared_type = Pump | int  # An earlier trace has the id alone.
    inputs = (SUCTION_COMMAND,)
    outputs = (CONTACT,)
    looks_while_actuating = False

    @classmethod
    def declare(cls, config: SuctionCupConfig, builder: ModelBuilder) -> Pump:
        model = builder.model
        body = builder.names.body(config.body, "body")
        geoms = np.flatnonzero(collides(model) & (model.geom_bodyid == body)).tolist()
        if not geoms:
            raise BadInputError(f'"{config.body}" has no collision shape to suck with', "body")
        for geom in geoms:
            builder.spec_geom(geom).gap = config.reach_m
        pump = add_bare_actuator(builder, "pump", model.body(body).name, mujoco.mjtTrn.mjTRN_BODY)
        pump.set_to_adhesion(gain=config.max_force_n)  # MuJoCo would save a gain of 1 as a motor.
        pump.ctrllimited = 0
        return Pump(builder.actuator_id(), knows_flexes=True)

    def __init__(self, config: SuctionCupConfig, context: DeviceContext) -> None:
        pump = context.declared if isinstance(context.declared, Pump) else Pump(context.declared)
        self._knows_flexes = pump.knows_flexes
        self.driven_actuators = [pump.id]
        self._control = int(context.model.actuator_ctrladr[pump.id])
        self._body = context.names.body(config.body)
        self._is_on = False

    def receive(self, payload: SuctionCommand, time_ns: int, scripted: bool) -> None:
        self._is_on = payload.on

    def actuate(self, controls: Controls, time_ns: int) -> None:
        controls.ctrl[self._control] = self._is_on

    def measure(self, world: WorldView) -> ContactSample:
        if not self._is_on:
            return ContactSample(False)
        model, data = world.shapes(with_contacts=True)
        return ContactSample(self._body in contact_bodies(model, data, self._knows_flexes))
