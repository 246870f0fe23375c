"""A driver's connection to a simulation, in this process or another."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any, Generic, Self, TypeVar

import msgspec

from ..core.data.contracts import (
    Contract,
    DeviceOutput,
    DeviceOutputContract,
    ExternalInputContract,
    encode,
)
from ..core.step.input_validator import MAX_INPUT_BYTES
from ..errors import BadInputError, InputRefusedError, unknown
from .directory import (
    DRAIN_SLOT,
    FIRST_OUTPUT_SLOT,
    PROTOCOL_VERSION,
    TIME_SLOT,
    Address,
    Counters,
    Descriptor,
    Port,
    port_of,
)
from .wire import (
    MAX_CONNECTIONS,
    MAX_RECEIVERS,
    InputPacket,
    OutputPacket,
    Reader,
    Services,
    Writer,
)

T = TypeVar("T")

_LIVENESS_S = 0.1  # The longest that a wait goes on after the server has died.
_PATIENCE_S = 1.0
_decode_output = msgspec.msgpack.Decoder(OutputPacket).decode


class SimulationConnection:
    """Waits up to `timeout_s` for the server. Once that is gone, calls raise `ConnectionError`."""

    def __init__(self, server_name: str, timeout_s: float = 5.0) -> None:
        self._address, deadline_s = Address(server_name), time.monotonic() + timeout_s
        while not self._find_server():
            if time.monotonic() >= deadline_s:
                raise ConnectionError(
                    f'no simulation server called "{server_name}" answered within {timeout_s:g} s; '
                    f'run a manifest with "runtime: {{server_name: {server_name}}}" as this user'
                )
            time.sleep(0.02)
        self._stack, self._lock = contextlib.ExitStack(), threading.Lock()
        self._stack.callback(self._leave)
        self._writer: Writer | None = None
        with self._opening():
            self._services = Services(self._address, self._descriptor.session)

    @property
    def devices(self) -> dict[str, str]:
        """The type of each device, by its id."""
        return dict(self._descriptor.devices)

    @property
    def session_time_ns(self) -> int:
        """The time of the latest frame."""
        self._check()
        return self._counters.values[TIME_SLOT]

    def output(self, device: str, contract: DeviceOutputContract[T]) -> "OutputReceiver":
        """Receive a device's outputs, from now on."""
        index = self._port(self._descriptor.outputs, "output", device, contract)
        with self._opening():
            reader = Reader(*self._services.output(index, contract.schema))
        self._stack.callback(reader.close)
        return OutputReceiver(self, reader, device, contract, FIRST_OUTPUT_SLOT + index)

    def input(self, device: str, contract: ExternalInputContract[T]) -> "InputSender[T]":
        index = self._port(self._descriptor.inputs, "input", device, contract)
        with self._opening():
            if self._writer is None:
                self._writer = Writer(*self._services.inputs())
                self._stack.callback(self._writer.close)
                self._stack.callback(self._wait_for_drain, self._writer)
            self._stack.callback(self._services.presence(index).notifier_builder().create().delete)
        return InputSender(self, index, contract)

    def close(self) -> None:
        """What was sent before this still arrives."""
        with self._lock:
            self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _find_server(self) -> bool:
        try:
            text = self._address.descriptor_path.read_bytes()
            if (protocol := msgspec.json.decode(text)["protocol"]) != PROTOCOL_VERSION:
                raise BadInputError(
                    f'the server "{self._address.name}" speaks protocol {protocol}, and '
                    "this client "
                    f"protocol {PROTOCOL_VERSION}; install the same fibril_sim_py on both sides"
                )
            self._descriptor = msgspec.json.decode(text, type=Descriptor)
            self._counters = Counters(self._address, self._descriptor, create=False)
        except FileNotFoundError:
            return False
        if not (is_alive := self._counters.server_is_alive()):
            self._counters.close()
        return is_alive

    def _leave(self) -> None:
        is_orphan = not self._counters.server_is_alive()
        self._counters.close()
        self.__dict__.pop("_services", None)
        if is_orphan:
            self._address.wipe(self._descriptor.session)

    @contextlib.contextmanager
    def _opening(self) -> Iterator[None]:
        self._check()
        try:
            yield
        except Exception as error:  # iceoryx2's errors have no common base.
            self._check()
            raise ConnectionError(
                f'cannot open a port of "{self._address.name}" ({error}); a server takes '
                f"{MAX_CONNECTIONS} connections, and {MAX_RECEIVERS} receivers of one output"
            ) from None

    def _check(self) -> None:
        if not self._counters.server_is_alive():
            raise ConnectionError(f'the connection to "{self._address.name}" has ended')

    def _port(self, ports: Sequence[Port], what: str, device: str, contract: Contract[Any]) -> int:
        if device not in self._descriptor.devices:
            raise BadInputError(unknown("device", device, self._descriptor.devices))
        if (wanted := port_of(device, contract)) in ports:
            return ports.index(wanted)
        theirs = [f"{p.schema} ({', '.join(p.fields)})" for p in ports if p.device == device]
        raise BadInputError(
            f'the server "{self._address.name}" has {" and ".join(theirs) or "nothing"} '
            f"as the {what} "
            f'of "{device}", but this client asks for {wanted.schema} ({", ".join(wanted.fields)})'
        )

    def _send(self, data: bytes) -> None:
        with self._lock:
            deadline_s = time.monotonic() + _PATIENCE_S
            self._check()
            while self._writer and not self._writer.write(data):
                if time.monotonic() > deadline_s:
                    raise InputRefusedError("the server is not taking its inputs")
                time.sleep(0.001)
                self._check()

    def _wait_for_drain(self, writer: Writer) -> None:
        """An input lives in its sender's memory until the server has read it."""
        counters, deadline_s = self._counters, time.monotonic() + _PATIENCE_S
        enough = counters.values[DRAIN_SLOT] + 2  # A drain that is under way may miss it.
        while counters.values[DRAIN_SLOT] < enough and time.monotonic() < deadline_s:
            if not counters.server_is_alive():
                return
            writer.notify()
            time.sleep(0.001)


