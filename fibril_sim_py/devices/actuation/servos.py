"""Turns a joint's SI target into its actuator's control, step by step.

A servo estimates its load from the effort that did not become acceleration. That gives an added
servo the integral action of a real one, with nothing to wind up while its effort is at the limit.
It also lets any servo keep to a speed limit: it asks for no more than the load, plus the effort
that closes the gap in speed.
"""

import math

import mujoco

from ...core.data.model_source import RampLimits
from ...core.data.time import NS_PER_S
from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.device import DeviceContext
from .declare import Actuator, Mode, Tuning
from .ramps import Ramp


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
        self._expected_load = 0.0  # The estimate of the load has caught up with this much of it.
        self._rates = 0.0, 0.0
        self._control = int(context.model.actuator_ctrladr[actuator.id])

    def aim(self, position: float, speed: float = 0.0, acceleration: float = 0.0) -> None:
        """Set the setpoint of a servo from `make_follower`.

        A setpoint beyond the joint's travel stands still at the end of that travel.
        """
        self.target = min(max(position, self.actuator.lowest), self.actuator.highest)
        self._rates = (speed, acceleration) if self.target == position else (0.0, 0.0)

    def write(self, controls: Controls) -> None:
        """Write the actuator's control for the next step."""
        controls.ctrl[self._control] = self.target * self.actuator.scale

    def relax(self) -> None:
        """Go to the target that applies once commands have timed out."""
        self.target = 0.0

    def restart(self, world: WorldView) -> None:
        """Forget the load that has been estimated, and start from the joint's present state."""


class _DisturbanceObserverServo(Servo):
    """Estimates the load on a joint, and detects when the joint is blocked."""

    varies = True

    def __init__(self, actuator: Actuator, context: DeviceContext, tuning: Tuning) -> None:
        super().__init__(actuator, context)
        self._tuning = tuning
        self._step_s = context.timestep_ns / NS_PER_S
        self._damping = float(context.model.dof_damping[self.joint.dof])
        self._speed = context.world.qvel.item(self.joint.dof)
        limits = actuator.effort_limit, actuator.speed_limit
        self._constants = *limits, actuator.kv, tuning.inertia, tuning.learning, tuning.max_load
        self._effort = 0.0  # The effort at the start of the last step.
        self._load = 0.0
        self._still_steps = 0
        # While blocked, its effort grows by a share, or a light joint would take long to push hard.
        self._is_blocked = False

    def _learn(self, speed: float, give: float = 0.0) -> None:
        """Update the estimate of the load from the last step's change of speed.

        `give` is the effort that the spring lost within that step.
        """
        effort_limit, speed_limit, kv, inertia, learning, max_load = self._constants
        effort = self._effort
        change = speed - self._speed
        old_load = self._load
        if -effort_limit <= effort <= effort_limit:  # Unsaturated, it yields within the step.
            effort -= kv * change + give
        else:
            effort = clip(effort, effort_limit)
        load = effort - inertia * change / self._step_s - self._damping * speed
        has_given_way = abs(speed) > speed_limit and (old_load - load) * speed > 0
        if not has_given_way:
            load = old_load + (load - old_load) * learning
        self._load = load if -max_load <= load <= max_load else clip(load, max_load)
        self._speed = speed

    def restart(self, world: WorldView) -> None:
        self._speed = world.qvel.item(self.joint.dof)
        self._still_steps = 0
        self._is_blocked = False
        self._assume_gravity_load(world)

    def _assume_gravity_load(self, world: WorldView) -> None:
        """Start the estimate at the joint's weight, so that it does not sag in the meantime."""
        weight = world.bias_efforts.item(self.joint.dof)
        self._effort = self._load = clip(weight, self._tuning.max_load)

    def _detect_blocking(self, speed: float, wanted_speed: float) -> None:
        """Count the steps for which the joint is nearly still. After enough, it is blocked."""
        is_still = abs(speed) < self._tuning.blocked_share * wanted_speed
        self._still_steps = self._still_steps + 1 if is_still else 0
        self._is_blocked = self._still_steps >= self._tuning.blocked_steps

    def _speed_limited(
        self, effort: float, speed: float, direction: float, max_speed: float
    ) -> float:
        """Cap an effort at what takes the joint to `max_speed`, in the direction 1 or -1."""
        gain = self._tuning.speed_gain
        ahead = speed * direction
        spare = gain * (max_speed - ahead) + self._damping * max_speed
        if self._is_blocked:
            spare = max(spare, self._tuning.growth * abs(self._load))
        return direction * min(effort * direction, self._load * direction + spare)


