from .can_bus import VirtualCanDevice as VirtualCanDevice
from .connection import SimulationConnection as SimulationConnection
from .hardware import Codec as Codec
from .serial_port import VirtualSerialPort as VirtualSerialPort
from .server import SimulationServer as SimulationServer
