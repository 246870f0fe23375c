"""Collects each command over time, beside the motion that it asked for."""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import Struct, to_builtins

from ..core.data.commands import ActuatorCommand, CancelGoal, GripperCommand, JointTrajectory
from ..core.data.contracts import AdmittedInput
from ..core.data.samples import JointCommand, TwistCommand
from ..core.physics.lookup import NameResolver
from ..core.plugin.model_builder import mount_name
from ..core.session import Session
from ..errors import BadInputError

MAX_CURVES = 12
_MAX_FOLLOWED = 4 * MAX_CURVES
_TWIST_AXES = {"vx_mps": (0, 0), "vy_mps": (0, 1), "wz_radps": (1, 2)}


class Curve(Struct):
    """Holds one commanded value over time, and the measured motion.

    Each list alternates times and values. A command holds until the next one. A curve of something
    that is only measured has no commands, and may have `bounds` that it must keep to.
    """

    name: str
    commands: list[float]
    motion: list[float]
    robot: str | None = None
    bounds: list[float] = []


def _commanded_values(payload: Any, config: Any) -> Any:
    """Give the values of a command, by name."""
    if isinstance(payload, JointCommand):
        return payload.targets
    if isinstance(payload, GripperCommand):
        return {config.joint: payload.position}
    if isinstance(payload, ActuatorCommand):
        return payload.controls
    return {} if isinstance(payload, CancelGoal) else to_builtins(payload)


class Curves:
    """Builds a curve for each value that is commanded, with at most one point for each `gap_s`."""

    def __init__(self, session: Session, gap_s: float) -> None:
        self._session = session
        self._gap_s = gap_s
        self.by_name: dict[str, Curve] = {}
        self._probes: dict[str, Callable[[], float]] = {}
        self._followed: set[str] = set()

    def note_input(self, item: AdmittedInput, time_s: float) -> None:
        payload = item.payload
        if isinstance(payload, JointTrajectory):
            return self._follow_trajectory(item)
        for key, value in _commanded_values(
            payload, self._session.plan.device(item.device).config
        ).items():
            name = f"{item.device} {key}"
            if type(value) not in (int, float):
                continue
            if curve := self._curve(name, item, key):
                if curve.commands and curve.commands[-2] // self._gap_s == time_s // self._gap_s:
                    del curve.commands[-2:]
                curve.commands += time_s, float(f"{value:.4g}")

    def _follow_trajectory(self, item: AdmittedInput) -> None:
        """Start a curve for each joint of a trajectory, whose commands are its setpoints."""
        for joint in self._session.plan.device(item.device).config.joints:
            if self._curve(f"{item.device} {joint}", item, joint):
                self._followed.add(item.device)

    def _curve(self, name: str, item: AdmittedInput, key: str) -> Curve | None:
        """Give the curve of a commanded value, and start it if there is room."""
        if name not in self.by_name and len(self.by_name) < _MAX_FOLLOWED:
            self.by_name[name] = Curve(name, [], [], self._session.plan.device(item.device).robot)
            self._probes |= self._probe(name, item, key)
        return self.by_name.get(name)

    def shown(self) -> list[Curve]:
        """Give the curves to show. Those whose command was always 0 are the first to go."""
        curves = list(self.by_name.values())
        is_idle = {curve.name: not any(curve.commands[1::2]) for curve in curves}
        curves = [c for c in curves if not (is_idle[c.name] and c.name.endswith(" vy_mps"))]
        kept = {c.name for c in sorted(curves, key=lambda c: is_idle[c.name])[:MAX_CURVES]}
        return [curve for curve in curves if curve.name in kept]

    def note_motion(self, time_s: float) -> None:
        for device in self._followed:
            state = self._session.episode.receivers[device].measure(self._session.world)
            for joint, position in zip(state.names, state.desired.positions, strict=True):
                if curve := self.by_name.get(f"{device} {joint}"):
                    curve.commands += time_s, round(position, 4)
        for name, probe in self._probes.items():
            self.by_name[name].motion += time_s, round(probe(), 4)

    def _probe(self, name: str, item: AdmittedInput, key: str) -> dict[str, Callable[[], float]]:
        """Give, under `name`, a function that measures what a command asks for, if there is one."""
        session = self._session
        world = self._session.world
        device = session.plan.device(item.device)
        names = NameResolver(session.plan.model, device.robot)
        try:
            if isinstance(item.payload, TwistCommand):
                frame = names.frame(mount_name(device.id))
                part, axis = _TWIST_AXES[key]
                return {name: lambda: world.velocity(frame)[part][axis]}
            if isinstance(item.payload, JointCommand | JointTrajectory | GripperCommand):
                joint = names.joint(key)
                mode = getattr(device.config, "mode", "position")
                values: Any = {
                    "position": (world.qpos, joint.qpos),
                    "impedance": (world.qpos, joint.qpos),
                    "velocity": (world.qvel, joint.dof),
                }
                if mode in values:
                    array, index = values[mode]
                    return {name: partial(array.item, index)}
                return {name: lambda: world.actuator_efforts.item(joint.dof)}
        except BadInputError:  # A third party's device need not be mounted anywhere.
            return {}
        return {}
