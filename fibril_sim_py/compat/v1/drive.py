"""Implements the drive that every base shares: timeout, limits, ramps and servos."""

import math
from typing import Any, NamedTuple

from ...core.data.samples import TWIST_COMMAND, TWIST_LIMITED, TwistCommand, TwistLimited
from ...core.data.time import NEVER_NS, NS_PER_S, to_ns
from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.device import DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...devices.actuation.declare import Gains
from ...devices.bases.mobile_base import BaseConfig
from ...devices.bases.wheeled import WheeledBase
from ...errors import InputRefusedError
from . import contact
from .actuators import Actuator, declare_actuator
from .chassis import Chassis
from .kinematics import Kinematics, Twist
from .servos import clip, make_servo

FASTEST_COMMAND = 1000  # In m/s and rad/s. More is a fault of the sender, and upsets the physics.
_STILL: Twist = (0.0, 0.0, 0.0)
_SKID_PERIOD_NS = 10_000_000
_TURN_RESPONSE_S = 0.1
_CREEP_RESPONSE_S = 0.3
_MAX_TURN_BOOST = 4


class BaseLayout(NamedTuple):
    """Holds what a base has declared in the model: its kinematics, actuators and rollers."""

    kinematics: Kinematics
    wheels: tuple[Actuator, ...]
    steering: tuple[Actuator, ...]
    rollers: tuple[contact.Roller, ...]


