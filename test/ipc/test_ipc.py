import binascii
import json
import math
import os
import secrets
import signal
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from msgspec import Struct
from pytest import approx

from fibril_sim_py import (
    BODY_ODOMETRY,
    IMU,
    PLANAR_LIDAR,
    TWIST_COMMAND,
    BadInputError,
    DeviceOutputContract,
    SimulationRuntime,
    TwistCommand,
    load_plan,
)

from support import (
    ARENA,
    CONFIG,
    MS,
    instance_of,
    only,
    read_yaml,
    run,
    wait_until,
    write_yaml,
)

pytest.importorskip("iceoryx2")
from fibril_sim_py.ipc import (
    SimulationConnection,
    SimulationServer,
    VirtualCanDevice,
    VirtualSerialPort,
)
from fibril_sim_py.ipc.directory import Address
from fibril_sim_py.ipc.wire import MAX_RECEIVERS, OUTPUT_BUFFER

DRIVERS = CONFIG / "drivers"
SERVE = """
import sys
from fibril_sim_py import SimulationRuntime, load_plan
plan = load_plan(sys.argv[1], overrides={"runtime.server_name": sys.argv[2]})
with SimulationRuntime(plan, keep_frames=False) as runtime:
    runtime.start()
    print("serving")
    sys.stdin.read()
"""
LISTEN = """
import sys, time
from fibril_sim_py import IMU
from fibril_sim_py.ipc import SimulationConnection
connection = SimulationConnection(sys.argv[1])
receivers = [connection.output("imu", IMU) for _ in range(int(sys.argv[2]))]
print("listening")
time.sleep(100)
"""


@pytest.fixture
def name():
    yield (name := f"test-{secrets.token_hex(6)}")
    Address(name).wipe()


def leftovers(name):
    return list(Path("/dev/shm").glob(Address(name).prefix("*") + "*"))


def serve(path, name, **options):
    plan = load_plan(path, overrides={"runtime.server_name": name})
    return SimulationRuntime(plan, keep_frames=False, **options)


def start_server(processes, name):
    server = processes.python(SERVE, ARENA, name, stdin=subprocess.PIPE)
    server.wait_for_output("serving")
    return server


def example(name):
    import runpy

    return runpy.run_path(str(DRIVERS / name))


def live_manifest(tmp_path, name):
    manifest = read_yaml(DRIVERS / "simulation.yaml") | {"runtime": {"server_name": name}}
    manifest["model"]["path"] = str(CONFIG / "demo/room.xml")
    manifest["robots"][0]["path"] = str(CONFIG / "demo/rover.urdf")
    return write_yaml(tmp_path / "m.yaml", manifest)


def test_outputs_are_the_same_as_in_the_instance_with_their_three_times(name):
    delayed = {"devices.lidar.transport": {"delay_s": 0.003, "jitter_s": 0.002}}
    plan = load_plan(ARENA, overrides={"runtime.server_name": name} | delayed)
    with (
        SimulationRuntime(plan, keep_frames=False, start_paused=True) as runtime,
        SimulationConnection(name) as connection,
    ):
        scans = connection.output("lidar", PLANAR_LIDAR)
        assert scans.receive(timeout_s=0.01) is None
        runtime.host.step(200)
        assert list(iter(lambda: scans.receive(0), None)) == only(
            run(ARENA, 0.2, overrides=delayed), "lidar"
        )
        assert (connection.session_time_ns, connection.devices["imu"]) == (
            200 * MS,
            "fibril_sim/imu",
        )


def test_a_server_also_serves_an_instance_that_is_stepped_by_hand(name):
    instance = instance_of(ARENA)
    with SimulationServer(name, instance) as server, SimulationConnection(name) as connection:
        odometry = connection.output("odom", BODY_ODOMETRY)
        with SimulationConnection(name) as brief:
            brief.input("base", TWIST_COMMAND).send(TwistCommand(math.nan))
            brief.input("base", TWIST_COMMAND).send(TwistCommand(-0.2))
        for _ in range(500):
            instance.step()
        server.publish(instance.drain_device_outputs()[-3:])
        assert odometry.receive(1).sample.linear_velocity_mps[0] == approx(-0.2, abs=0.01)
    assert instance.refused_inputs == 1


def test_a_wrong_schema_or_protocol_is_refused_with_both_sides_named(name):
    class Other(Struct, frozen=True):
        speed: float

    with serve(ARENA, name), SimulationConnection(name) as connection:
        with pytest.raises(
            BadInputError, match=r"has fibril_sim/imu/v1 .*asks for fibril_sim/body_odometry/v1"
        ):
            connection.output("imu", BODY_ODOMETRY)
        with pytest.raises(BadInputError, match=r"angular_velocity_radps.*\(speed\)"):
            connection.output("imu", DeviceOutputContract(IMU.schema, Other))
        path = Address(name).descriptor_path
        path.write_text(json.dumps(json.loads(path.read_text()) | {"protocol": 99}))
        with pytest.raises(BadInputError, match="protocol 99, and this client protocol 1"):
            SimulationConnection(name)


