"""The `fibril_sim/joint_trajectory` device follows trajectories as ros2_controllers does.

It runs within the simulation step.
"""

import math
from collections.abc import Iterator, Sequence

from msgspec import structs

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
    """Wrap an angle to within half a turn. Exactly half a turn keeps its direction."""
    shortest = math.remainder(turn_rad, math.tau)
    return math.copysign(shortest, turn_rad) if math.pi - abs(shortest) < 1e-9 else shortest


class JointTrajectoryController(Device):
    """Moves joints along a spline, and ends each goal by its path and goal tolerances."""

    config_type = JointTrajectoryConfig
    declared_type = tuple[Actuator, ...]
    inputs = (commands.CANCEL_GOAL, commands.JOINT_TRAJECTORY)
    outputs = (commands.GOAL_STATUS, commands.TRAJECTORY_STATE)
    looks_while_actuating = False

    @classmethod
    def declare(cls, config: JointTrajectoryConfig, builder: ModelBuilder) -> tuple[Actuator, ...]:
        rules.check_constraints(config)
        actuators = declare_actuators(builder, config, "position", follows=True)
        takes_efforts = config.command_interface == "effort"
        return tuple(structs.replace(a, takes_efforts=takes_efforts) for a in actuators)

    def __init__(self, config: JointTrajectoryConfig, context: DeviceContext) -> None:
        self._config = config
        self._emit = context.emit
        self._world = context.world
        self._servos = [make_follower(actuator, context) for actuator in context.declared]
        self.driven_actuators = [actuator.id for actuator in context.declared]
        model = context.model
        ids = [servo.joint.id for servo in self._servos]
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
            setpoints = self._spline.at(time_ns)
            self._aim(setpoints)
            if self._efforts:
                self._set_feedforward([effort for effort, _, _ in self._efforts.at(time_ns)])
            self._check_tolerances(setpoints, time_ns)
        for servo in self._servos:
            servo.write(controls)

    def stop(self, time_ns: int) -> None:
        self._goals.stop()
        self._hold(time_ns)

    def refuse(self, payload: JointTrajectory | CancelGoal) -> None:
        self._goals.refuse(payload)

    def after_a_jolt(self) -> None:
        for servo in self._servos:
            servo.restart(self._world)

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
        """Give the joints' actual positions and velocities."""
        qpos = self._world.qpos
        qvel = self._world.qvel
        joints = [s.joint for s in self._servos]
        return tuple(qpos.item(j.qpos) for j in joints), tuple(qvel.item(j.dof) for j in joints)

    def _hold(self, time_ns: int) -> None:
        """Replace the trajectory with one that holds the joints where they are now."""
        self._spline = Spline([Knot(time_ns, self._state()[0])])
        self._efforts: Spline | None = None
        self._set_feedforward([0.0] * len(self._servos))
        self._start_ns = time_ns
        # A continuous joint's own position differs from the trajectory's by these offsets.
        self._wrap_offsets = [0.0] * len(self._servos)
        self._aim(self._spline.at(time_ns))

    def _aim(self, setpoints: Sequence[Setpoint]) -> None:
        """Pass each joint's setpoint to its servo."""
        for servo, offset, (position, *rates) in zip(
            self._servos, self._wrap_offsets, setpoints, strict=True
        ):
            servo.aim(position + offset, *rates)

    def _set_feedforward(self, efforts: Sequence[float]) -> None:
        for servo, effort in zip(self._servos, efforts, strict=True):
            servo.feedforward = effort

    def _follow(self, trajectory: JointTrajectory, time_ns: int) -> None:
        """Start to follow a trajectory, from the actual or the desired state as configured."""
        config = self._config
        desired = Knot(time_ns, *zip(*self._spline.at(time_ns), strict=True))
        if config.interpolate_from_desired_state:
            knots = [desired]
        else:
            knots = [Knot(time_ns, *self._state())]
        self._start_ns = trajectory.start_ns or time_ns
        column_of = {name: index for index, name in enumerate(trajectory.joints or config.joints)}
        columns = [column_of.get(name) for name in config.joints]
        zeros = [0.0] * len(config.joints)

        def ordered(given: Sequence[float], defaults: Sequence[float]) -> list[float]:
            """Put values in the config's joint order, with `defaults` for omitted joints.

            An empty row stays empty.
            """
            pairs = zip(columns, defaults, strict=True) if given else ()
            return [default if column is None else given[column] for column, default in pairs]

        for point in trajectory.points:
            knot = Knot(
                self._start_ns + point.time_from_start_ns,
                ordered(point.positions, desired.positions),
                ordered(point.velocities, zeros),
                ordered(point.accelerations, zeros),
            )
            knots.append(integrated(knots[-1], knot))
        first_moves = zip(self._wraps, knots[0].positions, knots[1].positions, strict=True)
        starts = [
            end - _shortest_turn(end - now) if wraps else now for wraps, now, end in first_moves
        ]
        before = self._wrap_offsets if config.interpolate_from_desired_state else zeros
        self._wrap_offsets = [
            offset + position - start
            for offset, position, start in zip(before, knots[0].positions, starts, strict=True)
        ]
        # If the first point is due already, the segment that leads to it has no duration.
        knots[0] = knots[0]._replace(positions=starts, time_ns=min(time_ns, knots[1].time_ns))
        self._spline = Spline(knots, config.interpolation_method == "none")
        self._efforts = None
        if self._servos[0].actuator.takes_efforts and any(p.efforts for p in trajectory.points):
            rows = [ordered(point.efforts, zeros) or zeros for point in trajectory.points]
            rows.insert(0, [servo.feedforward for servo in self._servos])
            efforts = [Knot(knot.time_ns, row) for knot, row in zip(knots, rows, strict=True)]
            self._efforts = Spline(efforts, config.interpolation_method == "none")
        else:
            self._set_feedforward(zeros)
        self._tolerances = rules.tolerances(config, trajectory)
        self._received_ns = time_ns

    def _check_tolerances(self, setpoints: Sequence[Setpoint], time_ns: int) -> None:
        """End the running goal if it has succeeded or has violated a tolerance."""
        late_s = (time_ns - self._spline.end_ns) / NS_PER_S
        limits = self._tolerances
        is_on_path = late_s < 0 or time_ns == self._received_ns
        if is_on_path and (fault := self._violation(setpoints, limits.path)):
            self._abort(f"on its path, {fault}", commands.PATH_TOLERANCE_VIOLATED, time_ns)
        elif late_s >= 0 and not (fault := self._violation(setpoints, limits.goal)):
            self._goals.end("succeeded")
        elif late_s > limits.goal_time_s:
            reason = f"{late_s:g} s after its end, {fault}"
            self._abort(reason, commands.GOAL_TOLERANCE_VIOLATED, time_ns)

    def _abort(self, reason: str, code: int, time_ns: int) -> None:
        self._goals.end("aborted", reason, code=code)
        self._hold(time_ns)

    def _errors(self, setpoints: Sequence[Setpoint]) -> Iterator[tuple[float, float]]:
        """Give each joint's position and velocity error, as desired minus actual."""
        qpos = self._world.qpos
        qvel = self._world.qvel
        for servo, wraps, setpoint in zip(self._servos, self._wraps, setpoints, strict=True):
            error = setpoint[0] - qpos.item(servo.joint.qpos)
            if wraps:
                error = _shortest_turn(error)
            yield error, setpoint[1] - qvel.item(servo.joint.dof)

    def _violation(
        self, setpoints: Sequence[Setpoint], limits: Sequence[tuple[float, float]]
    ) -> str:
        """Describe the first error that exceeds its limit, or give "" if there is none."""
        rows = zip(self._config.joints, self._errors(setpoints), limits, strict=True)
        for name, errors, max_errors in rows:
            for index, what in enumerate(("position", "velocity")):
                error = abs(errors[index])
                if error > max_errors[index]:
                    return (
                        f'the {what} of "{name}" is off by {error:.4g}, over {max_errors[index]:g}'
                    )
        return ""
