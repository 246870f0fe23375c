"""Makes the devices of one episode, and calls each of them when it is due."""

import bisect
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from ...errors import BadInputError
from ..compiled import ServoLaw
from ..data.config import PeriodicConfig
from ..data.contracts import AdmittedInput
from ..data.time import NEVER_NS, period_ns
from ..math.rng import stream
from ..physics.lookup import NameResolver
from ..physics.physics import Physics
from ..physics.snapshot import take_snapshot
from ..physics.world_view import Controls, WorldView
from ..plan import PlannedDevice, SimulationPlan
from ..plugin.device import Device, DeviceContext, NotBefore
from ..plugin.expectation import Verdict
from ..plugin.stack_view import StackView
from ..raycast.rolling_scans import RollingScans
from ..transport import DeliveryQueue, OutputTransport
from .evaluator import ExpectationEvaluator
from .sensor_worker import DeferredSample, SensorWorker


class BindError(BadInputError):
    """Adds the device's id to a device's error about its config, for the loader."""

    def __init__(self, device_id: str, error: BadInputError) -> None:
        super().__init__(str(error), error.key)
        self.device_id = device_id


class _Schedule:
    """Tracks when a periodic device's next sample is due.

    Sample n is due at the episode's start plus n periods, rounded down to a nanosecond.
    """

    def __init__(
        self, device: Device, transport: OutputTransport, rate_hz: float, start_ns: int
    ) -> None:
        self.measure = device.measure
        self.send = transport.send
        self._numerator, self._denominator = period_ns(rate_hz).as_integer_ratio()
        self._start_ns = start_ns
        self._index = 0
        self.advance()

    def advance(self) -> None:
        self._index += 1
        self.nominal_ns = self._start_ns + self._index * self._numerator // self._denominator
        self.due_ns = self.nominal_ns  # Its device is not asked before this.


class _PendingSample(NamedTuple):
    """Holds a costly sensor's sample while the worker makes it, until it is due to be sent."""

    ready_ns: int
    sample: Future[object]
    schedule: _Schedule
    nominal_ns: int
    acquired_ns: int


