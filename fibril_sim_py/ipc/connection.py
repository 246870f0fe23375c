"""Connects a driver to a simulation, in this process or another."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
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
_SEND_TIMEOUT_S = 1.0
_decode_output = msgspec.msgpack.Decoder(OutputPacket).decode


class SimulationConnection:
    """Connects to a simulation server by its name, and waits up to `timeout_s` for it.

    Once the server is gone, calls raise `ConnectionError`.
    """

    def __init__(self, server_name: str, timeout_s: float = 5.0) -> None:
        self._address = Address(server_name)
        deadline_s = time.monotonic() + timeout_s
        while not self._find_server():
            if time.monotonic() >= deadline_s:
                raise ConnectionError(
                    f'no simulation server called "{server_name}" answered within {timeout_s:g} s; '
                    f'run a manifest with "runtime: {{server_name: {server_name}}}" as this user'
                )
            time.sleep(0.02)
        self._stack = contextlib.ExitStack()
        self._lock = threading.Lock()
        self._stack.callback(self._detach)
        self._writer: Writer | None = None
        with self._opening():
            self._services = Services(self._address, self._descriptor.session)

    @property
    def devices(self) -> dict[str, str]:
        """Give the type of each device, by its id."""
        return dict(self._descriptor.devices)

    @property
    def session_time_ns(self) -> int:
        """Give the time of the latest frame."""
        self._check_alive()
        return self._counters.values[TIME_SLOT]

    def output(self, device: str, contract: DeviceOutputContract[T]) -> "OutputReceiver":
        """Receive a device's outputs, from now on."""
        index = self._port_index(self._descriptor.outputs, "output", device, contract)
        with self._opening():
            reader = Reader(*self._services.output(index, contract.schema))
        close = self._closing_once(reader.close)
        return OutputReceiver(self, reader, device, contract, FIRST_OUTPUT_SLOT + index, close)

    def input(self, device: str, contract: ExternalInputContract[T]) -> "InputSender[T]":
        """Give a sender for one of a device's inputs."""
        index = self._port_index(self._descriptor.inputs, "input", device, contract)
        with self._opening():
            if self._writer is None:
                self._writer = Writer(*self._services.inputs())
                self._stack.callback(self._writer.close)
                self._stack.callback(self._wait_for_drain, self._writer)
            presence = self._services.presence(index).notifier_builder().create()
        return InputSender(self, index, contract, self._closing_once(presence.delete))

    def close(self) -> None:
        """Close the connection. What was sent before this still arrives."""
        with self._lock:
            self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _closing_once(self, close: Callable[[], None]) -> Callable[[], None]:
        """Give a function that closes a port early. Otherwise it closes with the connection."""
        port = self._stack.enter_context(contextlib.ExitStack())
        port.callback(close)

        def close_early() -> None:
            with self._lock:
                port.close()

        return close_early

    def _find_server(self) -> bool:
        """Read the server's descriptor and open its counters. Tell whether it is alive."""
        try:
            text = self._address.descriptor_path.read_bytes()
            protocol = msgspec.json.decode(text)["protocol"]
            if protocol != PROTOCOL_VERSION:
                raise BadInputError(
                    f'the server "{self._address.name}" speaks protocol {protocol}, and '
                    "this client "
                    f"protocol {PROTOCOL_VERSION}; install the same fibril_sim_py on both sides"
                )
            self._descriptor = msgspec.json.decode(text, type=Descriptor)
            self._counters = Counters(self._address, self._descriptor, create=False)
        except FileNotFoundError:
            return False
        is_alive = self._counters.server_is_alive()
        if not is_alive:
            self._counters.close()
        return is_alive

    def _detach(self) -> None:
        """Release the shared memory, and remove the server's files if it has died."""
        is_orphan = not self._counters.server_is_alive()
        self._counters.close()
        self.__dict__.pop("_services", None)
        if is_orphan:
            self._address.wipe(self._descriptor.session)

    @contextlib.contextmanager
    def _opening(self) -> Iterator[None]:
        """Turn a failure to open a port into a `ConnectionError`."""
        self._check_alive()
        try:
            yield
        except Exception as error:  # iceoryx2's errors have no common base.
            self._check_alive()
            raise ConnectionError(
                f'cannot open a port of "{self._address.name}" ({error}); a server takes '
                f"{MAX_CONNECTIONS} connections, and {MAX_RECEIVERS} receivers of one output"
            ) from None

    def _check_alive(self) -> None:
        if not self._counters.server_is_alive():
            raise ConnectionError(f'the connection to "{self._address.name}" has ended')

    def _port_index(
        self, ports: Sequence[Port], what: str, device: str, contract: Contract[Any]
    ) -> int:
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
            deadline_s = time.monotonic() + _SEND_TIMEOUT_S
            self._check_alive()
            while self._writer and not self._writer.write(data):
                if time.monotonic() > deadline_s:
                    raise InputRefusedError("the server is not taking its inputs")
                time.sleep(0.001)
                self._check_alive()

    def _wait_for_drain(self, writer: Writer) -> None:
        """Wait until the server has read the inputs, which live in our memory until then."""
        counters = self._counters
        deadline_s = time.monotonic() + _SEND_TIMEOUT_S
        enough = counters.values[DRAIN_SLOT] + 2  # A drain that is under way may miss it.
        while counters.values[DRAIN_SLOT] < enough and time.monotonic() < deadline_s:
            if not counters.server_is_alive():
                return
            writer.notify()
            time.sleep(0.001)


class OutputReceiver:
    """Receives the outputs of one device, in order.

    `missed` counts the outputs that were overwritten before they were received.
    """

    def __init__(
        self,
        connection: SimulationConnection,
        reader: Reader,
        device: str,
        contract: Contract[Any],
        slot: int,
        close: Callable[[], None],
    ) -> None:
        self.missed = 0
        self._close = close
        self._connection = connection
        self._reader = reader
        self._device = device
        self._contract = contract
        self._number = connection._counters.values[slot]

    def receive(self, timeout_s: float | None = None) -> DeviceOutput | None:
        """Give the oldest output that is waiting, or None after `timeout_s`."""
        deadline_s = math.inf if timeout_s is None else time.monotonic() + timeout_s
        while (data := self._reader.read()) is None:
            self._connection._check_alive()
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
    """Sends inputs of one contract to one device."""

    def __init__(
        self,
        connection: SimulationConnection,
        port: int,
        contract: Contract[T],
        close: Callable[[], None],
    ) -> None:
        self._close = close
        self._connection = connection
        self._port = port
        self._contract = contract

    def send(self, payload: T) -> None:
        """Hand an input to the server's mailbox. What the device refuses is counted there."""
        data = self._contract.encode(payload)
        if len(data) > MAX_INPUT_BYTES:
            raise InputRefusedError(f"an input may have {MAX_INPUT_BYTES} bytes at most")
        self._connection._send(encode(InputPacket(self._port, msgspec.Raw(data))))