def test_waiting_neither_spins_nor_holds_the_gil(name):
    with serve(ARENA, name, start_paused=True), SimulationConnection(name) as connection:
        receiver, turns = connection.output("imu", IMU), []

        def count():
            for _ in range(50):
                time.sleep(0.001)
                turns.append(1)

        thread, cpu_s = threading.Thread(target=count), time.thread_time()
        thread.start()
        assert receiver.receive(timeout_s=2) is None
        # Holding the GIL would allow one turn for each wait of a tenth of a second.
        assert (len(turns), time.thread_time() - cpu_s < 0.2) == (50, True)
        thread.join()


def test_a_stalled_client_never_holds_the_host_and_learns_what_it_missed(name, processes):
    with serve(ARENA, name, start_paused=True) as runtime, SimulationConnection(name) as connection:
        frozen = processes.python(LISTEN, name, 1)
        frozen.wait_for_output("listening")
        frozen.send_signal(signal.SIGSTOP)
        slow = connection.output("imu", IMU)
        runtime.host.step(10_000)
        received = list(iter(lambda: slow.receive(0), None))
        assert (len(received), slow.missed) == (OUTPUT_BUFFER, 2000 - OUTPUT_BUFFER)
        assert received[-1].nominal_time_ns == 10_000 * MS
        frozen.kill()


def test_a_killed_client_s_places_become_free(name, processes):
    with serve(ARENA, name) as runtime:
        runtime.start()
        greedy = processes.python(LISTEN, name, MAX_RECEIVERS)
        greedy.wait_for_output("listening")
        with (
            SimulationConnection(name) as connection,
            pytest.raises(ConnectionError, match="8 receivers"),
        ):
            connection.output("imu", IMU)
        greedy.finish(signal.SIGKILL, status=-signal.SIGKILL)
        with SimulationConnection(name) as connection:
            assert connection.output("imu", IMU).receive(30)
    assert leftovers(name) == []


def test_a_dead_server_is_an_error_and_a_new_one_takes_its_name(name, processes):
    first = start_server(processes, name)
    with pytest.raises(BadInputError, match="already running"):
        serve(ARENA, name)
    with SimulationConnection(name) as connection:
        receiver, sender = connection.output("imu", IMU), connection.input("base", TWIST_COMMAND)
        assert receiver.receive(30)
        first.finish(signal.SIGKILL, status=-signal.SIGKILL)
        with pytest.raises(ConnectionError, match="answered within"):
            SimulationConnection(name, timeout_s=0.05)
        second = start_server(processes, name)
        with pytest.raises(ConnectionError):
            while True:
                receiver.receive()
        with pytest.raises(ConnectionError):
            sender.send(TwistCommand())
    with SimulationConnection(name) as connection:
        assert connection.output("imu", IMU).receive(30)
        assert leftovers(name)
        second.stdin.close()
        second.finish()
    assert leftovers(name) == []


def test_another_user_cannot_connect(name):
    with serve(ARENA, name), SimulationConnection(name) as connection:
        connection.output("imu", IMU)
        connection.input("base", TWIST_COMMAND)
        paths = [Address(name).descriptor_path.parent, *leftovers(name)]
        assert len(paths) > 5
        assert {path.stat().st_mode & 0o077 for path in paths} == {0}
        if os.getuid() == 0:
            for path in (Address(name).descriptor_path, paths[1]):
                result = subprocess.run(
                    ["cat", path], user=65534, group=65534, extra_groups=[], capture_output=True
                )
                assert b"Permission denied" in result.stderr


def test_a_ros_driver_offers_its_own_api(graph, start_node, processes, tmp_path, name):
    from geometry_msgs.msg import Twist
    from nav_msgs.msg import Odometry

    start_node(live_manifest(tmp_path, name), ros_config_path=DRIVERS / "ros.yaml")
    driver = processes.start(sys.executable, DRIVERS / "ros_driver.py", name)
    odometry, command = graph.listen(Odometry, "base/odom"), Twist()
    command.linear.x = 0.2
    publisher = graph.publisher(Twist, "base/cmd_vel")
    graph.keep_sending(
        publisher, command, lambda: odometry and odometry[-1].twist.twist.linear.x > 0.19
    )
    assert "/odom" not in dict(graph.node.get_topic_names_and_types())
    driver.finish(signal.SIGINT)