class Episode:
    """Holds the devices, transports and expectations that a reset throws away."""

    def __init__(
        self,
        plan: SimulationPlan,
        index: int,
        physics: Physics,
        world: WorldView,
        sensor_worker: SensorWorker,
        stack: StackView,
        verdicts: list[Verdict],
    ) -> None:
        self.index = index
        self.in_flight = DeliveryQueue()
        self.receivers: dict[str, Device] = {}
        self.transports: dict[str, OutputTransport] = {}
        self._physics = physics
        self._world = world
        self._sensor_worker = sensor_worker
        self._controls = Controls(physics)
        self.scans = RollingScans(physics, plan.step_implementation.rays)
        self._drives: list[Device] = []
        self._next_sample_ns = 0
        self._watchers: list[Callable[[WorldView], None]] = []
        self._schedules: list[_Schedule] = []
        self._emitted: list[tuple[OutputTransport, object]] = []
        self._pending: list[_PendingSample] = []
        self._reads_while_actuating = False
        with_inputs_first = sorted(plan.devices, key=lambda device: not device.kind.inputs)
        for planned in with_inputs_first:
            self._bind(plan, planned)
        self.servos = self._bind_servos()
        self.evaluator = ExpectationEvaluator(
            plan.expectations, physics.model, world, stack, verdicts
        )
        if plan.expectations:
            self._watchers.append(self.evaluator.observe)

    def actuate(self, inputs: Sequence[AdmittedInput], time_ns: int) -> int:
        """Give the commands to their devices, and let the devices write the step's controls.

        Give the time before which no later boundary has work for them, or for any other device.
        """
        if self._reads_while_actuating:
            self._physics.hold_boundary()
        for item in inputs:
            self.receivers[item.device].receive(item.payload, time_ns, item.scripted)
        until_ns = self._next_sample_ns
        for drive in self._drives:
            if drive.idle_until_ns <= time_ns:
                drive.actuate(self._controls, time_ns)
            if drive.idle_until_ns < until_ns:
                until_ns = drive.idle_until_ns
            if not self.servos:
                for servo in drive.compiled_servos or ():
                    servo.write(self._controls)
        if self._watchers or self._emitted:
            return 0
        if self._pending:
            until_ns = min(until_ns, self._pending[0].ready_ns)
        return min(until_ns, self.in_flight.heap[0][0]) if self.in_flight.heap else until_ns

    def acquire(self, time_ns: int) -> None:
        """Run the watchers, measure the samples that are due, and send them to their transports."""
        world = self._world
        for watch in self._watchers:
            watch(world)
        if self._next_sample_ns <= time_ns:
            self._measure(time_ns)
        if self._emitted:
            for transport, sample in self._emitted:
                transport.send(sample, time_ns, time_ns, time_ns)
            self._emitted.clear()
        while self._pending and self._pending[0].ready_ns <= time_ns:
            _, future, schedule, nominal_ns, acquired_ns = self._pending.pop(0)
            schedule.send(future.result(), nominal_ns, acquired_ns, time_ns)

    def abandon(self) -> None:
        """Cancel the samples that the worker has not yet begun."""
        for pending in self._pending:
            pending.sample.cancel()

    def _measure(self, time_ns: int) -> None:
        world = self._world
        next_ns = NEVER_NS
        for schedule in self._schedules:
            while schedule.due_ns <= time_ns:
                world.nominal_time_ns = schedule.nominal_ns
                sample = schedule.measure(world)
                if sample is None:
                    break
                if type(sample) is NotBefore:
                    schedule.due_ns = int(sample)
                    break
                if type(sample) is DeferredSample:
                    self._defer(sample, schedule, time_ns)
                else:
                    schedule.send(sample, schedule.nominal_ns, time_ns, time_ns)
                schedule.advance()
            if schedule.due_ns < next_ns:
                next_ns = schedule.due_ns
        self._next_sample_ns = next_ns

    def _defer(self, deferred: DeferredSample, schedule: _Schedule, time_ns: int) -> None:
        future = self._sensor_worker.submit(
            deferred, lambda: take_snapshot(self._physics, self._world)
        )
        ready_ns = time_ns + deferred.latency_ns
        pending = _PendingSample(ready_ns, future, schedule, schedule.nominal_ns, time_ns)
        bisect.insort(self._pending, pending, key=lambda entry: entry.ready_ns)

    def _bind_servos(self) -> tuple[ServoLaw, ...]:
        """Give the servos that the step writes by itself.

        There are none beside any other kind of drive, since the order of writing may then matter.
        """
        if any(drive.compiled_servos is None for drive in self._drives):
            return ()
        servos = tuple(servo for drive in self._drives for servo in drive.compiled_servos or ())
        for servo in servos:
            servo.bind(self._controls)
        return servos

    def _bind(self, plan: SimulationPlan, planned: PlannedDevice) -> None:
        """Make one device and its transport, and register the calls that it needs."""
        kind = planned.kind
        model = self._physics.model
        streams = functools.partial(stream, plan.seed, self.index, planned.id)
        transport = plan.step_implementation.transport(
            planned.id, kind.outputs, planned.transport, streams, self.in_flight
        )
        self.transports[planned.id] = transport
        context = DeviceContext(
            model=model,
            names=NameResolver(model, planned.robot),
            world=self._world,
            timestep_ns=plan.timestep_ns,
            declared=planned.declared,
            emit=lambda sample: self._emitted.append((transport, sample)),
            watch=self._watchers.append,
            device_id=planned.id,
            streams=streams,
            make_rays=self.scans.make_fan,
            peers=self.receivers,
            has_consumer=lambda part: self._sensor_worker.has_consumer(planned.id, part),
        )
        try:
            device = kind(planned.config, context)
        except BadInputError as error:
            raise BindError(planned.id, error) from None
        actuates = kind.actuate is not Device.actuate
        if kind.inputs:
            self.receivers[planned.id] = device
        if actuates:
            self._drives.append(device)
        if kind.looks_while_actuating and (actuates or kind.inputs):
            self._reads_while_actuating = True
        if isinstance(planned.config, PeriodicConfig):
            rate_hz = planned.config.rate_hz
            self._schedules.append(_Schedule(device, transport, rate_hz, self._world.time_ns))
