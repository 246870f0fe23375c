"""The wheel servos of a fleet, written all at once, with the bits that each would give alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.device import Batch
from .servos import Servo, VelocityServo

_STATE = ("target", "_speed", "_effort", "_load", "_free_load", "_last_target", "_still_steps")


def _clipped(values: NDArray[np.float64], limits: NDArray[np.float64]) -> Any:
    return np.minimum(np.maximum(values, -limits), limits)


class _Member(Servo):
    """Stands in for a servo whose state is a column of the bank."""

    def __init__(self, bank: "ServoBank", servo: VelocityServo) -> None:
        self.actuator, self.joint = servo.actuator, servo.joint
        self._bank, self._column = bank, len(bank.servos)

    @property
    def target(self) -> float:
        return float(self._bank.state[0, self._column])

    @target.setter
    def target(self, value: float) -> None:
        self._bank.state[0, self._column] = value

    def restart(self, world: WorldView) -> None:
        (servo := self._bank.lend(self._column)).restart(world)
        self._bank.state[:, self._column] = [getattr(servo, name) for name in _STATE]


class ServoBank(Batch):
    """Writes the controls of many wheel servos at once, with the same bits as each would alone.

    It handles only a wheel that follows its target. One that may be blocked runs its own `write`.
    """

    def __init__(self) -> None:
        self.servos: list[VelocityServo] = []

    def take(self, servo: Servo) -> Servo:
        """Gives what to use in its place."""
        if type(servo) is not VelocityServo or servo._stops:
            return servo
        member = _Member(self, servo)
        self.servos.append(servo)
        return member

    def close_ranks(self) -> None:
        def rows(*names: str) -> Any:
            return np.array([[getattr(servo, name) for servo in self.servos] for name in names])

        self.state, (self._dofs, self._controls) = rows(*_STATE), rows("_dof", "_control")
        self._constants = np.array([servo._constants for servo in self.servos]).T.copy()
        self._others = rows("_step_s", "_damping", "_blocked_share", "_friction", "_max_slip")

    def lend(self, column: int) -> VelocityServo:
        """The servo itself, brought up to date."""
        servo, values = self.servos[column], self.state[:, column].tolist()
        for name, value in zip(_STATE, values, strict=True):
            setattr(servo, name, value)
        return servo

    def actuate(self, controls: Controls, time_ns: int) -> None:
        if not self.servos:
            return
        target, last_speed, last_effort, known, _, _, still_steps = self.state
        effort_limit, speed_limit, kv, inertia, learning, max_load = self._constants
        step_s, damping, blocked_share, friction, max_slip = self._others
        speed = controls.qvel[self._dofs]
        pace, wanted = np.abs(speed), np.abs(target)
        unusual = np.flatnonzero(np.logical_or(still_steps, pace < blocked_share * wanted))
        lent = [(column, self.lend(column)) for column in unusual.tolist()]

        change, effort = speed - last_speed, _clipped(last_effort, effort_limit)
        effort = np.where(effort == last_effort, effort - (kv * change + 0.0), effort)
        load = effort - inertia * change / step_s - damping * speed
        has_given_way = (pace > speed_limit) & ((known - load) * speed > 0)
        learnt = _clipped(
            np.where(has_given_way, load, known + (load - known) * learning), max_load
        )
        load = _clipped(learnt, kv * (wanted + max_slip) + friction)
        controls.ctrl[self._controls] = control = target + (load + damping * target) / kv
        # The rows of _STATE from _speed to _last_target.
        self.state[1:6] = speed, kv * (control - speed), load, learnt, target

        for column, servo in lent:
            servo.write(controls)
            self.state[:, column] = [getattr(servo, name) for name in _STATE]