def test_a_plain_serial_program_drives_the_rover_and_the_run_replays_without_it(
    start_node, processes, tmp_path, name
):
    from fibril_sim_py.trace import replay

    node = start_node(live_manifest(tmp_path, name), trace_path=tmp_path / "t.mcap")
    controller = processes.start(
        sys.executable, DRIVERS / "serial_controller.py", name, tmp_path / "ttyROVER"
    )
    controller.wait_for_output("serving")
    assert "fibril" not in (DRIVERS / "serial_client.py").read_text()
    assert (
        "drove 0.5"
        in processes.start(
            sys.executable, DRIVERS / "serial_client.py", tmp_path / "ttyROVER"
        ).finish()
    )
    node.finish(signal.SIGINT)
    controller.finish()
    outputs = []
    assert replay(
        tmp_path / "t.mcap", on_frame=lambda frame: outputs.extend(frame.outputs)
    ).identical
    assert only(outputs, "odom")[-1].sample.position_m[0] > -1 + 0.49
    assert not os.path.lexists(tmp_path / "ttyROVER")


def frame(speed_mmps, letter=b"V"):
    body = struct.pack("<Bcii", 0xA5, letter, speed_mmps, 0)
    return body + binascii.crc_hqx(body, 0).to_bytes(2, "big")


def test_a_serial_port_survives_garbage_partial_frames_and_reconnects(tmp_path, name):
    import serial

    speeds = []

    class Spy(example("serial_controller.py")["MotorController"]):
        def on_frame(self, data, send):
            return [
                *super().on_frame(data, lambda _, command: speeds.append(command.vx_mps)),
                b"ok",
            ]

    with (
        serve(DRIVERS / "simulation.yaml", name, start_paused=True),
        SimulationConnection(name) as connection,
        VirtualSerialPort(connection, Spy(), tmp_path / "tty") as port,
    ):
        with pytest.raises(BadInputError, match="in use"):
            VirtualSerialPort(connection, Spy(), tmp_path / "tty")
        for speed in (100, 200, 300):
            with serial.Serial(str(port.path), timeout=30) as line:
                line.write(b"\xa5\xa5\x00junk" + frame(999)[:7] + frame(5, b"?"))
                for byte in frame(speed):
                    line.write(bytes([byte]))
                assert line.read(2) == b"ok"
                line.write(frame(999)[:5])
    assert (speeds, port.bad_frames) == ([0.1, 0.2, 0.3], 3)
    assert port.skipped_bytes >= 3 * 14


def test_hardware_that_is_closed_or_refused_gives_its_receivers_back(tmp_path, name):
    codec = example("serial_controller.py")["MotorController"]
    assert codec.outputs
    with (
        serve(DRIVERS / "simulation.yaml", name, start_paused=True),
        SimulationConnection(name) as connection,
    ):
        for _ in range(MAX_RECEIVERS + 1):
            VirtualSerialPort(connection, codec(), tmp_path / "tty").close()
            with pytest.raises(BadInputError, match="not a virtual serial port"):
                VirtualSerialPort(connection, codec(), tmp_path)
        outliving = VirtualSerialPort(connection, codec(), tmp_path / "tty")
    outliving.close()
    assert not leftovers(name)


def test_a_serial_port_is_no_faster_than_its_baud_rate(tmp_path, name):
    import serial

    codec = example("serial_controller.py")["MotorController"]()
    with (
        serve(DRIVERS / "simulation.yaml", name, realtime_factor=math.inf) as runtime,
        SimulationConnection(name) as connection,
        VirtualSerialPort(connection, codec, tmp_path / "tty", baud=9600) as port,
        serial.Serial(str(port.path), timeout=30) as line,
    ):
        started_s = time.monotonic()
        runtime.start()
        data = line.read(480)
        assert time.monotonic() - started_s >= 480 * 10 / 9600
        assert [binascii.crc_hqx(data[at : at + 12], 0) for at in range(0, 480, 12)] == [0] * 40
        wait_until(lambda: port.dropped_frames)


def test_a_can_motor_turns_at_the_speed_it_is_sent(name):
    can = pytest.importorskip("can")
    interface, channel = (
        ("socketcan", "vcan0") if Path("/sys/class/net/vcan0").exists() else ("virtual", name)
    )
    with (
        serve(DRIVERS / "can_motor.yaml", name) as runtime,
        SimulationConnection(name) as connection,
        VirtualCanDevice(
            connection, example("can_motor.py")["Motor"](), channel, interface
        ) as motor,
        can.Bus(channel, interface) as bus,
    ):
        runtime.start()
        for data in (b"\1", struct.pack("<f", 4.0)):
            bus.send(can.Message(arbitration_id=0x201, data=data, is_extended_id=False))
        wait_until(lambda: struct.unpack("<ff", bus.recv(30).data)[1] == approx(4, abs=0.01))
    assert motor.bad_frames == 1


def test_closing_ends_a_wait_with_an_error(name):
    with serve(ARENA, name, start_paused=True):
        connection = SimulationConnection(name)
        receiver = connection.output("imu", IMU)
        (closer := threading.Timer(0.05, connection.close)).start()
        for _ in range(2):
            with pytest.raises(ConnectionError):
                receiver.receive()
            closer.join()
