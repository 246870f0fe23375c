"""A virtual motor controller on a serial port: serial_controller.py SERVER_NAME PORT_PATH

A frame is 0xA5, a letter, two little-endian int32 and the CRC-16/XMODEM of all before it.
`V` sets speed (mm/s) and turn rate (mrad/s). `E` reports both encoders, at 4096 ticks a turn.
"""

import binascii
import contextlib
import math
import struct
import sys
from collections.abc import Callable, Iterator

from fibril_sim_py import JOINT_STATE, TWIST_COMMAND, DeviceOutput, TwistCommand
from fibril_sim_py.ipc import Codec, SimulationConnection, VirtualSerialPort

START, BODY = 0xA5, struct.Struct("<Bcii")
SIZE = BODY.size + 2


class MotorController(Codec[bytes]):
    inputs = {"base": TWIST_COMMAND}
    outputs = {"encoders": JOINT_STATE}

    def frame_size(self, data: bytes) -> int | None:
        # With its checksum appended, a whole frame's CRC is zero.
        if data[0] != START or (len(data) >= SIZE and binascii.crc_hqx(data[:SIZE], 0)):
            raise ValueError("no frame starts here")
        return SIZE

    def on_frame(self, frame: bytes, send: Callable[[str, object], None]) -> list[bytes]:
        _, letter, speed, turn_rate = BODY.unpack_from(frame)
        if letter != b"V":
            raise ValueError(f"unknown command {letter}")
        send("base", TwistCommand(vx_mps=speed / 1000, wz_radps=turn_rate / 1000))
        return []

    def on_output(self, output: DeviceOutput) -> Iterator[bytes]:
        ticks = (round(angle / math.tau * 4096) for angle in output.sample.positions)
        body = BODY.pack(START, b"E", *ticks)
        yield body + binascii.crc_hqx(body, 0).to_bytes(2, "big")


if __name__ == "__main__":
    with (
        SimulationConnection(sys.argv[1]) as connection,
        VirtualSerialPort(connection, MotorController(), sys.argv[2], baud=115_200) as port,
        contextlib.suppress(KeyboardInterrupt, ConnectionError),
    ):
        print(f"serving {port.path}", flush=True)
        port.wait()