class VelocityServo(_DisturbanceObserverServo):
    """Holds a joint at a target speed, whatever its load.

    `ServoBank` repeats the usual path of `write` on arrays.
    """

    def __init__(self, actuator: Actuator, context: DeviceContext, tuning: Tuning) -> None:
        super().__init__(actuator, context, tuning)
        self._friction = float(context.model.dof_frictionloss[self.joint.dof])
        self._assume_gravity_load(context.world)
        self._free_load = self._load  # The load when the joint last followed its target.
        self._last_target = 0.0
        is_limited = context.model.jnt_limited[self.joint.id]
        self._stops = context.model.jnt_range[self.joint.id].tolist() if is_limited else None
        self._approach_s = 2 * tuning.inertia / actuator.kv
        self._dof = self.joint.dof
        self._kv = actuator.kv
        self._blocked_share = tuning.blocked_share
        self._max_slip = tuning.unlimited_slip if actuator.effort_limit == math.inf else math.inf

    def write(self, controls: Controls) -> None:
        speed = controls.qvel.item(self._dof)
        kv = self._kv
        target = self.target
        self._learn(speed)
        if self._stops:
            target = self._short_of_stops(target, controls.qpos.item(self.joint.qpos), self._stops)
        if self._still_steps or abs(speed) < self._blocked_share * abs(target):
            self._push_if_blocked(speed, target)
        if not self._still_steps:
            self._free_load = self._load
        self._last_target = target
        if self._max_slip < math.inf:
            self._load = clip(self._load, kv * (abs(target) + self._max_slip) + self._friction)
        control = target + (self._load + self._damping * target) / kv
        controls.ctrl[self._control] = control
        self._effort = kv * (control - speed)

    def _push_if_blocked(self, speed: float, target: float) -> None:
        """Push harder against whatever blocks the joint, until the target stops or reverses."""
        if self._is_blocked and target * self._last_target <= 0:  # It is told to stop pushing.
            self._load = self._free_load
            self._still_steps = 0
        self._detect_blocking(speed, abs(target))
        if self._is_blocked and abs(self._load) < self._tuning.hardest_push * self._tuning.inertia:
            increase = self._tuning.growth * self._tuning.learning * self._load
            self._load += math.copysign(increase, target)

    def _short_of_stops(self, target: float, position: float, stops: list[float]) -> float:
        """Reduce the target speed near the end of the travel, so as not to push on the stop."""
        lowest, highest = ((stop - position) / self._approach_s for stop in stops)
        return min(max(target, min(lowest, 0.0)), max(highest, 0.0))


class _EffortServo(_DisturbanceObserverServo):
    """Applies a target effort, but no more than keeps the joint within its velocity limit."""

    def write(self, controls: Controls) -> None:
        speed = controls.qvel.item(self.joint.dof)
        limit = self.actuator.speed_limit
        self._learn(speed)
        self._detect_blocking(speed, limit)
        effort = self._speed_limited(self.target, speed, 1, limit)
        effort = self._speed_limited(effort, speed, -1, limit)
        self._effort = clip(effort, self.actuator.effort_limit)
        controls.ctrl[self._control] = self._effort * self.actuator.scale


