"""The `fibril_sim/joint_drive` device takes position, velocity, effort or impedance targets."""

import math
from typing import Any, Literal

from ...core.data.config import Config, Names, NonNegative, Positive
from ...core.data.samples import JOINT_COMMAND, JOINT_DRIVE_STATUS, JointCommand, JointDriveStatus
from ...core.data.time import NEVER_NS, expiry_ns, to_ns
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
    """Sets which joints a drive controls, and in which mode.

    `kp` and `kd` are the default stiffness and damping in impedance mode. The other modes use
    `gains`. `max_speed` is for a drive that is to be slower than its joints' own limits.
    """

    joints: Names
    mode: Literal["position", "velocity", "effort", "impedance"]
    out_of_range: Literal["reject", "clamp"] = "reject"
    command_timeout_s: Positive | None = None
    max_speed: Positive | None = None
    gains: Gains = Gains()
    arrival: ArrivalConfig = ArrivalConfig()
    stall: StallConfig = StallConfig()
    kp: NonNegative = 0.0
    kd: NonNegative = 0.0
    limits: Limits = {}
    take_over: bool = False


class JointDrive(Device):
    """Drives each joint to its latest target, and reports what becomes of that target."""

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
            return declare_actuators(builder, config, config.mode, max_speed=config.max_speed)
        if config.max_speed:
            raise BadInputError("in impedance mode, damping limits the speed", "max_speed")
        if config.gains.kp or config.gains.kv:
            raise BadInputError("in impedance mode, write kp and kd beside mode", "gains")
        return tuple(with_damper(builder, a) for a in declare_actuators(builder, config, "effort"))

    def __init__(self, config: JointDriveConfig, context: DeviceContext) -> None:
        self._config = config
        self._emit = context.emit
        self._world = context.world
        self.driven_actuators = [actuator.id for actuator in context.declared]
        self.can_hold = config.mode in ("position", "velocity")
        self._impedance_servos: dict[str, ImpedanceServo] = {}
        self._servos: dict[str, Servo] = {}
        for actuator in context.declared:
            if config.mode == "impedance":
                impedance_servo = ImpedanceServo(actuator, context, config.kp, config.kd)
                self._servos[actuator.joint] = impedance_servo
                self._impedance_servos[actuator.joint] = impedance_servo
                self.driven_actuators += [actuator.damper, actuator.damper + 1]
            else:
                self._servos[actuator.joint] = make_servo(config.mode, actuator, context)
        driven = {s.joint.id for s in self._servos.values()}
        leader_of = leaders(context.model)
        # ros2_control sends a target for a mimic joint too. Its leader already decides that.
        self._followers = {j.name for j in context.names.joints() if leader_of.get(j.id) in driven}
        self._timeout_ns = to_ns(config.command_timeout_s or 0)
        self._expires_ns = NEVER_NS
        self._arrivals: dict[str, Arrival] = {}
        # Each joint's requested value is kept until the joint arrives.
        self._awaiting_arrival: dict[str, float] = {}
        self._stalls = {name: Stall(config.stall) for name in self._servos}
        # Each joint's requested value is kept until the joint stalls.
        self._not_stalled: dict[str, float] = {}
        if self.can_hold:
            context.watch(self._watch_stalls)
        context.watch(self._watch_arrivals)

    def check(self, payload: JointCommand, scripted: bool) -> None:
        for name, value in payload.targets.items():
            if name not in self._servos and name not in self._followers:
                raise InputRefusedError(unknown("joint", name, self._servos))
            if not math.isfinite(value):
                raise InputRefusedError(f'the target of "{name}" is {value}')
        if self._impedance_servos:
            return check_impedance(payload)
        if payload.velocities or payload.efforts or payload.kp or payload.kd:
            raise InputRefusedError("only a drive in impedance mode takes more than targets")
        if scripted and self._config.out_of_range == "reject":
            faults = self._range_faults(payload)
            if faults:
                raise InputRefusedError("; ".join(faults.values()))

    def receive(self, payload: JointCommand, time_ns: int, scripted: bool) -> None:
        for name, impedance_servo in self._impedance_servos.items():
            if name in payload.targets:
                impedance_servo.take(payload, name)
        if self._impedance_servos or self._accept(payload):
            self._expires_ns = expiry_ns(time_ns, self._timeout_ns, scripted)

    def _accept(self, payload: JointCommand) -> bool:
        """Set the targets and report on each. Give False if the command is rejected."""
        faults = self._range_faults(payload)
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
            servo.target = target
            self._not_stalled[name] = value
            state: Any = "clamped" if name in faults else "accepted"
            self._emit(JointDriveStatus(name, state, value, servo.target, faults.get(name, "")))
            if self._config.mode == "position":
                self._awaiting_arrival[name] = value
                if name not in self._arrivals or self._arrivals[name].target != servo.target:
                    self._arrivals[name] = Arrival(self._config.arrival, servo.target)
        return not rejected

    def actuate(self, controls: Controls, time_ns: int) -> None:
        for servo in self._servos.values():
            if time_ns >= self._expires_ns:
                servo.relax()
            servo.write(controls)

    def stop(self, time_ns: int) -> None:
        for servo in self._servos.values():
            servo.relax()
            if self._config.mode == "position":
                servo.target = self._world.qpos.item(servo.joint.qpos)
        self._awaiting_arrival.clear()
        self._not_stalled.clear()

    def after_a_jolt(self) -> None:
        for servo in self._servos.values():
            servo.restart(self._world)

    def _range_faults(self, command: JointCommand) -> dict[str, str]:
        """Give a reason for each target that is out of range, by joint name."""
        faults = {}
        for name, value in command.targets.items():
            if servo := self._servos.get(name):
                lowest = servo.actuator.lowest
                highest = servo.actuator.highest
                if not lowest - _ROUNDING <= value <= highest + _ROUNDING:
                    faults[name] = f'{value:g} is outside {lowest:g} to {highest:g} for "{name}"'
        return faults

    def _watch_arrivals(self, world: WorldView) -> None:
        """Report each joint that has settled at its target, once for each command."""
        for name, arrival in self._arrivals.items():
            joint = self._servos[name].joint
            position = world.qpos.item(joint.qpos)
            speed = world.qvel.item(joint.dof)
            if arrival.observe(position, speed, world.time_ns) and name in self._awaiting_arrival:
                requested = self._awaiting_arrival.pop(name)
                self._emit(JointDriveStatus(name, "arrived", requested, arrival.target))

    def _watch_stalls(self, world: WorldView) -> None:
        """Report each joint that should move but stands still, once for each command."""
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
