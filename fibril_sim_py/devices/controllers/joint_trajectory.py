"""`fibril_sim/joint_trajectory`: follows trajectories as ros2_controllers does, within the step."""

import math
from collections.abc import Iterator, Sequence

from ...core.data import commands
from ...core.data.commands import CancelGoal, GoalStatus, JointTrajectory, TrajectoryPoint
from ...core.data.time import NS_PER_S
from ...core.physics.lookup import HINGE
from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ..actuation.declare import Actuator, declare_actuators
from ..actuation.servos import make_follower
from . import trajectory_validation as rules
from .goals import Goals
from .splines import Knot, Setpoint, Spline, integrated
from .trajectory_validation import JointTrajectoryConfig


def _shortest_turn(turn_rad: float) -> float:
    """Half a turn keeps its direction."""
    shortest = math.remainder(turn_rad, math.tau)
    return math.copysign(shortest, turn_rad) if math.pi - abs(shortest) < 1e-9 else shortest


class JointTrajectoryController(Device):
    config_type = JointTrajectoryConfig
    declared_type = tuple[Actuator, ...]
    inputs = (commands.CANCEL_GOAL, commands.JOINT_TRAJECTORY)
    outputs = (commands.GOAL_STATUS, commands.TRAJECTORY_STATE)
    looks_while_actuating = False

    @classmethod
    def declare(cls, config: JointTrajectoryConfig, builder: ModelBuilder) -> tuple[Actuator, ...]:
        rules.check_constraints(config)
        return declare_actuators(builder, config, "position", follows=True)

    def __init__(self, config: JointTrajectoryConfig, context: DeviceContext) -> None:
        self._config, self._emit, self._world = config, context.emit, context.world
        self._servos = [make_follower(actuator, context) for actuator in context.declared]
        self.driven_actuators = [actuator.id for actuator in context.declared]
        model, ids = context.model, [servo.joint.id for servo in self._servos]
        self._wraps = [model.jnt_type[i] == HINGE and not model.jnt_limited[i] for i in ids]
        self._goals = Goals(context.emit)
        self._hold(context.world.time_ns)

    def check(self, payload: JointTrajectory | CancelGoal, scripted: bool) -> None:
        if isinstance(payload, JointTrajectory):
            rules.check_trajectory(self._config, payload)

    def receive(self, payload: JointTrajectory | CancelGoal, time_ns: int, scripted: bool) -> None:
        if isinstance(payload, CancelGoal):
            if self._goals.cancel(payload):
                self._hold(time_ns)
        elif reason := rules.why_it_is_past(payload, time_ns):
            self._emit(GoalStatus(payload.goal, "rejected", reason, commands.OLD_HEADER_TIMESTAMP))
        else:
            self._goals.begin(payload.goal)
            self._follow(payload, time_ns)

    def actuate(self, controls: Controls, time_ns: int) -> None:
        if self._goals.running is not None:
            self._aim(setpoints := self._spline.at(time_ns))
            self._judge(setpoints, time_ns)
        for servo in self._servos:
            servo.write(controls)

    def after_a_jolt(self) -> None:
        for servo in self._servos:
            servo.start_afresh(self._world)

    def measure(self, world: WorldView) -> commands.TrajectoryState:
        since_s = (world.time_ns - self._start_ns) / NS_PER_S
        setpoints = self._spline.at(world.time_ns)
        return commands.TrajectoryState(
            self._config.joints,
            TrajectoryPoint(since_s, *zip(*setpoints, strict=True)),
            TrajectoryPoint(since_s, *self._state()),
            TrajectoryPoint(since_s, *zip(*self._errors(setpoints), strict=True)),
            self._goals.running or 0,
        )

    def _state(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        qpos, qvel, joints = self._world.qpos, self._world.qvel, [s.joint for s in self._servos]
        return tuple(qpos.item(j.qpos) for j in joints), tuple(qvel.item(j.dof) for j in joints)

    def _hold(self, time_ns: int) -> None:
        self._spline, self._start_ns = Spline([Knot(time_ns, self._state()[0])]), time_ns
        # What a continuous joint's own position is beyond the trajectory's.
        self._turns = [0.0] * len(self._servos)
        self._aim(self._spline.at(time_ns))

    def _aim(self, setpoints: Sequence[Setpoint]) -> None:
        for servo, turns, (at, *rates) in zip(self._servos, self._turns, setpoints, strict=True):
            servo.aim(at + turns, *rates)

    def _follow(self, trajectory: JointTrajectory, time_ns: int) -> None:
        config, desired = self._config, Knot(time_ns, *zip(*self._spline.at(time_ns), strict=True))
        knots = [
            desired if config.interpolate_from_desired_state else Knot(time_ns, *self._state())
        ]
        self._start_ns = trajectory.start_ns or time_ns
        named = {name: index for index, name in enumerate(trajectory.joints or config.joints)}
        places, zeros = [named.get(name) for name in config.joints], [0.0] * len(config.joints)

        def ordered(given: Sequence[float], others: Sequence[float]) -> list[float]:
            pairs = zip(places, others, strict=True) if given else ()
            return [other if place is None else given[place] for place, other in pairs]

        for point in trajectory.points:
            knot = Knot(
                self._start_ns + point.time_from_start_ns,
                ordered(point.positions, desired.positions),
                ordered(point.velocities, zeros),
                ordered(point.accelerations, zeros),
            )
            knots.append(integrated(knots[-1], knot))
        ways = zip(self._wraps, knots[0].positions, knots[1].positions, strict=True)
        starts = [end - _shortest_turn(end - now) if wraps else now for wraps, now, end in ways]
        before = self._turns if config.interpolate_from_desired_state else zeros
        self._turns = [
            a + b - c for a, b, c in zip(before, knots[0].positions, starts, strict=True)
        ]
        # A first point that is due already leaves no way to it.
        knots[0] = knots[0]._replace(positions=starts, time_ns=min(time_ns, knots[1].time_ns))
        self._spline = Spline(knots, config.interpolation_method == "none")
        self._tolerances, self._first_ns = rules.tolerances(config, trajectory), time_ns

    def _judge(self, setpoints: Sequence[Setpoint], time_ns: int) -> None:
        late_s, limits = (time_ns - self._spline.end_ns) / NS_PER_S, self._tolerances
        is_on_its_way = late_s < 0 or time_ns == self._first_ns
        if is_on_its_way and (fault := self._fault(setpoints, limits.path)):
            self._abort(f"on its path, {fault}", commands.PATH_TOLERANCE_VIOLATED, time_ns)
        elif late_s >= 0 and not (fault := self._fault(setpoints, limits.goal)):
            self._goals.end("succeeded")
        elif late_s > limits.goal_time_s:
            reason = f"{late_s:g} s after its end, {fault}"
            self._abort(reason, commands.GOAL_TOLERANCE_VIOLATED, time_ns)

    def _abort(self, reason: str, code: int, time_ns: int) -> None:
        self._goals.end("aborted", reason, code=code)
        self._hold(time_ns)

    def _errors(self, setpoints: Sequence[Setpoint]) -> Iterator[tuple[float, float]]:
        qpos, qvel = self._world.qpos, self._world.qvel
        for servo, wraps, setpoint in zip(self._servos, self._wraps, setpoints, strict=True):
            off = setpoint[0] - qpos.item(servo.joint.qpos)
            yield _shortest_turn(off) if wraps else off, setpoint[1] - qvel.item(servo.joint.dof)

    def _fault(self, setpoints: Sequence[Setpoint], limits: Sequence[tuple[float, float]]) -> str:
        rows = zip(self._config.joints, self._errors(setpoints), limits, strict=True)
        for name, errors, most in rows:
            for index, what in enumerate(("position", "velocity")):
                if (off := abs(errors[index])) > most[index]:
                    return f'the {what} of "{name}" is off by {off:.4g}, over {most[index]:g}'
        return ""
