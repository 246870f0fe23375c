"""Offers a simulation's devices to other processes of the same user, over shared memory."""

import contextlib
import logging
import secrets
import threading
import time
from collections.abc import Iterable

import msgspec

from ..core.data.contracts import DeviceOutput, encode
from ..core.session import Session
from ..errors import InputRefusedError
from .directory import (
    DRAIN_SLOT,
    FIRST_OUTPUT_SLOT,
    PROTOCOL_VERSION,
    SHARED_MEMORY,
    TIME_SLOT,
    Address,
    Counters,
    Descriptor,
    port_of,
)
from .wire import InputPacket, Reader, Services, Writer

_HOUSEKEEPING_S = 0.5
_decode_input = msgspec.msgpack.Decoder(InputPacket).decode


class Endpoint:
    """Publishes a session's outputs to clients, and passes their inputs to its validator."""

    def __init__(self, name: str, session: Session) -> None:
        self._session = session
        self._address = Address(name)
        devices = session.plan.devices
        self._inputs = [(d.id, contract) for d in devices for contract in d.kind.inputs]
        self._descriptor = Descriptor(
            PROTOCOL_VERSION,
            secrets.token_hex(2),
            {device.id: device.type_name for device in devices},
            tuple(port_of(*entry) for entry in self._inputs),
            tuple(port_of(d.id, contract) for d in devices for contract in d.kind.outputs),
        )
        self._closing = False
        self._refused = 0
        self._last_refusal = ""
        with contextlib.ExitStack() as stack:
            stack.callback(self._address.lock().release)
            self._address.wipe()  # A killed server may have left files.
            stack.callback(self._address.wipe)
            self._open(stack)
            self._stack = stack.pop_all()

    def publish(self, outputs: Iterable[DeviceOutput]) -> None:
        """Send outputs to their receivers. This never blocks, whatever the clients do."""
        if self._closing:
            raise ConnectionError("the server is closed")
        counters = self._counters.values
        counters[TIME_SLOT] = self._session.time_ns
        for output in outputs:
            slot, data, writer = self._outputs[output.device, output.schema]
            number = counters[slot] = counters[slot] + 1
            if data.dynamic_config.number_of_subscribers:
                times = output.nominal_time_ns, output.acquisition_time_ns, output.delivery_time_ns
                writer.write(encode((number, *times, output.sample)))

    def has_peer(self, device: str, is_input: bool) -> bool:
        """Tell whether a client is ready to send to a device, or else to receive from it."""
        if is_input:
            pairs = zip(self._inputs, self._senders, strict=True)
            return any(s.dynamic_config.number_of_notifiers for (d, _), s in pairs if d == device)
        services = [data for (d, _), (_, data, _) in self._outputs.items() if d == device]
        return any(data.dynamic_config.number_of_subscribers for data in services)

    def close(self) -> None:
        self._stack.close()

    def _open(self, stack: contextlib.ExitStack) -> None:
        descriptor = self._descriptor
        address = self._address
        address.root(descriptor.session).mkdir(mode=0o700)
        self._counters = Counters(address, descriptor, create=True)
        stack.callback(self._counters.close)
        services = self._services = Services(address, descriptor.session)
        for file in SHARED_MEMORY.glob(address.prefix(descriptor.session) + "*"):
            file.chmod(0o600)  # iceoryx2 leaves its one global file open to all users.
        self._outputs = {}
        for index, port in enumerate(descriptor.outputs):
            data, event = services.output(index, port.schema)
            writer = stack.enter_context(contextlib.closing(Writer(data, event)))
            self._outputs[port.device, port.schema] = FIRST_OUTPUT_SLOT + index, data, writer
        self._senders = [services.presence(index) for index in range(len(self._inputs))]
        data, event = services.inputs()
        reader = stack.enter_context(contextlib.closing(Reader(data, event)))
        waker = event.notifier_builder().create()
        stack.callback(waker.delete)
        thread = threading.Thread(
            target=self._serve, args=(reader,), name="fibril_sim_ipc", daemon=True
        )
        thread.start()
        stack.callback(thread.join)
        stack.callback(waker.notify)
        stack.callback(setattr, self, "_closing", True)
        draft = address.descriptor_path.with_suffix(".part")
        draft.write_bytes(msgspec.json.encode(descriptor))
        draft.replace(address.descriptor_path)
        stack.callback(address.descriptor_path.unlink, missing_ok=True)

    def _serve(self, reader: Reader) -> None:
        """Take inputs until the endpoint closes, and now and then clean up and log refusals."""
        housekeeping_due_s = 0.0
        reported = 0
        while not self._closing:
            reader.wait(_HOUSEKEEPING_S)
            while not self._closing and (data := reader.read()) is not None:
                self._enqueue(data)
            self._counters.values[DRAIN_SLOT] += 1
            now_s = time.monotonic()
            if now_s >= housekeeping_due_s:
                housekeeping_due_s = now_s + _HOUSEKEEPING_S
                self._services.node.try_cleanup_dead_nodes()  # Frees a killed client's places.
                if self._refused > reported:
                    reported = self._refused
                    logging.getLogger("fibril_sim_py").warning(
                        "refused an IPC input: %s", self._last_refusal
                    )

    def _enqueue(self, data: bytes) -> None:
        try:
            packet = _decode_input(data)
            device, contract = self._inputs[packet.port]
            self._session.validator.enqueue(device, contract.decode(packet.payload), contract)
        except (InputRefusedError, msgspec.DecodeError, IndexError) as error:
            if not isinstance(error, InputRefusedError):
                self._session.validator.count_refusal(f"an IPC input cannot be read: {error}")
            self._refused += 1
            self._last_refusal = str(error)
