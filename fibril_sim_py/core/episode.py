"""The devices of one episode, and when each of them is called."""

from collections.abc import Callable, Sequence

from .config import PeriodicConfig
from .contracts import AdmittedInput
from .delivery import InFlight, Link
from .device import Device, DeviceContext
from .errors import BadInputError
from .expectation import Verdict
from .judge import Judge
from .physics import Physics
from .plan import PlannedDevice, SimulationPlan
from .time import period_ns
from .world import Controls, WorldView


class BindError(BadInputError):
    """A device's complaint about its config, with the device's id for the loader."""

    def __init__(self, device_id: str, error: BadInputError) -> None:
        super().__init__(str(error), error.key)
        self.device_id = device_id


class _Schedule:
    """Sample n is due at the episode's start plus n periods, rounded down to a nanosecond."""

    def __init__(self, device: Device, link: Link, rate_hz: float, start_ns: int) -> None:
        self.measure, self.send = device.measure, link.send
        self._numerator, self._denominator = period_ns(rate_hz).as_integer_ratio()
        self._start_ns, self._index = start_ns, 0
        self.advance()

    def advance(self) -> None:
        self._index += 1
        self.nominal_ns = self._start_ns + self._index * self._numerator // self._denominator


class Episode:
    """All that a reset throws away."""

    def __init__(
        self,
        plan: SimulationPlan,
        index: int,
        physics: Physics,
        world: WorldView,
        verdicts: list[Verdict],
    ) -> None:
        self.index = index
        self.in_flight = InFlight()
        self.receivers: dict[str, Device] = {}
        self.devices: dict[str, Device] = {}
        self._world, self._controls = world, Controls(physics)
        self._actuators: list[Callable[[Controls, int], None]] = []
        self._watchers: list[Callable[[WorldView], None]] = []
        self._schedules: list[_Schedule] = []
        self._events: list[tuple[Link, object]] = []
        for planned in sorted(plan.devices, key=lambda device: not device.kind.inputs):
            self._bind(plan, planned, physics)
        if plan.expectations:
            self._watchers.append(Judge(plan.expectations, physics.model, verdicts).observe)

    def actuate(self, inputs: Sequence[AdmittedInput], time_ns: int) -> None:
        for item in inputs:
            self.receivers[item.device].receive(item.payload, time_ns, item.scripted)
        for actuate in self._actuators:
            actuate(self._controls, time_ns)

    def acquire(self, time_ns: int) -> None:
        world = self._world
        for watch in self._watchers:
            watch(world)
        for schedule in self._schedules:
            while schedule.nominal_ns <= time_ns:
                world.nominal_time_ns = schedule.nominal_ns
                sample = schedule.measure(world)
                if sample is None:
                    break
                schedule.send(sample, schedule.nominal_ns, time_ns)
                schedule.advance()
        if self._events:
            for link, sample in self._events:
                link.send(sample, time_ns, time_ns)
            self._events.clear()

    def _bind(self, plan: SimulationPlan, planned: PlannedDevice, physics: Physics) -> None:
        link = Link(planned, plan.seed, self.index, self.in_flight)
        context = DeviceContext(
            plan,
            planned,
            physics,
            self._world,
            self.index,
            peers=self.receivers,
            emit=lambda sample: self._events.append((link, sample)),
            watch=self._watchers.append,
        )
        try:
            device = self.devices[planned.id] = planned.kind(planned.config, context)
        except BadInputError as error:
            raise BindError(planned.id, error) from None
        if planned.kind.inputs:
            self.receivers[planned.id] = device
        if planned.kind.actuate is not Device.actuate:
            self._actuators.append(device.actuate)
        if isinstance(planned.config, PeriodicConfig):
            rate_hz = planned.config.rate_hz
            self._schedules.append(_Schedule(device, link, rate_hz, self._world.time_ns))
