"""Provides the base of all virtual hardware, which runs a codec between a wire and a connection."""

import contextlib
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

from ..core.data.contracts import DeviceOutput, DeviceOutputContract, ExternalInputContract
from ..errors import InputRefusedError
from .connection import InputSender, OutputReceiver, SimulationConnection

F = TypeVar("F")
POLL_S = 0.05


class Codec(Generic[F]):
    """Implements a wire protocol.

    A frame is `bytes` on a serial port, and a `can.Message` on a bus. The methods are never called
    at the same time, so a codec can keep state without a lock.
    """

    inputs: ClassVar[Mapping[str, ExternalInputContract[Any]]] = {}  # The keys are device ids.
    outputs: ClassVar[Mapping[str, DeviceOutputContract[Any]]] = {}

    def frame_size(self, data: bytes) -> int | None:
        """Give the size of the frame that `data` starts with, or None if more bytes are needed.

        Only a serial port calls this. Raise `ValueError` if no frame starts here, and one byte is
        skipped.
        """
        raise NotImplementedError("a codec for a serial port needs frame_size()")

    def on_frame(self, frame: F, send: Callable[[str, Any], None]) -> Iterable[F]:
        """Take a frame from the driver: `send(device, payload)` its commands, and give any replies.

        Raise `ValueError` for a frame that makes no sense, and it is counted in `bad_frames`.
        """
        return ()

    def on_output(self, output: DeviceOutput) -> Iterable[F]:
        """Give the frames, if any, that the hardware sends for this output."""
        return ()


class VirtualHardware(Generic[F]):
    """Runs a codec on threads of its own, from its construction until `close`.

    A subclass calls this constructor last, since that opens the wire and starts the threads.
    """

    def __init__(self, connection: SimulationConnection, codec: Codec[F]) -> None:
        self.bad_frames = 0
        self.dropped_frames = 0
        self._codec = codec
        self._connection = connection
        self._senders: dict[str, InputSender[Any]] = {}
        self._receivers: list[OutputReceiver] = []
        self._lock = threading.RLock()
        self._ended = threading.Event()
        self._fault: Exception | None = None
        with contextlib.ExitStack() as stack:
            self._open_ports(stack)
            self._open_wire(stack)
            self._stack = stack.pop_all()
        self._start()

    def wait(self, timeout_s: float | None = None) -> None:
        """Block until it is closed, or for a time. Raise any fault that ended it."""
        self._ended.wait(timeout_s)
        fault = self._fault
        self._fault = None
        if fault:
            raise fault

    def close(self) -> None:
        """Stop, and release the wire and the ports. Raise a codec's fault that `wait` has not."""
        self._ended.set()
        for thread in self._threads:
            thread.join()
        self._stack.close()
        if not isinstance(self._fault, ConnectionError):
            self.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _poll_wire(self) -> None:
        """Serve the wire for a moment."""
        raise NotImplementedError

    def _transmit(self, frame: F) -> None:
        raise NotImplementedError

    def _open_wire(self, stack: contextlib.ExitStack) -> None:
        """Open the wire, so that it closes with `stack`."""
        raise NotImplementedError

    def _open_ports(self, stack: contextlib.ExitStack) -> None:
        for device, command in self._codec.inputs.items():
            self._senders[device] = self._connection.input(device, command)
            stack.callback(self._senders[device]._close)
        for device, output in self._codec.outputs.items():
            self._receivers.append(self._connection.output(device, output))
            stack.callback(self._receivers[-1]._close)

    def _start(self) -> None:
        """Start one thread for the wire, and one for each output."""

        def repeat(work: Callable[..., None], *arguments: object) -> None:
            try:
                while not self._ended.is_set():
                    self._connection._check_alive()
                    work(*arguments)
            except Exception as fault:
                self._fault = self._fault or fault
                self._ended.set()

        jobs = [(self._poll_wire,), *((self._forward, receiver) for receiver in self._receivers)]
        self._threads = [threading.Thread(target=repeat, args=job, daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def _forward(self, receiver: OutputReceiver) -> None:
        """Wait briefly for an output, and transmit the frames that the codec makes of it."""
        if output := receiver.receive(POLL_S):
            with self._lock:
                for frame in self._codec.on_output(output):
                    self._transmit(frame)

    def _handle(self, frame: F) -> None:
        """Pass a frame from the driver to the codec, and transmit its replies."""
        with self._lock:
            try:
                replies = self._codec.on_frame(frame, lambda d, p: self._senders[d].send(p))
                for reply in replies or ():
                    self._transmit(reply)
            except InputRefusedError:
                self.dropped_frames += 1
            except ValueError:
                self.bad_frames += 1
