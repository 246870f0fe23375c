"""Turns a joint's SI target into its actuator's control, step by step.

A servo learns its load from the effort that did not become acceleration. That gives an added servo
the integral action of a real one, with nothing to wind up while its effort is at the limit. It also
lets any servo keep to a speed: it asks for no more than the load and what closes the gap.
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
    return -limit if value < -limit else limit if value > limit else value


class Servo:
    """Passes the target on."""

    varies = False  # Whether `write` has work to do while the target stays the same.

    def __init__(self, actuator: Actuator, context: DeviceContext) -> None:
        self.actuator, self.joint = actuator, context.names.joint(actuator.joint)
        self.target = 0.0
        self.beyond = 0.0  # How much further a ramp will move the target.
        self.most_effort, self.most_speed = math.inf, actuator.speed_limit  # A follower's.
        self._rates = 0.0, 0.0
        self._control = int(context.model.actuator_ctrladr[actuator.id])

    def aim(self, position: float, speed: float = 0.0, acceleration: float = 0.0) -> None:
        """For a follower. A setpoint beyond the joint's travel stands still at its end."""
        self.target = min(max(position, self.actuator.lowest), self.actuator.highest)
        self._rates = (speed, acceleration) if self.target == position else (0.0, 0.0)

    def write(self, controls: Controls) -> None:
        controls.ctrl[self._control] = self.target * self.actuator.scale

    def relax(self) -> None:
        """Its commands have stopped coming."""
        self.target = 0.0

    def start_afresh(self, world: WorldView) -> None:
        """Forget what it has learnt."""


class _DisturbanceObserverServo(Servo):
    varies = True

    def __init__(self, actuator: Actuator, context: DeviceContext, tuning: Tuning) -> None:
        super().__init__(actuator, context)
        self._tuning, self._step_s = tuning, context.timestep_ns / NS_PER_S
        self._damping = float(context.model.dof_damping[self.joint.dof])
        self._speed = context.world.qvel.item(self.joint.dof)
        limits = actuator.effort_limit, actuator.speed_limit
        self._constants = *limits, actuator.kv, tuning.inertia, tuning.learning, tuning.most_load
        self._effort = 0.0  # As the last step began.
        self._load = 0.0
        self._still_steps = 0
        self._is_held = False  # Then its push grows by a share, or a light joint would take long.

    def _learn(self, speed: float, give: float = 0.0) -> None:
        """`give` is the effort that the spring lost within the last step."""
        effort_limit, speed_limit, kv, inertia, learning, most_load = self._constants
        effort, change, known = self._effort, speed - self._speed, self._load
        if -effort_limit <= effort <= effort_limit:  # Then it yields within the step.
            effort -= kv * change + give
        else:
            effort = clip(effort, effort_limit)
        load = effort - inertia * change / self._step_s - self._damping * speed
        has_given_way = abs(speed) > speed_limit and (known - load) * speed > 0
        if not has_given_way:
            load = known + (load - known) * learning
        self._load = load if -most_load <= load <= most_load else clip(load, most_load)
        self._speed = speed

    def start_afresh(self, world: WorldView) -> None:
        self._speed, self._still_steps, self._is_held = world.qvel.item(self.joint.dof), 0, False
        self._bear_the_weight(world)

    def _bear_the_weight(self, world: WorldView) -> None:
        """So that it does not sag while it first learns its load."""
        weight = world.bias_efforts.item(self.joint.dof)
        self._effort = self._load = clip(weight, self._tuning.most_load)

    def _note_stillness(self, speed: float, wanted_speed: float) -> None:
        is_still = abs(speed) < self._tuning.blocked_share * wanted_speed
        self._still_steps = self._still_steps + 1 if is_still else 0
        self._is_held = self._still_steps >= self._tuning.blocked_steps

    def _speed_limited(
        self, effort: float, speed: float, direction: float, most_speed: float
    ) -> float:
        """At most the effort that takes the joint to a speed, in the direction 1 or -1."""
        gain, ahead = self._tuning.speed_gain, speed * direction
        spare = gain * (most_speed - ahead) + self._damping * most_speed
        if self._is_held:
            spare = max(spare, self._tuning.growth * abs(self._load))
        return direction * min(effort * direction, self._load * direction + spare)


