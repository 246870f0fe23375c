"""Shared-memory connections to a running simulation, and virtual hardware beyond them."""

from typing import TYPE_CHECKING

from .._lazy import exports

if TYPE_CHECKING:
    from .can_bus import VirtualCanDevice
    from .connection import SimulationConnection
    from .hardware import Codec
    from .serial_port import VirtualSerialPort
    from .server import SimulationServer

__all__ = [
    "Codec",
    "SimulationConnection",
    "SimulationServer",
    "VirtualCanDevice",
    "VirtualSerialPort",
]

__getattr__ = exports(
    __name__,
    {
        ".can_bus": "VirtualCanDevice",
        ".connection": "SimulationConnection",
        ".hardware": "Codec",
        ".serial_port": "VirtualSerialPort",
        ".server": "SimulationServer",
    },
)
