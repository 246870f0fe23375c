"""The `fibril_sim/conveyor` device moves a body's surface, so that it carries what is on it."""

import math

import numpy as np

from ...core.data.commands import BELT_COMMAND, BeltCommand
from ...core.data.config import Config, Name, Pose, Positive
from ...core.data.time import NEVER_NS, NS_PER_S, expiry_ns, to_ns
from ...core.math import rotations
from ...core.physics.world_view import Controls
from ...core.plugin.device import Device, DeviceContext
from ...core.raycast.ray_fan import collides
from ...errors import BadInputError, InputRefusedError
from ..actuation.servos import clip

_FASTEST_MPS = 1000


class ConveyorConfig(Config, frozen=True, kw_only=True):
    """Names the belt's body. It runs along that body's X axis, turned by `pose`."""

    body: Name
    pose: Pose | None = None
    max_speed_mps: Positive | None = None
    max_accel_mps2: Positive | None = None
    command_timeout_s: Positive | None = None


class Conveyor(Device):
    """Ramps the speed of the belt's surface to the latest command."""

    config_type = ConveyorConfig
    inputs = (BELT_COMMAND,)
    looks_while_actuating = False

    def __init__(self, config: ConveyorConfig, context: DeviceContext) -> None:
        model = context.model
        body = context.names.body(config.body, "body")
        self._geoms: list[int] = np.flatnonzero(
            collides(model) & (model.geom_bodyid == body)
        ).tolist()
        if not self._geoms:
            raise BadInputError(f'"{config.body}" has no collision shape to carry with', "body")
        along = rotations.rotate((config.pose or Pose()).transform().quat_wxyz, (1, 0, 0))
        to_geoms = (rotations.invert(rotations.quat(model.geom_quat[g])) for g in self._geoms)
        self._directions = np.array([rotations.rotate(turn, along) for turn in to_geoms])
        self._max_speed_mps = config.max_speed_mps or math.inf
        self._max_change = (config.max_accel_mps2 or math.inf) * context.timestep_ns / NS_PER_S
        self._timeout_ns = to_ns(config.command_timeout_s or 0)
        self._speed_mps = 0.0
        self.stop(0)

    def check(self, payload: BeltCommand, scripted: bool) -> None:
        if not abs(payload.speed_mps) <= _FASTEST_MPS:
            raise InputRefusedError(f"{payload} is not finite, or is above {_FASTEST_MPS}")

    def receive(self, payload: BeltCommand, time_ns: int, scripted: bool) -> None:
        self._goal_mps = clip(payload.speed_mps, self._max_speed_mps)
        self._expires_ns = expiry_ns(time_ns, self._timeout_ns, scripted)

    def actuate(self, controls: Controls, time_ns: int) -> None:
        if time_ns >= self._expires_ns:
            self.stop(time_ns)
        self._speed_mps += clip(self._goal_mps - self._speed_mps, self._max_change)
        controls.move_surfaces(self._geoms, self._directions * self._speed_mps)

    def stop(self, time_ns: int) -> None:
        self._goal_mps = 0.0
        self._expires_ns = NEVER_NS
