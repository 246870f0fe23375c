"""The `fibril_sim/rollers` device makes omni or mecanum wheels of wheels that no base drives."""

import math

from ...core.physics.world_view import Controls
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError
from . import tyres
from .wheel_geometry import BaseFrame, Chassis


class RollersConfig(BaseFrame, frozen=True, kw_only=True):
    """Gives each wheel's joint the direction in which it grips, as x and y in the base's frame."""

    grips: dict[str, tuple[float, float]]


class Rollers(Device):
    """Lets each wheel roll freely across the direction in which it grips."""

    config_type = RollersConfig
    declared_type = tuple[tyres.Roller, ...]
    looks_while_actuating = False

    @classmethod
    def declare(cls, config: RollersConfig, builder: ModelBuilder) -> tuple[tyres.Roller, ...]:
        if not (config.grips and all(map(any, config.grips.values()))):
            raise BadInputError("give each wheel a direction, as in {wheel: [1, -1]}", "grips")
        chassis = Chassis(builder, config, next(iter(config.grips)), "grips")
        return tuple(
            tyres.add_roller(chassis, chassis.wheel(joint, None, "grips"), math.atan2(y, x))
            for joint, (x, y) in config.grips.items()
        )

    def __init__(self, config: RollersConfig, context: DeviceContext) -> None:
        self._carriers = tyres.RollerCarriers(context.declared, context.names)

    def actuate(self, controls: Controls, time_ns: int) -> None:
        self._carriers.keep_at_the_bottom(controls)
