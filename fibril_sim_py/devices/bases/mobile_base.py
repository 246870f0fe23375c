"""Implements the drive that every base shares: the timeout, limits, ramps and servos."""

import functools
import math
from typing import Any, Generic, TypeVar

from msgspec import Struct

from ...core.compiled import ServoLaw
from ...core.data.config import NonNegative, Positive
from ...core.data.samples import TWIST_COMMAND, TWIST_LIMITED, TwistCommand, TwistLimited
from ...core.data.time import NEVER_NS, NS_PER_S, expiry_ns, to_ns
from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.device import DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...errors import InputRefusedError
from ..actuation.declare import Actuator, Gains, Limits, declare_actuator, within
from ..actuation.servos import make_servo
from . import tyres
from .kinematics import Kinematics, Twist
from .skid_compensation import SkidCorrection, SkidTuning
from .wheel_geometry import BaseFrame, Chassis
from .wheeled import WheeledBase

FASTEST_COMMAND = 1000  # In m/s and rad/s. More is a fault of the sender, and upsets the physics.
_STILL: Twist = (0.0, 0.0, 0.0)
K = TypeVar("K", bound=Kinematics)


_SLOWER_TURNS = 4  # A wheel's servo may answer this much slower in a turn than straight ahead.


def check_twist(twist: TwistCommand) -> None:
    if not math.hypot(twist.vx_mps, twist.vy_mps, twist.wz_radps) <= FASTEST_COMMAND:
        raise InputRefusedError(f"{twist} is not finite, or is above {FASTEST_COMMAND}")


class BaseConfig(BaseFrame, frozen=True, kw_only=True):
    """Sets what all bases have: the command timeout, and limits on speed and acceleration.

    Without `wheel_radius_m`, the radius of each wheel is measured from the model.
    `max_reverse_mps` takes the place of `max_speed_mps` backwards. With `separate_limits`, the
    speed and the rate of turn are each limited by themselves, so the path may change its shape.
    """

    wheel_radius_m: Positive | None = None
    command_timeout_s: Positive | None = 0.5
    max_speed_mps: Positive | None = None
    max_reverse_mps: NonNegative | None = None
    max_turn_radps: Positive | None = None
    max_accel_mps2: Positive | None = None
    max_turn_accel_radps2: Positive | None = None
    separate_limits: bool = False
    gains: Gains = Gains()
    limits: Limits = {}
    take_over: bool = False


class BaseLayout(Struct, Generic[K], frozen=True):
    """Holds what `declare` finds and adds for a base: its kinematics, actuators and rollers."""

    kinematics: K
    wheels: tuple[Actuator, ...]
    steering: tuple[Actuator, ...]
    rollers: tuple[tyres.Roller, ...]
    skid: SkidTuning | None


