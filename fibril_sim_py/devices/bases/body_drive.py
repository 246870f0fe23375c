"""The `fibril_sim/body_drive` device moves a robot at a commanded twist, by forces on its root."""

import math

import mujoco
import numpy as np

from ...core.data.config import Config, Name, Positive
from ...core.data.samples import TWIST_COMMAND, TwistCommand
from ...core.data.time import NEVER_NS, NS_PER_S, expiry_ns, to_ns
from ...core.math import rotations
from ...core.physics.geometry import extent_m
from ...core.physics.lookup import FREE, NameResolver, robot_roots
from ...core.physics.world_view import Controls
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...core.raycast.ray_fan import collides
from ...errors import BadInputError
from ..actuation.servos import clip
from .mobile_base import check_twist

_MAX_ACCEL_MPS2 = 30.0  # This is more than any friction takes, and too little to enter a wall.
_MAX_TURN_ACCEL_RADPS2 = 300.0
_CLOSING = 0.2  # The share of an error in speed that is taken away in one step.
_LEARNING = 0.1
_ON_THE_FLOOR_M = 0.003


class BodyDriveConfig(Config, frozen=True, kw_only=True):
    """Names a body of the robot, which is needed only where no robot has the device."""

    frame: Name | None = None
    command_timeout_s: Positive | None = 0.5


class _Axis:
    """Holds one velocity at its target, and learns the load that friction puts on it."""

    def __init__(self, dof: int, inertia: float, max_accel: float, step_s: float) -> None:
        self.dof = dof
        self._gain = inertia / step_s
        self._limit = inertia * max_accel
        self._effort = self._load = self._speed = 0.0

    def restart(self, speed: float) -> None:
        self._effort = self._load = 0.0
        self._speed = speed

    def effort(self, speed: float, target: float) -> float:
        load = self._effort - self._gain * (speed - self._speed)
        self._load = clip(self._load + _LEARNING * (load - self._load), self._limit)
        self._effort = clip(self._load + _CLOSING * self._gain * (target - speed), self._limit)
        self._speed = speed
        return self._effort


def _root(config: BodyDriveConfig, names: NameResolver, model: mujoco.MjModel) -> int:
    roots = robot_roots(model, names.prefix[:-1])
    body = names.body(config.frame, "frame") if config.frame else next(iter(roots), 0)
    root = int(model.body_rootid[body])
    if model.body_jntadr[root] < 0 or model.jnt_type[model.body_jntadr[root]] != FREE:
        raise BadInputError("it needs a robot with a floating base", "frame")
    return root


class BodyDrive(Device):
    """Drives a base whatever its wheels and the floor's friction. Walls stop it, and it falls."""

    config_type = BodyDriveConfig
    inputs = (TWIST_COMMAND,)
    looks_while_actuating = False

    @classmethod
    def declare(cls, config: BodyDriveConfig, builder: ModelBuilder) -> None:
        """Let the lowest shapes slide freely. A tyre that is dragged sideways would hop."""
        model = builder.model
        is_own = model.body_rootid[model.geom_bodyid] == _root(config, builder.names, model)
        depths_m = {
            geom: extent_m(model, builder.posed_data, geom, np.array((0, 0, -1.0)))
            for geom in np.flatnonzero(is_own & collides(model)).tolist()
        }
        for geom, depth_m in depths_m.items():
            if depth_m > max(depths_m.values()) - _ON_THE_FLOOR_M:
                element = builder.spec_geom(geom)
                element.condim = element.priority = 1

    def __init__(self, config: BodyDriveConfig, context: DeviceContext) -> None:
        model = context.model
        root = _root(config, context.names, model)
        joint = int(model.body_jntadr[root])
        self._quat = int(model.jnt_qposadr[joint]) + 3
        dof = int(model.jnt_dofadr[joint])
        step_s = context.timestep_ns / NS_PER_S
        mass_kg = float(model.body_subtreemass[root])
        inertia = 1 / float(model.dof_invweight0[dof + 5])  # This errs low, and so is stable.
        self._axes = (
            _Axis(dof, mass_kg, _MAX_ACCEL_MPS2, step_s),
            _Axis(dof + 1, mass_kg, _MAX_ACCEL_MPS2, step_s),
            _Axis(dof + 5, inertia, _MAX_TURN_ACCEL_RADPS2, step_s),
        )
        self._world = context.world
        self._timeout_ns = to_ns(config.command_timeout_s or 0)
        self.stop(0)
        self.after_a_jolt()

    def check(self, payload: TwistCommand, scripted: bool) -> None:
        check_twist(payload)

    def receive(self, payload: TwistCommand, time_ns: int, scripted: bool) -> None:
        self._twist = payload
        self._expires_ns = expiry_ns(time_ns, self._timeout_ns, scripted)

    def actuate(self, controls: Controls, time_ns: int) -> None:
        if time_ns >= self._expires_ns:
            self.stop(time_ns)
        yaw_rad = rotations.yaw_of(rotations.quat(controls.qpos[self._quat : self._quat + 4]))
        cos, sin = math.cos(yaw_rad), math.sin(yaw_rad)
        vx, vy = self._twist.vx_mps, self._twist.vy_mps
        targets = vx * cos - vy * sin, vx * sin + vy * cos, self._twist.wz_radps
        for axis, target in zip(self._axes, targets, strict=True):
            controls.qfrc_applied[axis.dof] = axis.effort(controls.qvel.item(axis.dof), target)

    def stop(self, time_ns: int) -> None:
        self._twist = TwistCommand()
        self._expires_ns = NEVER_NS

    def after_a_jolt(self) -> None:
        for axis in self._axes:
            axis.restart(self._world.qvel.item(axis.dof))
