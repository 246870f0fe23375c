"""Applies a spring and a damper to a joint at every step, as its commands set them.

A real motor's driver runs this law tens of times in one of our steps. Run once, it would make a
light joint chatter. So two actuators are added, which cancel each other as a step begins. One is a
damper, which the integrator lets yield within the step. At rest, and at a steady speed, they add
nothing.
"""

import mujoco
from msgspec import structs

from ...core.data.samples import JointCommand
from ...core.data.time import NS_PER_S
from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.device import DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...errors import InputRefusedError
from .declare import Actuator, add_bare_actuator
from .servos import Servo, make_servo

_LARGEST = 1e6


def with_damper(builder: ModelBuilder, motor: Actuator) -> Actuator:
    """Add the damper and the actuator that cancels it, and give the motor with the damper's id."""
    target = builder.model.joint(builder.names.joint(motor.joint).id).name
    damper = add_bare_actuator(builder, f"{motor.joint}/damper", target)
    first = builder.actuator_id()
    damper.gaintype = mujoco.mjtGain.mjGAIN_AFFINE
    damper.gainprm[:3] = (0, 0, -1)
    add_bare_actuator(builder, f"{motor.joint}/offset", target)
    return structs.replace(motor, damper=first)


def check_impedance(command: JointCommand) -> None:
    """Raise `InputRefusedError` if a value is out of range, or is for a joint with no target."""
    for field in command.__struct_fields__:
        minimum = 0 if field in ("kp", "kd") else -_LARGEST
        for name, value in getattr(command, field).items():
            if name not in command.targets:
                raise InputRefusedError(f'"{name}" is in {field}, and has no target')
            if not minimum <= value <= _LARGEST:
                raise InputRefusedError(
                    f'in {field}, "{name}" has {value}, outside {minimum:g} to {_LARGEST:g}'
                )


class ImpedanceServo(Servo):
    """Applies the impedance law to one joint. `target` is the spring's rest position."""

    varies = True

    def __init__(self, actuator: Actuator, context: DeviceContext, kp: float, kd: float) -> None:
        super().__init__(actuator, context)
        self.target = context.world.qpos.item(self.joint.qpos)
        self._motor = make_servo("effort", actuator, context)
        self._damper = int(context.model.actuator_ctrladr[actuator.damper])
        self._step_s = context.timestep_ns / NS_PER_S
        self._default_gains = kp, kd
        self._kp = kp
        self._kd = kd
        self._speed = self._effort = 0.0

    def take(self, command: JointCommand, name: str) -> None:
        """Take the setpoints and gains of joint `name`.

        A gain that is left out gets its default.
        """
        self.target = command.targets[name]
        self._speed = command.velocities.get(name, 0)
        self._effort = command.efforts.get(name, 0)
        self._kp = command.kp.get(name, self._default_gains[0])
        self._kd = command.kd.get(name, self._default_gains[1])

    def relax(self) -> None:
        """Drop the spring, target speed and feedforward effort, so that only damping is left."""
        self._kp = self._speed = self._effort = 0.0

    def write(self, controls: Controls) -> None:
        position = controls.qpos.item(self.joint.qpos)
        speed = controls.qvel.item(self.joint.dof)
        effort = self._kp * (self.target - position) + self._kd * (self._speed - speed)
        self._motor.target = min(
            max(effort + self._effort, self.actuator.lowest), self.actuator.highest
        )
        self._motor.write(controls)
        damping = self._kd + self._kp * self._step_s
        controls.ctrl[self._damper] = damping
        controls.ctrl[self._damper + 1] = damping * speed

    def restart(self, world: WorldView) -> None:
        self._motor.restart(world)