class MobileBase(WheeledBase):
    """Turns twist commands into targets for the servos of a base's wheels and steering.

    A kind of base gives its config, its `declared_type` and `lay_out`, and nothing else.
    """

    behaviour_revision = 2
    inputs = (TWIST_COMMAND,)
    outputs = (TWIST_LIMITED,)
    looks_while_actuating = False

    @classmethod
    def lay_out(cls, config: Any, builder: ModelBuilder) -> tuple[Chassis, Kinematics]:
        """Measure the base's wheels in the model, and give its chassis and kinematics."""
        raise NotImplementedError

    @classmethod
    def declare(cls, config: BaseConfig, builder: ModelBuilder) -> BaseLayout[Kinematics]:
        chassis, kinematics = cls.lay_out(config, builder)
        wheels = kinematics.wheels
        share_kg = chassis.mass_kg / len(kinematics.wheels)
        declare = functools.partial(declare_actuator, builder, take_over=config.take_over)
        # A link with no <inertial> has SDF's 1 kg m^2, so a small robot may be hard to turn.
        turning_kg = chassis.turning_inertia() / sum(
            w.x_m**2 + w.y_m**2 or math.inf for w in wheels
        )
        driven_kg = max(share_kg, turning_kg / _SLOWER_TURNS)
        drives = tuple(
            declare(w.joint, "velocity", config.gains, None, driven_kg * w.radius_m**2)
            for w in wheels
        )
        # Steering works against the tyre's grip, which grows with the weight on it.
        scrub_inertia = share_kg * wheels[0].radius_m ** 2
        steering = tuple(
            declare(pivot.joint, "position", Gains(), None, scrub_inertia)
            for pivot in kinematics.pivots
        )
        rollers = tuple(
            tyres.add_roller(chassis, wheel, heading_rad)
            for wheel, heading_rad in zip(wheels, kinematics.roller_headings_rad, strict=False)
        )
        if builder.is_imported:
            tyres.free_skids(chassis, wheels)
            if not rollers:
                tyres.crown_tyres(chassis, wheels, kinematics.skids)
        builder.mount(chassis.frame, chassis.offset)
        skid = None
        if kinematics.skids and not getattr(config, "open_loop", True):
            skid = SkidTuning()
            builder.note(
                "with open_loop: false it makes up for its skidding by reading its true motion, "
                "which no real base can do"
            )
        limited = within(drives + steering, config.limits)
        return BaseLayout(kinematics, limited[: len(drives)], limited[len(drives) :], rollers, skid)

    def __init__(self, config: BaseConfig, context: DeviceContext) -> None:
        layout: BaseLayout[Kinematics] = context.declared
        self.kinematics: Kinematics = layout.kinematics
        self.wheels = [make_servo("velocity", actuator, context) for actuator in layout.wheels]
        self.steering = [make_servo("position", actuator, context) for actuator in layout.steering]
        self._servos = [*self.wheels, *self.steering]
        self.driven_actuators = [servo.actuator.id for servo in self._servos]
        self._rollers = tyres.RollerCarriers(layout.rollers, context.names)
        self._config = config
        self._emit = context.emit
        self._world = context.world
        self._timeout_ns = to_ns(config.command_timeout_s or 0)
        step_s = context.timestep_ns / NS_PER_S
        self._max_speed_step = (config.max_accel_mps2 or math.inf) * step_s
        self._max_turn_step = (config.max_turn_accel_radps2 or math.inf) * step_s
        self._goal = self._twist = _STILL
        self._expires_ns = NEVER_NS
        self._other_servos = self._servos
        self._can_idle = False
        if type(self).actuate is MobileBase.actuate:  # A subclass may have more to do at each step.
            self.compiled_servos = tuple(s for s in self._servos if isinstance(s, ServoLaw))
            self._other_servos = [s for s in self._servos if not isinstance(s, ServoLaw)]
            varies = any(servo.varies for servo in self._other_servos)
            self._can_idle = not (varies or self.steering or layout.rollers)
        self._targets_stale = True
        # The last command is kept until a shortfall of it has been reported.
        self._requested: TwistCommand | None = None
        self._skid: SkidCorrection | None = None
        if layout.skid:
            self._skid = SkidCorrection(layout.skid, context, abs(self.kinematics.wheels[0].y_m))
            context.watch(self._compensate_skidding)

    def check(self, payload: TwistCommand, scripted: bool) -> None:
        check_twist(payload)

    def receive(self, payload: TwistCommand, time_ns: int, scripted: bool) -> None:
        self._goal, reason = self._limited((payload.vx_mps, payload.vy_mps, payload.wz_radps))
        self._requested = payload
        if reason:
            self._emit(TwistLimited(payload, TwistCommand(*self._goal), reason))
        self._expires_ns = expiry_ns(time_ns, self._timeout_ns, scripted)
        self.idle_until_ns = 0

    def actuate(self, controls: Controls, time_ns: int) -> None:
        if time_ns >= self._expires_ns:
            self._goal = _STILL
            self._expires_ns = NEVER_NS
        if self._twist != self._goal:
            self._twist = self._ramped()
            self._targets_stale = True
        if self._targets_stale or self.steering:
            self._set_targets()
        for servo in self._other_servos:
            servo.write(controls)
        self._rollers.keep_at_the_bottom(controls)
        if self._can_idle and self._twist == self._goal:
            self.idle_until_ns = self._expires_ns

    def stop(self, time_ns: int) -> None:
        self._goal = _STILL
        self.idle_until_ns = 0

    def after_a_jolt(self) -> None:
        """Restart the ramp from rest, and reset the servos."""
        self._twist = _STILL
        self._targets_stale = True
        self.idle_until_ns = 0
        for servo in self._servos:
            servo.restart(self._world)

    def _steering_angles(self) -> list[float]:
        return [self._world.qpos.item(servo.joint.qpos) for servo in self.steering]

    def _set_targets(self) -> None:
        twist = self._skid.corrected(self._twist) if self._skid else self._twist
        speeds, angles = self.kinematics.inverse(twist, self._steering_angles())
        for servo, target in zip(self._servos, speeds + angles, strict=True):
            servo.target = min(max(target, servo.actuator.lowest), servo.actuator.highest)
        self._targets_stale = False

    def _limited(self, twist: Twist) -> tuple[Twist, str]:
        """Give the twist within the base's limits, and the reason if it differs.

        The whole twist is slowed down, so that the path keeps its shape.
        """
        excess = self._excess(twist)
        clamped = ""
        if self._config.separate_limits or math.inf in excess.values():
            speed, turn = (max(factor, 1) for factor in excess.values())
            twist = twist[0] / speed, twist[1] / speed, twist[2] / turn
            clamped = "; ".join(f"it is over {key}" for key, f in excess.items() if f > 1 + 1e-9)
        (vx, vy, wz), reason = self.kinematics.feasible(twist)
        reason = "; ".join(filter(None, (clamped, reason)))
        excess = self._excess((vx, vy, wz))
        speeds, _ = self.kinematics.inverse((vx, vy, wz), ())
        for servo, speed in zip(self.wheels, speeds, strict=True):
            limit = abs(servo.actuator.highest if speed > 0 else servo.actuator.lowest)
            excess[f'the speed limit of "{servo.joint.name}"'] = abs(speed) / max(limit, 1e-12)
        limit_name, factor = max(excess.items(), key=lambda item: item[1])
        if factor <= 1 + 1e-9:
            return (vx, vy, wz), reason
        reason = "; ".join(filter(None, (reason, f"it is over {limit_name}")))
        return (vx / factor, vy / factor, wz / factor), reason

    def _excess(self, twist: Twist) -> dict[str, float]:
        """Give the speed and then the rate of turn as multiples of their limits, by the keys."""
        vx, vy, wz = twist
        config = self._config
        key = "max_speed_mps"
        limit_mps = config.max_speed_mps or math.inf
        if vx < 0 and config.max_reverse_mps is not None:
            key = "max_reverse_mps"
            limit_mps = config.max_reverse_mps
        return {
            key: math.hypot(vx, vy) / limit_mps if limit_mps else math.inf,
            "max_turn_radps": abs(wz) / (config.max_turn_radps or math.inf),
        }

    def _ramped(self) -> Twist:
        """Give the twist one step nearer to the goal, within the limits on acceleration."""
        vx, vy, wz = self._twist
        gx, gy, gz = self._goal
        speed_steps = math.hypot(gx - vx, gy - vy) / self._max_speed_step
        turn_steps = abs(gz - wz) / self._max_turn_step
        steps = max(speed_steps, turn_steps)
        if not steps > 1:
            return self._goal
        if self._config.separate_limits:
            speed_steps = max(speed_steps, 1)
            turn = wz + (gz - wz) / max(turn_steps, 1)
            return vx + (gx - vx) / speed_steps, vy + (gy - vy) / speed_steps, turn
        return vx + (gx - vx) / steps, vy + (gy - vy) / steps, wz + (gz - wz) / steps

    def _compensate_skidding(self, world: WorldView) -> None:
        """Update the skid correction, and report once if the base cannot turn as commanded."""
        assert self._skid
        if not self._skid.observe(world, self._twist):
            return
        self._targets_stale = True
        self.idle_until_ns = 0
        achieved = self._skid.shortfall()
        if achieved and self._requested:
            reason = "it skids, and its wheels have too little speed, effort or grip to turn faster"
            self._emit(TwistLimited(self._requested, TwistCommand(*achieved), reason))
            self._requested = None
