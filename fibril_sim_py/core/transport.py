"""Simulates delay, jitter and loss between a device and the outside."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from ..errors import SimulationError
from .data.config import LONGEST_DELAY_S, Config
from .data.contracts import DeviceOutput, DeviceOutputContract, schema_of
from .data.introspection import sizer
from .data.time import to_ns

MAX_BYTES_IN_FLIGHT = 4 << 30
_Delay = Annotated[float, Meta(ge=0, le=LONGEST_DELAY_S)]


class Transport(Config, frozen=True, kw_only=True):
    """Sets the delay, jitter and loss of a device's outputs between acquisition and delivery."""

    delay_s: _Delay = 0.0
    jitter_s: _Delay = 0.0
    drop_probability: Annotated[float, Meta(ge=0, le=1)] = 0.0


class DeliveryQueue:
    """Holds the outputs that are acquired and not yet delivered."""

    def __init__(self) -> None:
        # Each entry is (delivery time, order of acquisition, size, output).
        self.heap: list[tuple[int, int, int, DeviceOutput]] = []
        self.ready: list[DeviceOutput] = []  # These have no delay, so they skip the heap.
        self._order = itertools.count()
        self._bytes = self._ready_bytes = 0

    def add(self, output: DeviceOutput, size: int, now_ns: int) -> None:
        if output.delivery_time_ns == now_ns:
            self.ready.append(output)
            self._ready_bytes += size
            return
        self._bytes += size
        if self._bytes > MAX_BYTES_IN_FLIGHT:
            raise SimulationError(
                f"over {MAX_BYTES_IN_FLIGHT >> 20} MiB of outputs are in flight; "
                f'shorten the transport delay of "{output.device}"'
            )
        heapq.heappush(self.heap, (output.delivery_time_ns, next(self._order), size, output))

    def due(self, time_ns: int) -> tuple[list[DeviceOutput], int]:
        """Take the outputs that are due, and give them with their total size in bytes.

        They are in order of delivery time, then of acquisition.
        """
        heap = self.heap
        due = []
        due_bytes = self._ready_bytes
        while heap and heap[0][0] <= time_ns:
            _, _, size, output = heapq.heappop(heap)
            due.append(output)
            due_bytes += size
            self._bytes -= size
        due += self.ready
        self.ready.clear()
        self._ready_bytes = 0
        return due, due_bytes


@dataclass
class ActiveFault:
    """Affects the outputs that a device acquires after `start_ns` and up to `end_ns`.

    `corrupt` takes a sample, the last sample that was sent, and a source of noise. It gives the
    sample to send, or None to drop it.
    """

    start_ns: int
    end_ns: int
    corrupt: Callable[[Any, Any, Callable[[str], np.random.Generator]], Any]
    delay_ns: int = 0
    ends_by_stamp: bool = False  # If set, it also covers a scan that began within it.


class OutputTransport:
    """Applies delay, jitter, loss and faults to one device's outputs, for one episode."""

    def __init__(
        self,
        device_id: str,
        contracts: Sequence[DeviceOutputContract[Any]],
        transport: Transport,
        random: Callable[[str], np.random.Generator],
        in_flight: DeliveryQueue,
    ) -> None:
        self._device_id = device_id
        self._in_flight = in_flight
        self._schemas: dict[type, list[str]] = defaultdict(list)
        for contract in contracts:
            self._schemas[contract.payload_type].append(contract.schema)
        self._sizers = {
            schema: sizer(kind) for kind, schemas in self._schemas.items() for schema in schemas
        }
        self._delay_ns = to_ns(transport.delay_s)
        self._jitter_ns = to_ns(transport.jitter_s)
        self._drop_probability = transport.drop_probability
        if self._jitter_ns:
            self._jitter_random = random("transport/jitter")
        if self._drop_probability:
            self._loss_random = random("transport/loss")
        self._last_delivery_ns = 0
        self.active_faults: list[ActiveFault] = []
        self._random = random
        self._last_samples: dict[str, Any] = {}

    def send(self, given: object, nominal_ns: int, acquired_ns: int, now_ns: int) -> None:
        """Queue what a device has produced for delivery.

        `given` is either one sample, which goes out under each contract of its type, or a mapping
        from contracts to samples.
        """
        if schemas := self._schemas.get(type(given)):
            for schema in schemas:
                self._post(schema, given, nominal_ns, acquired_ns, now_ns)
        elif isinstance(given, Mapping):
            for contract, sample in given.items():
                schema = schema_of(contract)
                if schema not in self._schemas.get(type(sample), ()):
                    raise self._undeclared(f"{type(sample).__name__} as {schema}")
                self._post(schema, sample, nominal_ns, acquired_ns, now_ns)
        else:
            raise self._undeclared(type(given).__name__)

    def _post(
        self, schema: str, sample: Any, nominal_ns: int, acquired_ns: int, now_ns: int
    ) -> None:
        """Queue one sample, unless it is lost.

        A fault does not change the transport's random draws, so jitter and loss after the fault are
        the same as without it.
        """
        delivery_ns = now_ns + self._delay_ns
        if self._jitter_ns:
            delivery_ns += int(self._jitter_random.integers(self._jitter_ns, endpoint=True))
        if self.active_faults:
            sample, extra_ns = self._apply_faults(schema, sample, nominal_ns, acquired_ns)
            delivery_ns += extra_ns
        if delivery_ns < self._last_delivery_ns:
            delivery_ns = self._last_delivery_ns
        self._last_delivery_ns = delivery_ns
        is_lost = self._drop_probability and self._loss_random.random() < self._drop_probability
        if not is_lost and sample is not None:
            self._last_samples[schema] = sample
            output = DeviceOutput(
                self._device_id, schema, sample, nominal_ns, acquired_ns, delivery_ns
            )
            self._in_flight.add(output, self._sizers[schema](sample), now_ns)

    def _apply_faults(
        self, schema: str, sample: Any, nominal_ns: int, acquired_ns: int
    ) -> tuple[Any, int]:
        """Forget the faults that are over, and give the faulty sample and its extra delay."""
        self.active_faults[:] = [
            fault
            for fault in self.active_faults
            if (nominal_ns if fault.ends_by_stamp else acquired_ns) <= fault.end_ns
        ]
        extra_ns = 0
        for index, fault in enumerate(self.active_faults):
            if acquired_ns > fault.start_ns and sample is not None:

                def random(field: str, index: int = index) -> np.random.Generator:
                    return self._random(f"fault/{index}/{field}/{nominal_ns}")

                sample = fault.corrupt(sample, self._last_samples.get(schema, sample), random)
                extra_ns += fault.delay_ns
        return sample, extra_ns

    def _undeclared(self, what: str) -> SimulationError:
        return SimulationError(
            f'device "{self._device_id}" gave a {what}, which is not in its outputs'
        )
