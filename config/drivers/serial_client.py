"""A production-style driver, which knows nothing of any simulator: serial_client.py PORT_PATH

It drives half a metre by its encoders, and stops.
"""

import binascii
import math
import struct
import sys

import serial

METRES_PER_TICK = math.tau * 0.06 / 4096


def command(speed_mmps: int) -> bytes:
    body = struct.pack("<Bcii", 0xA5, b"V", speed_mmps, 0)
    return body + binascii.crc_hqx(body, 0).to_bytes(2, "big")


def read_travel_m(port: serial.Serial) -> float:
    while port.read_until(b"\xa5"):
        frame = b"\xa5" + port.read(11)
        if len(frame) == 12 and binascii.crc_hqx(frame, 0) == 0:
            return sum(struct.unpack("<ii", frame[2:10])) / 2 * METRES_PER_TICK
    sys.exit("the controller does not answer")


with serial.Serial(sys.argv[1], 115_200, timeout=5) as port:
    start_m = read_travel_m(port)
    while (travel_m := read_travel_m(port) - start_m) < 0.5:
        port.write(command(400))
    port.write(command(0))
    print(f"drove {travel_m:.3f} m")
