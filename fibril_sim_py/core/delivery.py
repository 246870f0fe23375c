"""Delay, jitter and loss between a device and the outside."""

import heapq
import itertools

from .contracts import DeviceOutput
from .errors import SimulationError
from .plan import PlannedDevice
from .streams import stream
from .time import to_ns


class InFlight:
    """Outputs that are acquired and not yet delivered."""

    def __init__(self) -> None:
        self.heap: list[tuple[int, int, DeviceOutput]] = []
        self._order = itertools.count()

    def add(self, output: DeviceOutput) -> None:
        heapq.heappush(self.heap, (output.delivery_time_ns, next(self._order), output))

    def due(self, time_ns: int) -> list[DeviceOutput]:
        """Take what is due, in order of delivery time, then of acquisition."""
        heap, due = self.heap, []
        while heap and heap[0][0] <= time_ns:
            due.append(heapq.heappop(heap)[2])
        return due


class Link:
    """One device's way out, for one episode."""

    def __init__(self, device: PlannedDevice, seed: int, episode: int, in_flight: InFlight) -> None:
        self._id, self._in_flight = device.id, in_flight
        self._schemas = {c.payload_type: c.schema for c in device.kind.outputs}
        self._delay_ns = to_ns(device.transport.delay_s)
        self._jitter_ns = to_ns(device.transport.jitter_s)
        self._loss = device.transport.drop_probability
        self._jitter_random = stream(seed, episode, device.id, "transport/jitter")
        self._loss_random = stream(seed, episode, device.id, "transport/loss")
        self._last_delivery_ns = 0

    def send(self, sample: object, nominal_ns: int, now_ns: int) -> None:
        schema = self._schemas.get(type(sample))
        if schema is None:
            raise SimulationError(
                f'device "{self._id}" gave a {type(sample).__name__}, which is not in its outputs'
            )
        delivery_ns = now_ns + self._delay_ns
        if self._jitter_ns:
            delivery_ns += int(self._jitter_random.integers(self._jitter_ns, endpoint=True))
            delivery_ns = self._last_delivery_ns = max(delivery_ns, self._last_delivery_ns)
        if not self._loss or self._loss_random.random() >= self._loss:
            self._in_flight.add(
                DeviceOutput(self._id, schema, sample, nominal_ns, now_ns, delivery_ns)
            )
