"""Activates and deactivates devices, and decides which drive has each joint."""

from collections import defaultdict

import mujoco

from ...errors import InputRefusedError, unknown
from ..data.events import Switch
from ..data.time import NEVER_NS
from ..physics.lookup import ROTOR_ON
from ..plan import SimulationPlan
from ..step.episode import Episode
from ..transport import ActiveFault

_ON_A_JOINT = int(mujoco.mjtTrn.mjTRN_JOINT)


class Switchboard:
    """Tracks which devices are `inactive` in one episode, and the `idle_actuators` that follow.

    A joint belongs to its active drive. With none, the first of its drives that can hold it does.
    An inactive sensor is silent.
    """

    def __init__(self, plan: SimulationPlan, episode: Episode, time_ns: int) -> None:
        self.inactive: frozenset[str] = frozenset()
        self.idle_actuators: list[int] = []
        self._model = model = plan.model
        self._episode = episode
        self._switched = [device.id for device in plan.devices if device.active is not None]
        self._silences: dict[str, ActiveFault] = {}
        self._owners: dict[int, str | None] = {}
        self._actuators: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for name in self._switched:
            drive = episode.receivers.get(name)
            for actuator in drive.driven_actuators if drive else ():
                if model.actuator_trntype[actuator] == _ON_A_JOINT:
                    self._actuators[int(model.actuator_trnid[actuator, 0])][name].append(actuator)
        self._set_inactive(frozenset(d.id for d in plan.devices if d.active is False), time_ns)

    def set_rotors(self, model: mujoco.MjModel) -> None:
        """Give each joint the inertia of those rotors only whose actuators are not idle."""
        planned = self._model
        armature = planned.dof_armature.copy()
        for numeric in map(planned.numeric, range(planned.nnumeric)):
            actuator, _, joint = numeric.name.partition(ROTOR_ON)
            if joint and planned.actuator(actuator).id in self.idle_actuators:
                armature[planned.joint(joint).dofadr] -= numeric.data
        model.dof_armature[: len(armature)] = armature

    def check_names(self, event: Switch) -> None:
        for name in (*event.activate, *event.deactivate):
            if name not in self._switched:
                raise InputRefusedError(unknown("device with the key active", name, self._switched))

    def switch(self, event: Switch, time_ns: int) -> None:
        """Carry out a switch. If it raises `InputRefusedError`, it has changed nothing."""
        self.check_names(event)
        inactive = self.inactive.union(event.deactivate).difference(event.activate)
        stopped = {*event.deactivate, *(self.inactive - inactive)}
        before = self._owners
        self._set_inactive(inactive, time_ns)
        heirs = {name for joint, name in self._owners.items() if name != before[joint]}
        for name in self._switched:
            if (drive := self._episode.receivers.get(name)) and name in stopped | heirs:
                drive.stop(time_ns)
                if name in heirs:
                    drive.after_a_jolt()

    def _set_inactive(self, inactive: frozenset[str], time_ns: int) -> None:
        self._owners = {joint: self._owner(joint, inactive) for joint in self._actuators}
        self.inactive = inactive
        self.idle_actuators = [
            actuator
            for joint, drives in self._actuators.items()
            for name, actuators in drives.items()
            if name != self._owners[joint]
            for actuator in actuators
        ]
        for name in self._switched:
            if name in inactive and name not in (*self._silences, *self._episode.receivers):
                silence = ActiveFault(time_ns, NEVER_NS, lambda *_: None, ends_by_stamp=True)
                self._episode.transports[name].active_faults.append(silence)
                self._silences[name] = silence
            elif name not in inactive and name in self._silences:
                self._silences.pop(name).end_ns = time_ns

    def _owner(self, joint: int, inactive: frozenset[str]) -> str | None:
        drives = self._actuators[joint]
        active = [name for name in drives if name not in inactive]
        if len(active) > 1:
            name = self._model.joint(joint).name.partition("/")[2] or self._model.joint(joint).name
            raise InputRefusedError(
                f'"{active[0]}" and "{active[1]}" cannot both be active, since both drive "{name}"'
            )
        holders = (name for name in drives if self._episode.receivers[name].can_hold)
        return active[0] if active else next(holders, None)
