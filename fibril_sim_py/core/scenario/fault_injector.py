"""The faults that a scenario gives to the devices of one episode."""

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

MAX_FAULTS = 1000  # Of one device, at one time.
_LIMP_GROUP = 30  # MuJoCo turns actuators off by group, and this is its last.


class FaultInjector:
    def __init__(self, plan: SimulationPlan, episode: Episode, physics: Physics) -> None:
        self.limp_until_ns: dict[str, int] = {}
        self._devices = {device.id: device for device in plan.devices}
        self._episode, self._physics, self._groups = episode, physics, plan.model.actuator_group
        self._deaf_until_ns: dict[str, int] = {}
        self._absences: dict[str, ActiveFault] = {}

    def check(self, fault: Fault) -> Any:
        """Gives what spoils a sensor's samples, or None for a drive."""
        if not (device := self._devices.get(fault.device)):
            raise InputRefusedError(unknown("device", fault.device, self._devices))
        kinds = self._kinds(device)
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
        spoil, name = self.check(fault), fault.device
        end_ns = time_ns + to_ns(fault.for_s) if fault.for_s else NEVER_NS
        if spoil:
            if len(spells := self._episode.links[name].spells) >= MAX_FAULTS:
                raise InputRefusedError(f'"{name}" has {MAX_FAULTS} faults already')
            spells.append(ActiveFault(time_ns, end_ns, spoil, to_ns(fault.delay_s or 0)))
        if fault.kind == "limp":
            self.limp_until_ns[name] = max(end_ns, self.limp_until_ns.get(name, 0))
            self.switch_actuators()
        elif fault.kind == "drop" and name in self._episode.receivers:
            self._deaf_until_ns[name] = max(end_ns, self._deaf_until_ns.get(name, 0))

    def accepts_commands(self, device_id: str, time_ns: int) -> bool:
        return time_ns >= self._deaf_until_ns.get(device_id, 0)

    def end_limps(self, time_ns: int) -> None:
        for name in [name for name, end_ns in self.limp_until_ns.items() if end_ns <= time_ns]:
            del self.limp_until_ns[name]
            self.switch_actuators()
            self._episode.receivers[name].after_a_jolt()

    def switch_actuators(self) -> None:
        """Also for a new model, and for a new episode."""
        model = self._physics.model
        model.actuator_group[: len(self._groups)] = self._groups
        model.opt.disableactuator &= ~(1 << _LIMP_GROUP)
        for name in self.limp_until_ns:
            model.actuator_group[list(self._episode.receivers[name].driven_actuators)] = _LIMP_GROUP
            model.opt.disableactuator |= 1 << _LIMP_GROUP

    def silence(self, device_id: str, time_ns: int) -> None:
        """While its robot is absent."""
        spell = self._absences[device_id] = ActiveFault(
            time_ns, NEVER_NS, _dropped, ends_by_stamp=True
        )
        self._episode.links[device_id].spells.append(spell)

    def wake(self, device_id: str, time_ns: int) -> None:
        if spell := self._absences.pop(device_id, None):
            spell.end_ns = time_ns

    def _kinds(self, device: PlannedDevice) -> list[str]:
        is_sensor, drive = (
            isinstance(device.config, PeriodicConfig),
            self._episode.receivers.get(device.id),
        )
        kinds = ["drop"] if is_sensor or drive else []
        kinds += ["freeze", "delay", "bias", "noise"] if is_sensor else []
        return kinds + (["limp"] if drive and drive.driven_actuators else [])


def _dropped(sample: Any, last: Any, random: Any) -> None:
    return None


def _frozen(sample: Any, last: Any, random: Any) -> Any:
    return last


def _unchanged(sample: Any, last: Any, random: Any) -> Any:
    return sample
