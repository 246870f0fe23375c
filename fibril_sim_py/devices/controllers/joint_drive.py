"""`fibril_sim/joint_drive`: position, velocity, effort or impedance targets for some joints."""

import math
from typing import Any, Literal

from ...core.data.config import Config, Names, NonNegative, Positive
from ...core.data.samples import JOINT_COMMAND, JOINT_DRIVE_STATUS, JointCommand, JointDriveStatus
from ...core.data.time import NEVER_NS, to_ns
from ...core.physics.lookup import leaders
from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.arrival import Arrival, ArrivalConfig
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError, InputRefusedError, unknown
from ..actuation.declare import Actuator, Gains, Limits, declare_actuators
from ..actuation.impedance import ImpedanceServo, check_impedance, with_damper
from ..actuation.servos import Servo, make_servo
from ..actuation.stall import Stall, StallConfig

_ROUNDING = 1e-7  # USD keeps limits as 32-bit floats, and a target at the limit is in range.


class JointDriveConfig(Config, frozen=True, kw_only=True):
    joints: Names
    mode: Literal["position", "velocity", "effort", "impedance"]
    out_of_range: Literal["reject", "clamp"] = "reject"
    command_timeout_s: Positive | None = None
    gains: Gains = Gains()
    arrival: ArrivalConfig = ArrivalConfig()
    stall: StallConfig = StallConfig()
    kp: NonNegative = 0.0
    kd: NonNegative = 0.0
    limits: Limits = {}
    take_over: bool = False


