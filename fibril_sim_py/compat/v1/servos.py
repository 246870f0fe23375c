"""Turns a joint's SI target into its actuator's control, step by step.

A model's own actuator gets the target as it is. An added one also gets the integral action of a
real servo, so that gravity and friction leave no lasting error.
"""

import math

from ...core.data.time import NS_PER_S
from ...core.physics.world_view import Controls
from ...core.plugin.device import DeviceContext
from ...devices.actuation.declare import Mode
from .actuators import Actuator

_INTEGRAL_RESPONSES = 5  # The integral's time constant, in time constants of the servo.


def clip(value: float, limit: float) -> float:
    return -limit if value < -limit else limit if value > limit else value


class Servo:
    """Passes the target on to the actuator, scaled to its control."""

    varies = False  # Whether `write` has work to do while the target stays the same.

    def __init__(self, actuator: Actuator, context: DeviceContext) -> None:
        self.actuator = actuator
        self.joint = context.names.joint(actuator.joint)
        self.target = 0.0
        self._control = int(context.model.actuator_ctrladr[actuator.id])
        self._step_s = context.timestep_ns / NS_PER_S
        self._trim = 0.0
        if actuator.added and actuator.response_s:
            self._trim_rate = self._step_s / (_INTEGRAL_RESPONSES * actuator.response_s)

    def write(self, controls: Controls) -> None:
        controls.ctrl[self._control] = self.target * self.actuator.scale


class _AddedVelocityServo(Servo):
    """Drives an added velocity actuator, with integral action and compensation for damping."""

    varies = True

    def __init__(self, actuator: Actuator, context: DeviceContext) -> None:
        super().__init__(actuator, context)
        self._expected = context.world.qvel.item(self.joint.dof)
        self._share = self._step_s / actuator.response_s
        self._boost = 1 + float(context.model.dof_damping[self.joint.dof]) / actuator.kv
        self._max_trim = float(context.model.dof_frictionloss[self.joint.dof]) / actuator.kv + 2

    def write(self, controls: Controls) -> None:
        # Integrating against the unloaded response, not the target, avoids an overshoot.
        error = self._expected - controls.qvel.item(self.joint.dof)
        self._expected += (self.target - self._expected) * self._share
        self._trim = clip(self._trim + error * self._trim_rate, abs(self.target) + self._max_trim)
        controls.ctrl[self._control] = self.target * self._boost + self._trim


class _PositionServo(Servo):
    """Moves its setpoint to the target no faster than the joint's velocity limit."""

    varies = True

    def __init__(self, actuator: Actuator, context: DeviceContext) -> None:
        super().__init__(actuator, context)
        self.target = self._setpoint = context.world.qpos.item(self.joint.qpos)
        self._max_step = actuator.speed_limit * self._step_s
        self._max_trim = 0.0
        if actuator.added:
            self._max_trim = min(actuator.effort_limit / actuator.kp, 0.5)
            load = context.world.bias_efforts.item(self.joint.dof)
            self._trim = clip(load / actuator.kp, self._max_trim)

    def write(self, controls: Controls) -> None:
        actuator = self.actuator
        gap = self.target - self._setpoint
        near = abs(gap) <= self._max_step
        self._setpoint = (
            self.target if near else self._setpoint + math.copysign(self._max_step, gap)
        )
        if actuator.added:
            # The servo's own effort, in units of position: what remains of it at rest is load.
            effort = self._setpoint - controls.qpos.item(self.joint.qpos)
            effort -= actuator.kv / actuator.kp * controls.qvel.item(self.joint.dof)
            if abs(effort + self._trim) < actuator.effort_limit / actuator.kp:
                self._trim = clip(self._trim + effort * self._trim_rate, self._max_trim)
        controls.ctrl[self._control] = (self._setpoint + self._trim) * actuator.scale


def make_servo(mode: Mode, actuator: Actuator, context: DeviceContext) -> Servo:
    if mode == "position":
        return _PositionServo(actuator, context)
    if mode == "velocity" and actuator.added:
        return _AddedVelocityServo(actuator, context)
    return Servo(actuator, context)