class VelocityServo(_DisturbanceObserverServo):
    """`ServoBank` repeats its usual path on arrays."""

    def __init__(self, actuator: Actuator, context: DeviceContext, tuning: Tuning) -> None:
        super().__init__(actuator, context, tuning)
        self._friction = float(context.model.dof_frictionloss[self.joint.dof])
        self._bear_the_weight(context.world)
        self._free_load = self._load  # As it was when the joint last followed its target.
        self._last_target = 0.0
        is_limited = context.model.jnt_limited[self.joint.id]
        self._stops = context.model.jnt_range[self.joint.id].tolist() if is_limited else None
        self._approach_s = 2 * tuning.inertia / actuator.kv
        self._dof, self._kv, self._blocked_share = self.joint.dof, actuator.kv, tuning.blocked_share
        self._most_slip = tuning.unlimited_slip if actuator.effort_limit == math.inf else math.inf

    def write(self, controls: Controls) -> None:
        speed, kv, target = controls.qvel.item(self._dof), self._kv, self.target
        self._learn(speed)
        if self._stops:
            target = self._short_of_stops(target, controls.qpos.item(self.joint.qpos), self._stops)
        if self._still_steps or abs(speed) < self._blocked_share * abs(target):
            self._push(speed, target)
        if not self._still_steps:
            self._free_load = self._load
        self._last_target = target
        if self._most_slip < math.inf:
            self._load = clip(self._load, kv * (abs(target) + self._most_slip) + self._friction)
        control = target + (self._load + self._damping * target) / kv
        controls.ctrl[self._control], self._effort = control, kv * (control - speed)

    def _push(self, speed: float, target: float) -> None:
        """Against what may be holding it."""
        if self._is_held and target * self._last_target <= 0:  # It is told to stop pushing.
            self._load, self._still_steps = self._free_load, 0
        self._note_stillness(speed, abs(target))
        if self._is_held and abs(self._load) < self._tuning.hardest_push * self._tuning.inertia:
            more = self._tuning.growth * self._tuning.learning * self._load
            self._load += math.copysign(more, target)

    def _short_of_stops(self, target: float, position: float, stops: list[float]) -> float:
        """It slows down as it comes to the end of its travel, and does not push there."""
        lowest, highest = ((stop - position) / self._approach_s for stop in stops)
        return min(max(target, min(lowest, 0.0)), max(highest, 0.0))


class _EffortServo(_DisturbanceObserverServo):
    def write(self, controls: Controls) -> None:
        speed, limit = controls.qvel.item(self.joint.dof), self.actuator.speed_limit
        self._learn(speed)
        self._note_stillness(speed, limit)
        effort = self._speed_limited(
            self._speed_limited(self.target, speed, 1, limit), speed, -1, limit
        )
        self._effort = clip(effort, self.actuator.effort_limit)
        controls.ctrl[self._control] = self._effort * self.actuator.scale


class _PositionServo(_DisturbanceObserverServo):
    """Goes no faster than its velocity limit, nor than lets it stop with the effort that it has."""

    def __init__(self, actuator: Actuator, context: DeviceContext, tuning: Tuning) -> None:
        super().__init__(actuator, context, tuning)
        self._bear_the_weight(context.world)
        is_implicit = context.model.opt.integrator == mujoco.mjtIntegrator.mjINT_DISCRETE
        self._give_per_speed = actuator.kp * self._step_s if is_implicit else 0.0
        self._saturated_for: float | None = None  # The last target for which its effort ran out.

    def write(self, controls: Controls) -> None:
        actuator, target = self.actuator, self.target
        position, speed = controls.qpos.item(self.joint.qpos), controls.qvel.item(self.joint.dof)
        self._learn(speed, self._give_per_speed * speed)
        error, direction = target - position, math.copysign(1, target - position)
        wanted = actuator.kp * error - actuator.kv * speed
        if actuator.added:
            wanted += self._load
        if abs(wanted) > actuator.effort_limit:
            self._saturated_for = target
        most_speed, distance = actuator.speed_limit, abs(error) + max(0.0, self.beyond * direction)
        if actuator.added or self._saturated_for == target:  # An own servo is otherwise left alone.
            most_speed = min(most_speed, self._stopping_speed(distance, direction))
        self._note_stillness(speed, most_speed)
        give = self._give_per_speed * speed
        self._effort = self._speed_limited(wanted - give, speed, direction, most_speed) + give
        lead = self._load if actuator.added else 0.0
        setpoint = target + (lead + self._effort - wanted) / actuator.kp
        controls.ctrl[self._control] = setpoint * actuator.scale

    def _stopping_speed(self, distance: float, direction: float) -> float:
        if (limit := self.actuator.effort_limit) == math.inf:
            return math.inf
        spare = max(limit + min(0.0, self._load * direction), self._tuning.least_spare * limit)
        return math.sqrt(2 * self._tuning.braking * spare * distance)


