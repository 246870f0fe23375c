"""A virtual motor on a CAN bus: can_motor.py SERVER_NAME CHANNEL

Id 0x201 sets its speed, and id 0x181 reports its angle and speed, as little-endian floats in SI.
"""

import contextlib
import struct
import sys
from collections.abc import Callable, Iterator

import can

from fibril_sim_py import JOINT_COMMAND, JOINT_STATE, DeviceOutput, JointCommand
from fibril_sim_py.ipc import Codec, SimulationConnection, VirtualCanDevice

COMMAND_ID, REPORT_ID = 0x201, 0x181


class Motor(Codec[can.Message]):
    inputs = {"motor": JOINT_COMMAND}
    outputs = {"encoder": JOINT_STATE}

    def on_frame(
        self, frame: can.Message, send: Callable[[str, object], None]
    ) -> list[can.Message]:
        if frame.arbitration_id == COMMAND_ID:
            if len(frame.data) != 4:
                raise ValueError("a command has four bytes")
            send("motor", JointCommand({"wheel_joint": struct.unpack("<f", frame.data)[0]}))
        return []

    def on_output(self, output: DeviceOutput) -> Iterator[can.Message]:
        data = struct.pack("<ff", output.sample.positions[0], output.sample.velocities[0])
        yield can.Message(arbitration_id=REPORT_ID, data=data, is_extended_id=False)


if __name__ == "__main__":
    with (
        SimulationConnection(sys.argv[1]) as connection,
        VirtualCanDevice(connection, Motor(), sys.argv[2]) as motor,
        contextlib.suppress(KeyboardInterrupt, ConnectionError),
    ):
        motor.wait()
