"""What the step promises a device: one boundary, its own contracts, and a worker."""

import random
import threading
import time

import pytest
from msgspec import Struct
from pytest import approx

from fibril_sim_py import (
    Device,
    DeviceOutputContract,
    PeriodicConfig,
    SensorConfig,
    SimulationError,
)
from fibril_sim_py.core.step.sensor_worker import DeferredSample
from fibril_sim_py.trace import TraceRecorder, replay

from support import MS, advance, device, installed, instance_of, lidar, only, run, samples, slider


class Value(Struct, frozen=True):
    value: float


LEFT, RIGHT = (DeviceOutputContract(f"test/{side}/v1", Value) for side in ("left", "right"))
WALKER = device("walker", "waypoint_actor", waypoints_m=[[1, 2], [9, 2]], speed_mps=1)
LOOKS = {
    "pose": lambda c: c.world.pose(c.names.frame("walker")).xyz_m[0],
    "acceleration": lambda c: 1 + 1e-3 * c.world.specific_force(c.names.frame("cart"))[0],
    "velocity": lambda c: c.world.velocity(c.names.frame("cart"))[0][0],
}


def chaser(look, seen):
    class Chaser(Device):
        def __init__(self, config, context):
            self.context = context

        def actuate(self, controls, time_ns):
            controls.qvel[0] *= 0.999
            controls.xfrc_applied[1, 0] = 1e-3 * (time_ns // MS % 3)
            seen.append(LOOKS[look](self.context))
            controls.qfrc_applied[0] = 1e-3 * seen[-1]

    return Chaser


@pytest.mark.parametrize("look", LOOKS)
def test_looking_never_changes_the_world(manifest, fibril_sim, look):
    def trajectory(*sensors, peek=False):
        seen = []
        with installed(chaser=chaser(look, seen)):
            sim = fibril_sim.start(
                manifest(WALKER, device("c", "test/chaser"), *sensors, **slider())
            )
        sim.run_until(lambda: (peek and sim.pose("walker") and False) or sim.time_s >= 0.1, 1)
        return seen, sim.joint_position("x")

    alone = trajectory()
    assert trajectory(lidar(rate_hz=100), device("imu", "imu", frame="cart", rate_hz=250)) == alone
    assert trajectory(peek=True) == alone
    if look == "pose":  # Where the walker is as the step begins, and not where it is being put.
        assert alone[0] == approx([1 + step / 1000 for step in range(100)], abs=1e-12)


def test_two_contracts_of_one_payload_type_each_go_out_as_their_own(manifest, tmp_path):
    class Pair(Device):
        config_type, outputs = PeriodicConfig, (LEFT, RIGHT)

        def __init__(self, config, context):
            context.emit({LEFT: Value(0)})
            context.emit(Value(1))

        def measure(self, world):
            return {LEFT: Value(2), RIGHT: Value(3)}

    with installed(pair=Pair):
        outputs = run(manifest(device("p", "test/pair", rate_hz=100)), 0.01)
        assert [(o.schema.split("/")[1], o.sample.value) for o in outputs] == [
            ("left", 0), ("left", 1), ("right", 1), ("left", 2), ("right", 3),
        ]  # fmt: skip
        Pair.outputs = (RIGHT,)
        with pytest.raises(SimulationError, match="Value as test/left/v1, which is not in"):
            run(manifest(device("p", "test/pair", rate_hz=100)), 0.01)


def costly(delay_s, threads):
    class Costly(Device):
        config_type, outputs = SensorConfig, (LEFT,)

        def __init__(self, config, context):
            self.frame, self.random = context.frame, context.random("noise")

        def measure(self, world):
            return DeferredSample(self.work, 25 * MS)

        def work(self, mirror):
            threads.add(threading.current_thread())
            time.sleep(delay_s())
            return Value(mirror.world.pose(self.frame).xyz_m[0] + self.random.normal(0, 1e-9))

    return Costly


def test_a_costly_sensor_sees_its_own_instant_however_late_its_worker_is(manifest, tmp_path):
    threads = set()
    odometry = device("odom", "body_odometry", frame="cart", rate_hz=100)
    path = manifest(device("c", "test/costly", frame="cart", rate_hz=100), odometry, **slider())
    with installed(costly=costly(lambda: random.uniform(0, 0.02), threads)):
        instance = instance_of(path)
        with TraceRecorder(tmp_path / "t.mcap", instance):
            outputs = advance(instance, 0.2)
            instance.reset()
            later = advance(instance, 0.04)
    assert [(o.acquisition_time_ns, o.delivery_time_ns) for o in only(outputs + later, "c")] == [
        (ms * MS, (ms + 25) * MS) for ms in (*range(10, 180, 10), 210)
    ]
    assert [s.value for s in samples(outputs, "c")] == approx(
        [n / 100 for n in range(1, 18)], abs=1e-7
    )
    assert threading.current_thread() not in threads
    assert only(outputs, "odom") == list(run(manifest(odometry, **slider()), 0.2))
    with installed(costly=costly(lambda: 0, threads)):
        assert replay(tmp_path / "t.mcap").identical


def test_a_fault_of_the_worker_comes_at_the_sample_s_own_step(manifest):
    with installed(costly=costly(lambda: 1 / 0, set())):
        instance = instance_of(
            manifest(device("c", "test/costly", frame="cart", rate_hz=100), **slider())
        )
    with pytest.raises(SimulationError, match="ZeroDivisionError"):
        advance(instance, 1)
    assert instance.session_time_ns == 35 * MS
