"""The `fibril_sim/gripper` device takes one joint to a position, with a limited effort."""

import math

from msgspec import structs

from ...core.data import commands
from ...core.data.commands import CancelGoal, GripperCommand
from ...core.data.config import Config, Name, Positive
from ...core.physics.actuators import actuators_on
from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...errors import InputRefusedError
from ..actuation.declare import Actuator, Gains, declare_actuator
from ..actuation.servos import make_follower
from ..actuation.stall import Stall, StallConfig
from .goals import Goals


class GripperConfig(Config, frozen=True, kw_only=True):
    """Sets a gripper's joint, its limits, and when a goal counts as reached.

    With `allow_stalling`, a goal also succeeds when the joint stalls, as it does on a grasped
    object. `default_effort` and `default_speed` are for a goal that gives none.
    """

    joint: Name
    max_effort: Positive | None = None
    max_speed: Positive | None = None
    default_effort: Positive | None = None
    default_speed: Positive | None = None
    goal_tolerance: Positive = 0.01
    allow_stalling: bool = False
    stall: StallConfig = StallConfig(after_s=1.0)
    gains: Gains = Gains()
    take_over: bool = False


class Gripper(Device):
    """Moves one joint to each goal's position, and ends the goal when it arrives or stalls."""

    config_type = GripperConfig
    declared_type = Actuator
    inputs = (commands.CANCEL_GOAL, commands.GRIPPER_COMMAND)
    outputs = (commands.GOAL_STATUS,)
    looks_while_actuating = False

    @classmethod
    def declare(cls, config: GripperConfig, builder: ModelBuilder) -> Actuator:
        gains = config.gains
        joint = builder.names.joint(config.joint, "joint")
        if config.take_over or not actuators_on(builder.model, joint.id):
            gains = structs.replace(gains, max_effort=gains.max_effort or config.max_effort)
        actuator = declare_actuator(
            builder,
            joint.name,
            "position",
            gains,
            "joint",
            take_over=config.take_over,
            follows=True,
        )
        if not actuator.tuning:
            builder.note(
                f'the actuator of "{joint.name}" is no plain servo, so no max_effort or max_speed '
                "can be kept; set take_over: true"
            )
        return actuator

    def __init__(self, config: GripperConfig, context: DeviceContext) -> None:
        self._config = config
        self._world = context.world
        self._servo = make_follower(context.declared, context)
        self.driven_actuators = [context.declared.id]
        self._goals = Goals(context.emit, lambda: {"position": self._position})
        self._start_move(GripperCommand(self._position))
        context.watch(self._check_progress)

    @property
    def _position(self) -> float:
        return self._world.qpos.item(self._servo.joint.qpos)

    def check(self, payload: GripperCommand | CancelGoal, scripted: bool) -> None:
        if isinstance(payload, GripperCommand) and (
            not math.isfinite(payload.position)
            or math.isnan(payload.max_effort + payload.max_speed)
        ):
            raise InputRefusedError(f"{payload} is not finite")

    def receive(self, payload: GripperCommand | CancelGoal, time_ns: int, scripted: bool) -> None:
        if isinstance(payload, GripperCommand):
            self._goals.begin(payload.goal)
            self._start_move(payload)
        elif self._goals.cancel(payload):
            self._start_move(GripperCommand(self._position))

    def actuate(self, controls: Controls, time_ns: int) -> None:
        self._servo.write(controls)

    def stop(self, time_ns: int) -> None:
        self._goals.stop()
        self._start_move(GripperCommand(self._position))

    def refuse(self, payload: GripperCommand | CancelGoal) -> None:
        self._goals.refuse(payload)

    def after_a_jolt(self) -> None:
        self._servo.restart(self._world)

    def _start_move(self, command: GripperCommand) -> None:
        """Aim the servo at a command's position, within the tightest of the limits that are set."""

        def tightest(*limits: float | None) -> float:
            return min((limit for limit in limits if limit and limit > 0), default=math.inf)

        config = self._config
        servo = self._servo
        servo.aim(command.position)
        effort = command.max_effort if command.max_effort > 0 else config.default_effort
        speed = command.max_speed if command.max_speed > 0 else config.default_speed
        servo.max_effort = tightest(effort, config.max_effort)
        servo.max_speed = tightest(speed, config.max_speed, servo.actuator.speed_limit)
        self._goal_position = command.position
        self._stall = Stall(config.stall)

    def _check_progress(self, world: WorldView) -> None:
        """End the running goal if the joint has arrived or stalled."""
        if self._goals.running is None:
            return
        config = self._config
        position = self._position
        has_arrived = abs(self._goal_position - position) < config.goal_tolerance
        if has_arrived or self._stall.observe(position, True, world.time_ns):
            self._goals.end(
                "succeeded" if has_arrived or config.allow_stalling else "aborted",
                ""
                if has_arrived
                else f"it stands at {position:.4g}, short of {self._goal_position:g}",
                effort=world.actuator_efforts.item(self._servo.joint.dof),
                stalled=not has_arrived,
                reached_goal=has_arrived,
            )
