"""Implements revision 1 of `fibril_sim/joint_drive`."""

import math
from typing import Any

from ...core.data.samples import JOINT_COMMAND, JOINT_DRIVE_STATUS, JointCommand, JointDriveStatus
from ...core.data.time import NEVER_NS, to_ns
from ...core.physics.lookup import leaders
from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.arrival import Arrival
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...devices.actuation.declare import Mode
from ...devices.controllers.joint_drive import JointDriveConfig
from ...errors import BadInputError, InputRefusedError, unknown
from .actuators import Actuator, declare_actuator
from .servos import make_servo

_ROUNDING = 1e-7  # USD keeps limits as 32-bit floats, and a target at the limit is in range.


def _mode(config: JointDriveConfig) -> Mode:
    if config.mode == "impedance":
        raise BadInputError("the first release's drive has no such mode", "mode")
    return config.mode


class JointDrive(Device):
    """Drives joints to position, velocity or effort targets, and answers each with a status."""

    config_type = JointDriveConfig
    inputs = (JOINT_COMMAND,)
    outputs = (JOINT_DRIVE_STATUS,)
    looks_while_actuating = False

    @classmethod
    def declare(cls, config: JointDriveConfig, builder: ModelBuilder) -> tuple[Actuator, ...]:
        return tuple(
            declare_actuator(builder, name, _mode(config), config.gains, "joints")
            for name in config.joints
        )

    def __init__(self, config: JointDriveConfig, context: DeviceContext) -> None:
        self._config = config
        self._emit = context.emit
        self._servos = {a.joint: make_servo(_mode(config), a, context) for a in context.declared}
        driven = {s.joint.id for s in self._servos.values()}
        leader_of = leaders(context.model)
        # ros2_control sends a target for a mimic joint too. Its leader already decides that.
        self._followers = {j.name for j in context.names.joints() if leader_of.get(j.id) in driven}
        self._timeout_ns = to_ns(config.command_timeout_s or 0)
        self._expires_ns = NEVER_NS
        self._arrivals: dict[str, Arrival] = {}
        self._unanswered: dict[str, float] = {}  # The requested value, until the joint arrives.
        context.watch(self._watch_arrivals)

    def check(self, payload: JointCommand, scripted: bool) -> None:
        for name, value in payload.targets.items():
            if name not in self._servos and name not in self._followers:
                raise InputRefusedError(unknown("joint", name, self._servos))
            if not math.isfinite(value):
                raise InputRefusedError(f'the target of "{name}" is {value}')
        if scripted and self._config.out_of_range == "reject" and (faults := self._faults(payload)):
            raise InputRefusedError("; ".join(faults.values()))

    def receive(self, payload: JointCommand, time_ns: int, scripted: bool) -> None:
        faults = self._faults(payload)
        rejected = bool(faults) and self._config.out_of_range == "reject"
        for name, value in payload.targets.items():
            if (servo := self._servos.get(name)) is None:
                continue
            if rejected:
                reason = faults.get(name) or next(iter(faults.values()))
                self._emit(JointDriveStatus(name, "rejected", value, servo.target, reason))
                continue
            servo.target = min(max(value, servo.actuator.lowest), servo.actuator.highest)
            state: Any = "clamped" if name in faults else "accepted"
            self._emit(JointDriveStatus(name, state, value, servo.target, faults.get(name, "")))
            if self._config.mode == "position":
                self._unanswered[name] = value
                if name not in self._arrivals or self._arrivals[name].target != servo.target:
                    self._arrivals[name] = Arrival(self._config.arrival, servo.target)
        if not rejected:
            held = scripted or not self._timeout_ns
            self._expires_ns = NEVER_NS if held else time_ns + self._timeout_ns

    def actuate(self, controls: Controls, time_ns: int) -> None:
        for servo in self._servos.values():
            if time_ns >= self._expires_ns:
                servo.target = 0.0
            servo.write(controls)

    def _faults(self, command: JointCommand) -> dict[str, str]:
        """Give a message for each joint whose target is out of range."""
        faults = {}
        for name, value in command.targets.items():
            if servo := self._servos.get(name):
                lowest = servo.actuator.lowest
                highest = servo.actuator.highest
                if not lowest - _ROUNDING <= value <= highest + _ROUNDING:
                    faults[name] = f'{value:g} is outside {lowest:g} to {highest:g} for "{name}"'
        return faults

    def _watch_arrivals(self, world: WorldView) -> None:
        for name, arrival in self._arrivals.items():
            joint = self._servos[name].joint
            position = world.qpos.item(joint.qpos)
            speed = world.qvel.item(joint.dof)
            if arrival.observe(position, speed, world.time_ns) and name in self._unanswered:
                requested = self._unanswered.pop(name)
                self._emit(JointDriveStatus(name, "arrived", requested, arrival.target))