class OutputReceiver:
    """`missed` counts the outputs that were overwritten before they were received."""

    def __init__(
        self,
        connection: SimulationConnection,
        reader: Reader,
        device: str,
        contract: Contract[Any],
        slot: int,
    ) -> None:
        self.missed = 0
        self._connection, self._reader, self._device, self._contract = (
            connection,
            reader,
            device,
            contract,
        )
        self._number = connection._counters.values[slot]

    def receive(self, timeout_s: float | None = None) -> DeviceOutput | None:
        """The oldest output that waits, or None after `timeout_s`."""
        deadline_s = math.inf if timeout_s is None else time.monotonic() + timeout_s
        while (data := self._reader.read()) is None:
            self._connection._check()
            if (left_s := deadline_s - time.monotonic()) <= 0:
                return None
            self._reader.wait(min(left_s, _LIVENESS_S))
        packet = _decode_output(data)
        self.missed += max(0, packet.number - self._number - 1)
        self._number = packet.number
        times = packet.nominal_time_ns, packet.acquisition_time_ns, packet.delivery_time_ns
        sample = self._contract.decode(packet.payload)
        return DeviceOutput(self._device, self._contract.schema, sample, *times)


class InputSender(Generic[T]):
    def __init__(self, connection: SimulationConnection, port: int, contract: Contract[T]) -> None:
        self._connection, self._port, self._contract = connection, port, contract

    def send(self, payload: T) -> None:
        """Hand an input to the server's mailbox. What the device refuses is counted there."""
        if len(data := self._contract.encode(payload)) > MAX_INPUT_BYTES:
            raise InputRefusedError(f"an input may have {MAX_INPUT_BYTES} bytes at most")
        self._connection._send(encode(InputPacket(self._port, msgspec.Raw(data))))
