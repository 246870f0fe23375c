"""Turns a joint's SI target into its actuator's control, step by step.

A servo learns its load from the effort that did not become acceleration. That gives an added servo
the integral action of a real one, with nothing to wind up while its effort is at the limit. It also
lets any servo keep to a speed: it asks for no more than the load and what closes the gap.
"""

import math

import mujoco

from ..core.device import DeviceContext
from ..core.time import NS_PER_S
from ..core.world import Controls
from .actuators import Actuator, Mode, Tuning


def clip(value: float, limit: float) -> float:
    return -limit if value < -limit else limit if value > limit else value


class Servo:
    """Passes the target on."""

    varies = False  # Whether `write` has work to do while the target stays the same.

    def __init__(self, actuator: Actuator, context: DeviceContext) -> None:
        self.actuator, self.joint = actuator, context.names.joint(actuator.joint)
        self.target = 0.0
        self._control = int(context.model.actuator_ctrladr[actuator.id])

    def write(self, controls: Controls) -> None:
        controls.ctrl[self._control] = self.target * self.actuator.scale


class _LearningServo(Servo):
    varies = True

    def __init__(self, actuator: Actuator, context: DeviceContext, tuning: Tuning) -> None:
        super().__init__(actuator, context)
        self._tuning, self._step_s = tuning, context.timestep_ns / NS_PER_S
        self._damping = float(context.model.dof_damping[self.joint.dof])
        self._speed = context.world.qvel.item(self.joint.dof)
        self._effort = 0.0  # As the last step began.
        self._load = 0.0

    def _learn(self, speed: float, give: float = 0.0) -> float:
        """Gives the last step's load. `give` is the effort that the spring lost within the step."""
        actuator, tuning, change = self.actuator, self._tuning, speed - self._speed
        effort = clip(self._effort, actuator.effort_limit)
        if effort == self._effort:  # Below its limit, the integrator lets it yield within the step.
            effort -= actuator.kv * change + give
        load = effort - tuning.inertia * change / self._step_s - self._damping * speed
        self._load = clip(self._load + (load - self._load) * tuning.learning, tuning.most_load)
        self._speed = speed
        return load

    def _governed(self, effort: float, speed: float, direction: float, most_speed: float) -> float:
        """At most the effort that takes the joint to a speed, in the direction 1 or -1."""
        gain, ahead = self._tuning.speed_gain, speed * direction
        spare = gain * (most_speed - ahead) + self._damping * most_speed
        # A light joint that is held would otherwise take seconds to build up its push.
        if ahead < self._tuning.blocked_share * most_speed:
            spare = max(spare, self._tuning.learning * abs(self._load))
        return direction * min(effort * direction, self._load * direction + spare)


class _VelocityServo(_LearningServo):
    def __init__(self, actuator: Actuator, context: DeviceContext, tuning: Tuning) -> None:
        super().__init__(actuator, context, tuning)
        self._friction = float(context.model.dof_frictionloss[self.joint.dof])

    def write(self, controls: Controls) -> None:
        speed, kv, target = controls.qvel.item(self.joint.dof), self.actuator.kv, self.target
        self._learn(speed)
        if self.actuator.effort_limit == math.inf:
            self._load = clip(
                self._load, kv * (abs(target) + self._tuning.unlimited_slip) + self._friction
            )
        control = target + (self._load + self._damping * target) / kv
        controls.ctrl[self._control], self._effort = control, kv * (control - speed)


class _EffortServo(_LearningServo):
    def write(self, controls: Controls) -> None:
        speed, limit = controls.qvel.item(self.joint.dof), self.actuator.speed_limit
        self._learn(speed)
        effort = self._governed(self._governed(self.target, speed, 1, limit), speed, -1, limit)
        self._effort = clip(effort, self.actuator.effort_limit)
        controls.ctrl[self._control] = self._effort * self.actuator.scale


class _PositionServo(_LearningServo):
    """Goes no faster than its velocity limit, nor than lets it stop with the effort that it has."""

    def __init__(self, actuator: Actuator, context: DeviceContext, tuning: Tuning) -> None:
        super().__init__(actuator, context, tuning)
        self._load = clip(context.world.bias_efforts.item(self.joint.dof), tuning.most_load)
        self._effort = self._load
        is_implicit = context.model.opt.integrator == mujoco.mjtIntegrator.mjINT_DISCRETE
        self._give_per_speed = actuator.kp * self._step_s if is_implicit else 0.0
        self._saturated_for: float | None = None  # The last target for which its effort ran out.

    def write(self, controls: Controls) -> None:
        actuator, target = self.actuator, self.target
        position, speed = controls.qpos.item(self.joint.qpos), controls.qvel.item(self.joint.dof)
        load = self._learn(speed, self._give_per_speed * speed)
        if abs(speed) > actuator.speed_limit and (self._load - load) * speed > 0:
            self._load = clip(load, self._tuning.most_load)  # What it pushed against has given way.
        error, direction = target - position, math.copysign(1, target - position)
        wanted = actuator.kp * error - actuator.kv * speed
        if actuator.added:
            wanted += self._load
        if abs(wanted) > actuator.effort_limit:
            self._saturated_for = target
        most_speed = actuator.speed_limit
        if actuator.added or self._saturated_for == target:  # An own servo is otherwise left alone.
            most_speed = min(most_speed, self._stopping_speed(abs(error), direction))
        give = self._give_per_speed * speed
        self._effort = self._governed(wanted - give, speed, direction, most_speed) + give
        lead = self._load if actuator.added else 0.0
        setpoint = target + (lead + self._effort - wanted) / actuator.kp
        controls.ctrl[self._control] = setpoint * actuator.scale

    def _stopping_speed(self, distance: float, direction: float) -> float:
        if (limit := self.actuator.effort_limit) == math.inf:
            return math.inf
        spare = max(limit + min(0.0, self._load * direction), self._tuning.least_spare * limit)
        return math.sqrt(2 * self._tuning.braking * spare * distance)


_KINDS = {"position": _PositionServo, "velocity": _VelocityServo, "effort": _EffortServo}


def make_servo(mode: Mode, actuator: Actuator, context: DeviceContext) -> Servo:
    if actuator.tuning:
        servo: Servo = _KINDS[mode](actuator, context, actuator.tuning)
    else:
        servo = Servo(actuator, context)
    if mode == "position":
        servo.target = context.world.qpos.item(servo.joint.qpos)
    return servo