class _FeedforwardServo(_PositionServo):
    """Is told how its target moves, and so does not lag. It governs its speed relative to that."""

    def write(self, controls: Controls) -> None:
        actuator, tuning, (pace, acceleration) = self.actuator, self._tuning, self._rates
        position, speed = controls.qpos.item(self.joint.qpos), controls.qvel.item(self.joint.dof)
        self._learn(speed, give := self._give_per_speed * speed)
        error, direction = self.target - position, math.copysign(1, self.target - position)
        pace = clip(pace, self.most_speed)
        spring = actuator.kp * error - actuator.kv * speed
        wanted = spring + (actuator.kv + self._give_per_speed + self._damping) * pace - give
        if actuator.added:
            wanted += self._load
        catching_up = self._stopping_speed(abs(error), direction) + pace * direction
        self._note_stillness(speed, most_speed := clip(catching_up, self.most_speed))
        effort = self._speed_limited(wanted, speed, direction, most_speed)
        effort += (tuning.inertia + actuator.kv * self._step_s) * acceleration
        if self.most_speed < math.inf:
            for way in (1, -1):
                effort = self._speed_limited(effort, speed, way, self.most_speed)
        self._effort = clip(effort, self.most_effort) + give
        setpoint = self.target + (self._effort - spring) / actuator.kp
        controls.ctrl[self._control] = setpoint * actuator.scale


class _RampedServo(Servo):
    varies = True

    def __init__(
        self, inner: Servo, mode: Mode, limits: RampLimits, context: DeviceContext
    ) -> None:
        super().__init__(inner.actuator, context)
        step_s, self.target = context.timestep_ns / NS_PER_S, inner.target
        ramp = Ramp(limits, inner.actuator.speed_limit, step_s, inner.target)
        self._inner, self._ramp, self._mode = inner, ramp, mode
        self._shape = ramp.position_towards if mode == "position" else ramp.speed_towards

    def write(self, controls: Controls) -> None:
        self._inner.target = self._shape(self.target)
        self._inner.beyond = self.target - self._inner.target
        self._inner.write(controls)

    def start_afresh(self, world: WorldView) -> None:
        self._inner.start_afresh(world)
        if self._mode == "position":
            self._ramp.restart(world.qpos.item(self.joint.qpos))
        else:
            self._ramp.restart(speed := world.qvel.item(self.joint.dof), speed)


_KINDS = {"position": _PositionServo, "velocity": VelocityServo, "effort": _EffortServo}


def make_servo(mode: Mode, actuator: Actuator, context: DeviceContext) -> Servo:
    if actuator.tuning:
        servo: Servo = _KINDS[mode](actuator, context, actuator.tuning)
    else:
        servo = Servo(actuator, context)
    if mode == "position":
        servo.target = context.world.qpos.item(servo.joint.qpos)
    return _RampedServo(servo, mode, actuator.ramp, context) if actuator.ramp else servo


def make_follower(actuator: Actuator, context: DeviceContext) -> Servo:
    """A position servo that takes `aim`. Whoever plans its path keeps to the joint's ramps."""
    tuning = actuator.tuning
    servo = _FeedforwardServo(actuator, context, tuning) if tuning else Servo(actuator, context)
    servo.target = context.world.qpos.item(servo.joint.qpos)
    return servo
