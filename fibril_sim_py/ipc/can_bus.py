"""Provides a virtual device on a CAN bus, through python-can."""

import contextlib
from typing import TYPE_CHECKING, Any

from ..errors import BadInputError
from .connection import SimulationConnection
from .hardware import POLL_S, Codec, VirtualHardware

if TYPE_CHECKING:
    import can


class VirtualCanDevice(VirtualHardware[Any]):
    """Offers a codec as a device on the CAN `channel`, such as `vcan0`.

    The default interface is SocketCAN, and any other of python-can serves as well.
    """

    def __init__(
        self,
        connection: SimulationConnection,
        codec: Codec[Any],
        channel: str,
        interface: str = "socketcan",
        **bus_options: Any,
    ) -> None:
        try:
            import can
        except ModuleNotFoundError:
            raise BadInputError("CAN needs the can extra: pip install python-can") from None
        self._bus_error = can.CanOperationError
        self._channel = channel
        self._interface = interface
        self._bus_options = bus_options
        super().__init__(connection, codec)

    def _open_wire(self, stack: contextlib.ExitStack) -> None:
        import can

        channel = self._channel
        try:
            self._bus = can.Bus(channel, self._interface, ignore_config=True, **self._bus_options)
        except (OSError, can.CanError) as error:
            raise BadInputError(
                f'cannot open the CAN channel "{channel}" ({error}). A virtual one is made with: '
                f"sudo ip link add {channel} type vcan && sudo ip link set {channel} up"
            ) from None
        stack.callback(self._bus.shutdown)

    def _poll_wire(self) -> None:
        message = self._bus.recv(POLL_S)
        if message is not None and not message.is_error_frame:
            self._handle(message)

    def _transmit(self, frame: "can.Message") -> None:
        try:
            self._bus.send(frame, timeout=POLL_S)
        except self._bus_error:
            self.dropped_frames += 1
