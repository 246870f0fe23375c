"""Turns a joint's SI target into its actuator's control, step by step.

A servo estimates its load from the effort that did not become acceleration. That gives an added
servo the integral action of a real one, with nothing to wind up while its effort is at the limit.
It also lets any servo keep to a speed limit: it asks for no more than the load, plus the effort
that closes the gap in speed. Those laws are in `core/compiled/servo.c`.
"""

import math

import mujoco
from msgspec import structs

from ...core.compiled import ServoLaw
from ...core.data.model_source import RampLimits
from ...core.data.time import NS_PER_S
from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.device import DeviceContext
from .declare import Actuator, Mode, Tuning
from .ramps import Ramp

_LAWS = ("velocity", "effort", "position", "path")  # These are in the order of servo.c.


def clip(value: float, limit: float) -> float:
    """Clamp a value to the range from `-limit` to `limit`."""
    if value < -limit:
        return -limit
    return limit if value > limit else value


class Servo:
    """Writes the target to the actuator with only a scale. It is the base of the other servos."""

    varies = False  # Whether `write` has work to do while the target stays the same.

    def __init__(self, actuator: Actuator, context: DeviceContext) -> None:
        self.actuator = actuator
        self.joint = context.names.joint(actuator.joint)
        self.target = 0.0
        self.beyond = 0.0  # How much further a ramp will move the target.
        # Only a servo from `make_follower` uses these limits and rates.
        self.max_effort = math.inf
        self.max_speed = actuator.speed_limit
        self.feedforward = 0.0  # This is an effort.
        self.target_speed = self.acceleration = 0.0
        self._control = int(context.model.actuator_ctrladr[actuator.id])

    def aim(self, position: float, speed: float = 0.0, acceleration: float = 0.0) -> None:
        """Set the setpoint of a servo from `make_follower`.

        A setpoint beyond the joint's travel stands still at the end of that travel.
        """
        self.target = min(max(position, self.actuator.lowest), self.actuator.highest)
        rates = (speed, acceleration) if self.target == position else (0.0, 0.0)
        self.target_speed, self.acceleration = rates

    def write(self, controls: Controls) -> None:
        """Write the actuator's control for the next step."""
        controls.ctrl[self._control] = self.target * self.actuator.scale

    def relax(self) -> None:
        """Go to the target that applies once commands have timed out."""
        self.target = 0.0

    def restart(self, world: WorldView) -> None:
        """Forget the load that has been estimated, and start from the joint's present state."""


class _EstimatingServo(ServoLaw, Servo):
    """Estimates the load on a joint, and detects when the joint is blocked.

    Its law is one of four. "velocity" holds a speed, whatever the load. "effort" applies no more
    than keeps the joint within its speed limit. "position" goes no faster than that limit, nor than
    it can stop from. "path" follows a moving target without lag, by its speed and acceleration.
    """

    varies = True

    def __init__(
        self, law: str, actuator: Actuator, context: DeviceContext, tuning: Tuning
    ) -> None:
        Servo.__init__(self, actuator, context)
        model = context.model
        joint = self.joint
        self.law = _LAWS.index(law)
        # The law finds its joint and its actuator at these places in MuJoCo's arrays.
        self.qpos = joint.qpos
        self.dof = joint.dof
        self.ctrl = self._control
        for name in ("kp", "kv", "scale", "effort_limit", "speed_limit"):
            setattr(self, name, getattr(actuator, name))
        for name, value in structs.asdict(tuning).items():
            setattr(self, name, value)
        self.is_added = bool(actuator.added)
        self.step_s = context.timestep_ns / NS_PER_S
        self.damping = model.dof_damping[joint.dof]
        self.friction = model.dof_frictionloss[joint.dof]
        self.speed = context.world.qvel.item(joint.dof)
        self.saturated_for = math.nan
        if law != "effort":
            self._assume_gravity_load(context.world)
        if law == "velocity":
            self.free_load = self.load
            self.has_stops = bool(model.jnt_limited[joint.id])
            self.lowest_stop, self.highest_stop = model.jnt_range[joint.id]
            self.approach_s = 2 * tuning.inertia / actuator.kv
            self.max_slip = tuning.unlimited_slip if actuator.effort_limit == math.inf else math.inf
        elif model.opt.integrator == mujoco.mjtIntegrator.mjINT_DISCRETE:
            self.give_per_speed = actuator.kp * self.step_s

    def restart(self, world: WorldView) -> None:
        self.speed = world.qvel.item(self.joint.dof)
        self.still_steps = 0
        self.is_blocked = False
        self._assume_gravity_load(world)

    def _assume_gravity_load(self, world: WorldView) -> None:
        """Start the estimate at the joint's weight, so that it does not sag in the meantime."""
        self.effort = self.load = clip(world.bias_efforts.item(self.joint.dof), self.max_load)


class _RampedServo(Servo):
    """Passes each target through a `Ramp` to another servo, to limit acceleration and jerk."""

    varies = True

    def __init__(
        self, inner: Servo, mode: Mode, limits: RampLimits, context: DeviceContext
    ) -> None:
        super().__init__(inner.actuator, context)
        step_s = context.timestep_ns / NS_PER_S
        self.target = inner.target
        ramp = Ramp(limits, inner.actuator.speed_limit, step_s, inner.target)
        self._inner = inner
        self._ramp = ramp
        self._mode = mode
        self._next_target = ramp.position_towards if mode == "position" else ramp.speed_towards

    def write(self, controls: Controls) -> None:
        self._inner.target = self._next_target(self.target)
        self._inner.beyond = self.target - self._inner.target
        self._inner.write(controls)

    def restart(self, world: WorldView) -> None:
        self._inner.restart(world)
        if self._mode == "position":
            self._ramp.restart(world.qpos.item(self.joint.qpos))
        else:
            speed = world.qvel.item(self.joint.dof)
            self._ramp.restart(speed, speed)


def make_servo(mode: Mode, actuator: Actuator, context: DeviceContext) -> Servo:
    """Make the servo for an actuator. A position servo starts at the joint's present position."""
    if actuator.tuning:
        servo: Servo = _EstimatingServo(mode, actuator, context, actuator.tuning)
    else:
        servo = Servo(actuator, context)
    if mode == "position":
        servo.target = context.world.qpos.item(servo.joint.qpos)
    return _RampedServo(servo, mode, actuator.ramp, context) if actuator.ramp else servo


def make_follower(actuator: Actuator, context: DeviceContext) -> Servo:
    """Make a position servo that follows the setpoints that are given to `aim`.

    It has no ramp, so whoever plans its path must keep to the joint's acceleration and jerk limits.
    """
    tuning = actuator.tuning
    servo = (
        _EstimatingServo("path", actuator, context, tuning) if tuning else Servo(actuator, context)
    )
    servo.target = context.world.qpos.item(servo.joint.qpos)
    return servo