class _PositionServo(_DisturbanceObserverServo):
    """Moves a joint to a target position.

    It goes no faster than its velocity limit, nor faster than it can stop from with the effort that
    it has.
    """

    def __init__(self, actuator: Actuator, context: DeviceContext, tuning: Tuning) -> None:
        super().__init__(actuator, context, tuning)
        self._assume_gravity_load(context.world)
        is_implicit = context.model.opt.integrator == mujoco.mjtIntegrator.mjINT_DISCRETE
        self._give_per_speed = actuator.kp * self._step_s if is_implicit else 0.0
        self._saturated_for: float | None = None  # The last target for which its effort ran out.

    def write(self, controls: Controls) -> None:
        actuator = self.actuator
        target = self.target
        position = controls.qpos.item(self.joint.qpos)
        speed = controls.qvel.item(self.joint.dof)
        self._learn(speed, self._give_per_speed * speed)
        error = target - position
        direction = math.copysign(1, target - position)
        wanted = actuator.kp * error - actuator.kv * speed
        if actuator.added:
            wanted += self._load
        if abs(wanted) > actuator.effort_limit:
            self._saturated_for = target
        max_speed = actuator.speed_limit
        distance = abs(error) + max(0.0, self.beyond * direction)
        # The model's own servo is braked only once its effort has saturated.
        if actuator.added or self._saturated_for == target:
            max_speed = min(max_speed, self._stopping_speed(distance, direction))
        self._detect_blocking(speed, max_speed)
        give = self._give_per_speed * speed
        self._effort = self._speed_limited(wanted - give, speed, direction, max_speed) + give
        lead = self._load if actuator.added else 0.0
        setpoint = target + (lead + self._effort - wanted) / actuator.kp
        controls.ctrl[self._control] = setpoint * actuator.scale

    def _stopping_speed(self, distance: float, direction: float) -> float:
        """Give the highest speed from which the joint can stop within a distance."""
        limit = self.actuator.effort_limit
        if limit == math.inf:
            return math.inf
        spare = max(limit + min(0.0, self._load * direction), self._tuning.min_spare * limit)
        return math.sqrt(2 * self._tuning.braking * spare * distance)


class _FeedforwardServo(_PositionServo):
    """Follows a moving target without lag, by using the target's speed and acceleration.

    It limits its speed relative to that of the target.
    """

    def write(self, controls: Controls) -> None:
        actuator = self.actuator
        tuning = self._tuning
        target_speed, acceleration = self._rates
        position = controls.qpos.item(self.joint.qpos)
        speed = controls.qvel.item(self.joint.dof)
        give = self._give_per_speed * speed
        self._learn(speed, give)
        error = self.target - position
        direction = math.copysign(1, self.target - position)
        target_speed = clip(target_speed, self.max_speed)
        spring = actuator.kp * error - actuator.kv * speed
        wanted = spring + (actuator.kv + self._give_per_speed + self._damping) * target_speed - give
        if actuator.added:
            wanted += self._load
        catch_up_speed = self._stopping_speed(abs(error), direction) + target_speed * direction
        max_speed = clip(catch_up_speed, self.max_speed)
        self._detect_blocking(speed, max_speed)
        effort = self._speed_limited(wanted, speed, direction, max_speed)
        effort += (tuning.inertia + actuator.kv * self._step_s) * acceleration
        if self.feedforward or self._expected_load:
            effort += self.feedforward - self._expected_load
            if actuator.added:
                self._expected_load += (self.feedforward - self._expected_load) * tuning.learning
        if self.max_speed < math.inf:
            for sign in (1, -1):
                effort = self._speed_limited(effort, speed, sign, self.max_speed)
        self._effort = clip(effort, self.max_effort) + give
        setpoint = self.target + (self._effort - spring) / actuator.kp
        controls.ctrl[self._control] = setpoint * actuator.scale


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


_KINDS = {"position": _PositionServo, "velocity": VelocityServo, "effort": _EffortServo}


def make_servo(mode: Mode, actuator: Actuator, context: DeviceContext) -> Servo:
    """Make the servo for an actuator. A position servo starts at the joint's present position."""
    if actuator.tuning:
        servo: Servo = _KINDS[mode](actuator, context, actuator.tuning)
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
    servo = _FeedforwardServo(actuator, context, tuning) if tuning else Servo(actuator, context)
    servo.target = context.world.qpos.item(servo.joint.qpos)
    return servo