class Base(WheeledBase):
    """Drives a wheeled base from twist commands.

    A subclass gives its config and `lay_out`, and nothing else.
    """

    inputs = (TWIST_COMMAND,)
    outputs = (TWIST_LIMITED,)
    looks_while_actuating = False

    @classmethod
    def lay_out(cls, config: Any, builder: ModelBuilder) -> tuple[Chassis, Kinematics]:
        """Measure the base in the model, and give its chassis and kinematics."""
        raise NotImplementedError

    @classmethod
    def declare(cls, config: BaseConfig, builder: ModelBuilder) -> BaseLayout:
        chassis, kinematics = cls.lay_out(config, builder)
        wheels = kinematics.wheels
        share_kg = chassis.mass_kg / len(kinematics.wheels)
        drives = tuple(
            declare_actuator(
                builder, w.joint, "velocity", config.gains, None, share_kg * w.radius_m**2
            )
            for w in wheels
        )
        # Steering works against the tyre's grip, which grows with the weight on it.
        scrub = share_kg * wheels[0].radius_m ** 2
        steering = tuple(
            declare_actuator(builder, pivot.joint, "position", Gains(), None, scrub)
            for pivot in kinematics.pivots
        )
        rollers = tuple(
            contact.add_roller(chassis, wheel, heading_rad)
            for wheel, heading_rad in zip(wheels, kinematics.roller_headings_rad, strict=False)
        )
        if builder.is_imported:
            contact.free_skids(chassis, wheels)
            if not rollers:
                contact.crown_tyres(chassis, wheels, kinematics.skids)
        builder.mount(chassis.frame)
        return BaseLayout(kinematics, drives, steering, rollers)

    def __init__(self, config: BaseConfig, context: DeviceContext) -> None:
        layout: BaseLayout = context.declared
        self.kinematics = layout.kinematics
        self.wheels = [make_servo("velocity", actuator, context) for actuator in layout.wheels]
        self.steering = [make_servo("position", actuator, context) for actuator in layout.steering]
        self._servos = [*self.wheels, *self.steering]
        joint = context.names.joint
        self._rollers = [(joint(wheel).qpos, joint(carrier)) for wheel, carrier in layout.rollers]
        self._config = config
        self._emit = context.emit
        self._world = context.world
        self._timeout_ns = to_ns(config.command_timeout_s or 0)
        step_s = context.timestep_ns / NS_PER_S
        self._max_speed_step = (config.max_accel_mps2 or math.inf) * step_s
        self._max_turn_step = (config.max_turn_accel_radps2 or math.inf) * step_s
        self._goal = self._twist = _STILL
        self._expires_ns = NEVER_NS
        self._wake_ns = 0
        self._never_idle = any(servo.varies for servo in self._servos) or bool(self._rollers)
        self._stale = True
        self._turn_boost_radps = 0.0
        self._speed_boost_mps = 0.0
        if self.kinematics.skids:
            self._frame = context.frame
            self._corrected_ns = context.world.time_ns
            context.watch(self._make_up_for_skidding)

    def check(self, payload: TwistCommand, scripted: bool) -> None:
        if not math.hypot(payload.vx_mps, payload.vy_mps, payload.wz_radps) <= FASTEST_COMMAND:
            raise InputRefusedError(f"{payload} is not finite, or is above {FASTEST_COMMAND}")

    def receive(self, payload: TwistCommand, time_ns: int, scripted: bool) -> None:
        self._goal, reason = self._limited((payload.vx_mps, payload.vy_mps, payload.wz_radps))
        if reason:
            self._emit(TwistLimited(payload, TwistCommand(*self._goal), reason))
        held = scripted or not self._timeout_ns
        self._expires_ns = NEVER_NS if held else time_ns + self._timeout_ns
        self._wake_ns = 0

    def actuate(self, controls: Controls, time_ns: int) -> None:
        if time_ns < self._wake_ns:
            return
        if time_ns >= self._expires_ns:
            self._goal = _STILL
            self._expires_ns = NEVER_NS
        if self._twist != self._goal:
            self._twist = self._ramped()
            self._stale = True
        if self._stale or self.steering:
            self._set_targets()
        for servo in self._servos:
            servo.write(controls)
        for wheel, carrier in self._rollers:
            controls.qpos[carrier.qpos] = -controls.qpos.item(wheel)
            controls.qvel[carrier.dof] = 0.0
        if self._twist == self._goal and not self._never_idle:
            self._wake_ns = self._expires_ns

    def _angles(self) -> list[float]:
        return [self._world.qpos.item(servo.joint.qpos) for servo in self.steering]

    def _set_targets(self) -> None:
        vx, vy, wz = self._twist
        speeds, angles = self.kinematics.solve(
            (vx + self._speed_boost_mps, vy, wz + self._turn_boost_radps), self._angles()
        )
        for servo, target in zip(self._servos, speeds + angles, strict=True):
            servo.target = min(max(target, servo.actuator.lowest), servo.actuator.highest)
        self._stale = False

    def _limited(self, twist: Twist) -> tuple[Twist, str]:
        """Slow the whole twist down, so that the path keeps its shape."""
        (vx, vy, wz), reason = self.kinematics.feasible(twist)
        config = self._config
        excess = {
            "max_speed_mps": math.hypot(vx, vy) / (config.max_speed_mps or math.inf),
            "max_turn_radps": abs(wz) / (config.max_turn_radps or math.inf),
        }
        speeds, _ = self.kinematics.solve((vx, vy, wz), ())
        for servo, speed in zip(self.wheels, speeds, strict=True):
            limit = abs(servo.actuator.highest if speed > 0 else servo.actuator.lowest)
            excess[f'the speed limit of "{servo.joint.name}"'] = abs(speed) / max(limit, 1e-12)
        limit_name, factor = max(excess.items(), key=lambda item: item[1])
        if factor <= 1 + 1e-9:
            return (vx, vy, wz), reason
        reason = "; ".join(filter(None, (reason, f"it is over {limit_name}")))
        return (vx / factor, vy / factor, wz / factor), reason

    def _ramped(self) -> Twist:
        """Give the twist one step nearer to the goal, within the limits on acceleration."""
        vx, vy, wz = self._twist
        gx, gy, gz = self._goal
        steps = max(
            math.hypot(gx - vx, gy - vy) / self._max_speed_step,
            abs(gz - wz) / self._max_turn_step,
        )
        if not steps > 1:
            return self._goal
        return vx + (gx - vx) / steps, vy + (gy - vy) / steps, wz + (gz - wz) / steps

    def _make_up_for_skidding(self, world: WorldView) -> None:
        """Correct the speed and the turn rate from the measured motion.

        Skidding loses part of each turn, and with an uneven load the base also creeps.
        """
        if (elapsed_ns := world.time_ns - self._corrected_ns) < _SKID_PERIOD_NS:
            return
        vx, _, wz = self._twist
        self._corrected_ns = world.time_ns
        linear, angular = world.velocity(self._frame)
        elapsed_s = elapsed_ns / NS_PER_S
        arm_m = abs(self.kinematics.wheels[0].y_m)
        turn = self._turn_boost_radps + (wz - angular[2]) * elapsed_s / _TURN_RESPONSE_S
        speed = self._speed_boost_mps + (vx - linear[0]) * elapsed_s / _CREEP_RESPONSE_S
        self._turn_boost_radps = clip(turn, _MAX_TURN_BOOST * abs(wz))
        self._speed_boost_mps = clip(speed, abs(self._turn_boost_radps) * arm_m)
        self._stale = True
        self._wake_ns = 0
