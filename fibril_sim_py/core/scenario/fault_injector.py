"""Injects a scenario's faults into the devices of one episode."""

import itertools
from collections.abc import Callable
from typing import Any

from ...errors import InputRefusedError, unknown
from ..data.config import PeriodicConfig
from ..data.events import Fault
from ..data.time import NEVER_NS, to_ns
from ..physics.physics import Physics
from ..plan import PlannedDevice, SimulationPlan
from ..step.episode import Episode
from ..transport import ActiveFault
from .sample_noise import SampleNoise
from .switchboard import Switchboard

MAX_FAULTS = 1000  # The most that one device may have at one time.
_LIMP_GROUP = 30  # MuJoCo turns actuators off by group, and this is its last.


class FaultInjector:
    """Starts and ends the faults of sensors and drives, for one episode."""

    def __init__(
        self, plan: SimulationPlan, episode: Episode, physics: Physics, switchboard: Switchboard
    ) -> None:
        self._switchboard = switchboard
        self.limp_until_ns: dict[str, int] = {}
        self._devices = {device.id: device for device in plan.devices}
        self._episode = episode
        self._physics = physics
        self._planned_groups = plan.model.actuator_group
        self._drops_commands_until_ns: dict[str, int] = {}
        self._absences: dict[str, ActiveFault] = {}

    def check(self, fault: Fault) -> Callable[..., Any] | None:
        """Check that the device can have this fault, and give the function that spoils samples.

        The result is None for a fault that affects only a drive.
        """
        device = self._devices.get(fault.device)
        if not device:
            raise InputRefusedError(unknown("device", fault.device, self._devices))
        kinds = self._allowed_kinds(device)
        if fault.kind not in kinds:
            takes = (
                f"it takes {', '.join(kinds)}" if kinds else "it is neither a sensor nor a drive"
            )
            raise InputRefusedError(f'"{device.id}" can have no {fault.kind}; {takes}')
        if fault.kind == "limp" or not isinstance(device.config, PeriodicConfig):
            return None
        if fault.kind in ("bias", "noise"):
            types = [contract.payload_type for contract in device.kind.outputs]
            distortion = SampleNoise(fault.by, fault.kind == "noise", types)
            return lambda sample, last, random: distortion(sample, random)
        return {"drop": _dropped, "freeze": _frozen, "delay": _unchanged}[fault.kind]

    def add(self, fault: Fault, time_ns: int) -> None:
        corrupt = self.check(fault)
        name = fault.device
        end_ns = time_ns + to_ns(fault.for_s) if fault.for_s else NEVER_NS
        if corrupt:
            active = self._episode.transports[name].active_faults
            if len(active) >= MAX_FAULTS:
                raise InputRefusedError(f'"{name}" has {MAX_FAULTS} faults already')
            active.append(ActiveFault(time_ns, end_ns, corrupt, to_ns(fault.delay_s or 0)))
        if fault.kind == "limp":
            self.limp_until_ns[name] = max(end_ns, self.limp_until_ns.get(name, 0))
            self.switch_actuators()
        elif fault.kind == "drop" and name in self._episode.receivers:
            self._drops_commands_until_ns[name] = max(
                end_ns, self._drops_commands_until_ns.get(name, 0)
            )

    def accepts_commands(self, device_id: str, time_ns: int) -> bool:
        """Tell whether commands reach a device, which they do not during a `drop` fault."""
        return time_ns >= self._drops_commands_until_ns.get(device_id, 0)

    def end_limps(self, time_ns: int) -> None:
        """Turn the actuators back on for each drive whose `limp` fault is over."""
        ended = [name for name, end_ns in self.limp_until_ns.items() if end_ns <= time_ns]
        for name in ended:
            del self.limp_until_ns[name]
            self.switch_actuators()
            self._episode.receivers[name].after_a_jolt()

    def switch_actuators(self) -> None:
        """Turn off the actuators of limp drives and those that are idle, and restore all others.

        A new model and a new episode need this too.
        """
        model = self._physics.model
        model.actuator_group[: len(self._planned_groups)] = self._planned_groups
        model.opt.disableactuator &= ~(1 << _LIMP_GROUP)
        self._switchboard.set_rotors(model)
        limp = (self._episode.receivers[name].driven_actuators for name in self.limp_until_ns)
        if off := [*self._switchboard.idle_actuators, *itertools.chain(*limp)]:
            model.actuator_group[off] = _LIMP_GROUP
            model.opt.disableactuator |= 1 << _LIMP_GROUP

    def silence(self, device_id: str, time_ns: int) -> None:
        """Drop a device's outputs while its robot is absent."""
        absence = ActiveFault(time_ns, NEVER_NS, _dropped, ends_by_stamp=True)
        self._absences[device_id] = absence
        self._episode.transports[device_id].active_faults.append(absence)

    def wake(self, device_id: str, time_ns: int) -> None:
        """Let a silenced device's outputs through again."""
        if absence := self._absences.pop(device_id, None):
            absence.end_ns = time_ns

    def _allowed_kinds(self, device: PlannedDevice) -> list[str]:
        is_sensor = isinstance(device.config, PeriodicConfig)
        drive = self._episode.receivers.get(device.id)
        kinds = ["drop"] if is_sensor or drive else []
        if is_sensor:
            kinds += ["freeze", "delay", "bias", "noise"]
        if drive and drive.driven_actuators:
            kinds.append("limp")
        return kinds


def _dropped(sample: Any, last: Any, random: Any) -> None:
    return None


def _frozen(sample: Any, last: Any, random: Any) -> Any:
    return last


def _unchanged(sample: Any, last: Any, random: Any) -> Any:
    return sample