class JointDrive(Device):
    config_type = JointDriveConfig
    declared_type = tuple[Actuator, ...]
    behaviour_revision = 2
    inputs = (JOINT_COMMAND,)
    outputs = (JOINT_DRIVE_STATUS,)
    looks_while_actuating = False

    @classmethod
    def declare(cls, config: JointDriveConfig, builder: ModelBuilder) -> tuple[Actuator, ...]:
        if config.command_timeout_s and config.mode == "position":
            raise BadInputError("a position drive holds its target for good", "command_timeout_s")
        if config.mode != "impedance":
            if config.kp or config.kd:
                raise BadInputError("kp and kd are for impedance mode; this one has gains", "mode")
            return declare_actuators(builder, config, config.mode)
        if config.gains.kp or config.gains.kv:
            raise BadInputError("in impedance mode, write kp and kd beside mode", "gains")
        return tuple(with_damper(builder, a) for a in declare_actuators(builder, config, "effort"))

    def __init__(self, config: JointDriveConfig, context: DeviceContext) -> None:
        self._config, self._emit, self._world = config, context.emit, context.world
        self.driven_actuators = [actuator.id for actuator in context.declared]
        self._springs: dict[str, ImpedanceServo] = {}
        self._servos: dict[str, Servo] = {}
        for actuator in context.declared:
            if config.mode == "impedance":
                spring = ImpedanceServo(actuator, context, config.kp, config.kd)
                self._servos[actuator.joint] = self._springs[actuator.joint] = spring
                self.driven_actuators += [actuator.damper, actuator.damper + 1]
            else:
                self._servos[actuator.joint] = make_servo(config.mode, actuator, context)
        driven, leader_of = {s.joint.id for s in self._servos.values()}, leaders(context.model)
        # ros2_control sends a target for a mimic joint too. Its leader already decides that.
        self._followers = {j.name for j in context.names.joints() if leader_of.get(j.id) in driven}
        self._timeout_ns = to_ns(config.command_timeout_s or 0)
        self._expires_ns = NEVER_NS
        self._arrivals: dict[str, Arrival] = {}
        self._unanswered: dict[str, float] = {}  # The requested value, until the joint arrives.
        self._stalls = {name: Stall(config.stall) for name in self._servos}
        self._not_stalled: dict[str, float] = {}  # The requested value, until the joint stalls.
        if config.mode in ("position", "velocity"):
            context.watch(self._watch_stalls)
        context.watch(self._watch_arrivals)

    def check(self, payload: JointCommand, scripted: bool) -> None:
        for name, value in payload.targets.items():
            if name not in self._servos and name not in self._followers:
                raise InputRefusedError(unknown("joint", name, self._servos))
            if not math.isfinite(value):
                raise InputRefusedError(f'the target of "{name}" is {value}')
        if self._springs:
            return check_impedance(payload)
        if payload.velocities or payload.efforts or payload.kp or payload.kd:
            raise InputRefusedError("only a drive in impedance mode takes more than targets")
        if scripted and self._config.out_of_range == "reject" and (faults := self._faults(payload)):
            raise InputRefusedError("; ".join(faults.values()))

    def receive(self, payload: JointCommand, time_ns: int, scripted: bool) -> None:
        for name, spring in self._springs.items():
            if name in payload.targets:
                spring.take(payload, name)
        if self._springs or self._accept(payload):
            held = scripted or not self._timeout_ns
            self._expires_ns = NEVER_NS if held else time_ns + self._timeout_ns

    def _accept(self, payload: JointCommand) -> bool:
        faults = self._faults(payload)
        rejected = bool(faults) and self._config.out_of_range == "reject"
        for name, value in payload.targets.items():
            if (servo := self._servos.get(name)) is None:
                continue
            if rejected:
                reason = faults.get(name) or next(iter(faults.values()))
                self._emit(JointDriveStatus(name, "rejected", value, servo.target, reason))
                continue
            target = min(max(value, servo.actuator.lowest), servo.actuator.highest)
            if abs(target - servo.target) > self._config.arrival.tolerance:
                self._stalls[name] = Stall(self._config.stall)
            servo.target, self._not_stalled[name] = target, value
            state: Any = "clamped" if name in faults else "accepted"
            self._emit(JointDriveStatus(name, state, value, servo.target, faults.get(name, "")))
            if self._config.mode == "position":
                self._unanswered[name] = value
                if name not in self._arrivals or self._arrivals[name].target != servo.target:
                    self._arrivals[name] = Arrival(self._config.arrival, servo.target)
        return not rejected

    def actuate(self, controls: Controls, time_ns: int) -> None:
        for servo in self._servos.values():
            if time_ns >= self._expires_ns:
                servo.relax()
            servo.write(controls)

    def after_a_jolt(self) -> None:
        for servo in self._servos.values():
            servo.start_afresh(self._world)

    def _faults(self, command: JointCommand) -> dict[str, str]:
        faults = {}
        for name, value in command.targets.items():
            if servo := self._servos.get(name):
                lowest, highest = servo.actuator.lowest, servo.actuator.highest
                if not lowest - _ROUNDING <= value <= highest + _ROUNDING:
                    faults[name] = f'{value:g} is outside {lowest:g} to {highest:g} for "{name}"'
        return faults

    def _watch_arrivals(self, world: WorldView) -> None:
        for name, arrival in self._arrivals.items():
            joint = self._servos[name].joint
            position, speed = world.qpos.item(joint.qpos), world.qvel.item(joint.dof)
            if arrival.observe(position, speed, world.time_ns) and name in self._unanswered:
                requested = self._unanswered.pop(name)
                self._emit(JointDriveStatus(name, "arrived", requested, arrival.target))

    def _watch_stalls(self, world: WorldView) -> None:
        config = self._config
        for name, requested in list(self._not_stalled.items()):
            servo = self._servos[name]
            position = world.qpos.item(servo.joint.qpos)
            if config.mode == "position":
                should_move = abs(servo.target - position) > config.arrival.tolerance
            else:
                should_move = abs(servo.target) > 2 * config.stall.speed
            if self._stalls[name].observe(position, should_move, world.time_ns):
                del self._not_stalled[name]
                reason = (
                    f'"{name}" stands at {position:.4g}: it is blocked, or its load is too heavy'
                )
                self._emit(JointDriveStatus(name, "stalled", requested, servo.target, reason))
