"""Checks each command on its way into the mailbox, and counts those that are refused."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec

from ...errors import BadInputError, InputRefusedError, unknown
from ..data.contracts import AdmittedInput, ExternalInput, ExternalInputContract, schema_of
from ..data.events import WORLD, read_event
from ..physics.world_view import WorldView
from ..plan import SimulationPlan
from ..plugin.device import Device
from .mailbox import Mailbox

MAX_INPUT_BYTES = 1 << 20
Schema = str | ExternalInputContract[Any]


class InputValidator:
    """Validates commands and puts them in the mailbox. Thread-safe."""

    def __init__(self, plan: SimulationPlan, mailbox: Mailbox, world: WorldView) -> None:
        self.receivers: Mapping[str, Device] = {}  # The present episode's devices with inputs.
        self.refused = 0
        self.last_refusal = ""
        self.lost = 0  # Inputs that were lost before they got here.
        self._contracts = {device.id: device.kind.inputs for device in plan.devices}
        self._mailbox = mailbox
        self._world = world
        self._lock = threading.Lock()

    def enqueue(
        self,
        device: str,
        payload: object,
        schema: Schema | None = None,
        due_time_ns: int | None = None,
    ) -> None:
        due_ns = self._world.time_ns if due_time_ns is None else due_time_ns
        try:
            self._mailbox.put(self._admit(device, payload, schema, due_ns))
        except InputRefusedError as error:
            self.count_refusal(str(error))
            raise

    def enqueue_stream(self, inputs: Iterable[ExternalInput]) -> None:
        def admitted() -> Iterator[AdmittedInput]:
            for item in inputs:
                try:
                    yield self._admit(item.device, item.payload, item.schema, item.due_time_ns)
                except InputRefusedError as error:
                    self.count_refusal(str(error))

        self._mailbox.add_feed(admitted())

    def from_trace(self, device: str, schema: str, data: bytes, scripted: bool) -> AdmittedInput:
        """Admit a recorded input again, under the same checks and with the same bytes."""
        if device == WORLD:
            return read_event(schema, data, self._world.time_ns, scripted)
        try:
            payload = self._contract(device, None, schema).decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputRefusedError(str(error)) from None
        self.receivers[device].check(payload, False)
        return AdmittedInput(device, schema, payload, self._world.time_ns, data, scripted)

    def check_route(self, device: str, schema: Schema) -> None:
        """Raise `BadInputError` unless the device takes this schema."""
        try:
            self._contract(device, None, schema)
        except InputRefusedError as error:
            raise BadInputError(str(error)) from None

    def count_refusal(self, reason: str) -> None:
        with self._lock:
            self.refused += 1
            self.last_refusal = reason

    def count_lost(self, count: int) -> None:
        with self._lock:
            self.lost += count

    def _contract(
        self, device: str, payload: object, schema: Schema | None
    ) -> ExternalInputContract[Any]:
        """Find the device's contract for a schema, or without one for the payload's type."""
        if device not in self._contracts:
            raise InputRefusedError(unknown("device", device, self._contracts))
        wanted = None if schema is None else schema_of(schema)
        for contract in self._contracts[device]:
            if contract.schema == wanted or (not wanted and type(payload) is contract.payload_type):
                return contract
        takes = " or ".join(contract.schema for contract in self._contracts[device]) or "no input"
        raise InputRefusedError(
            f'device "{device}" takes {takes}, not {wanted or type(payload).__name__}'
        )

    def _admit(
        self, device: str, payload: object, schema: Schema | None, due_ns: int
    ) -> AdmittedInput:
        contract = self._contract(device, payload, schema)
        try:
            due_ns = int(due_ns)
        except (TypeError, ValueError, OverflowError):
            raise InputRefusedError(f'device "{device}": {due_ns!r} is no due time') from None
        try:
            # The device gets what the bytes say, so a replay of those bytes gives it the same.
            data = contract.encode(payload)
            if len(data) > MAX_INPUT_BYTES:
                raise InputRefusedError(f"an input may have {MAX_INPUT_BYTES} bytes at most")
            payload = contract.decode(data)
            self.receivers[device].check(payload, False)
        except (TypeError, OverflowError, msgspec.MsgspecError, InputRefusedError) as error:
            raise InputRefusedError(f'device "{device}": {error}') from None
        return AdmittedInput(device, contract.schema, payload, due_ns, data)
