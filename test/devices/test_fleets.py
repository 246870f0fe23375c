"""What makes a fleet or a long run fast changes no bit of it."""

import os

import numpy as np
import pytest

from fibril_sim_py import Device, TwistCommand, load_plan
from fibril_sim_py.core.instance import session_of
from fibril_sim_py.core.loop import LONG_RUN_NS
from fibril_sim_py.core.physics import solver_threads
from fibril_sim_py.core.raycast import ray_fan
from fibril_sim_py.core.step import episode
from fibril_sim_py.recording.recorder import RecordingPaths
from fibril_sim_py.runner.headless import HeadlessRun

from support import ARENA, CONFIG, FLOOR, advance, device, installed, instance_of, lidar, wall

ROVERS = 8
WHEELS = {"left": ["left_wheel_joint"], "right": ["right_wheel_joint"]}


@pytest.fixture
def fleet(manifest, tmp_path):
    """Rovers before a wall. They differ in strength and in lidars, and some have no limits."""
    strong = tmp_path / "strong.urdf"
    urdf = (CONFIG / "demo/rover.urdf").read_text()
    strong.write_text(urdf.replace('<limit effort="3" velocity="30"/>', ""))

    def write(*others):
        robots, devices = [], []
        for n in range(ROVERS):
            path = strong if n % 3 == 0 else CONFIG / "demo/rover.urdf"
            robots.append({"id": f"r{n}", "path": str(path), "pose": {"xyz_m": [0, n / 2, 0]}})
            gains = {"max_effort": 0.3} if n % 3 == 1 else {}
            devices.append(device(f"base{n}", "diff_drive", robot=f"r{n}", gains=gains, **WHEELS))
            scan = {"rate_hz": 7 + 11 * n, "beams": 2 + 9 * n * n, "angle_max_deg": 359 - 40 * n}
            devices.append(lidar("laser", f"lidar{n}", robot=f"r{n}", **scan, range_noise_m=0.01))
        world = FLOOR + wall(0.2)
        return manifest(*devices, *others, world=world, robots=robots, timestep_s=0.002)

    return write


def troubled_run(path):
    """Gives all outputs, the last state, and how many servos were held at once."""
    instance, dice, outputs, held = instance_of(path), np.random.default_rng(4), [], 0
    session = session_of(instance)
    troubles = [
        lambda: None,
        lambda: instance.fault("base1", kind="limp", for_s=0.05),
        lambda: instance.push("r2", force_n=[-400, 0, 0], for_s=0.05),
        lambda: instance.spawn("ball", sphere_m=0.3, mass_kg=1, pose={"xyz_m": [-1, 1, 0.3]}),
        lambda: instance.set_pose("r4", pose={"xyz_m": [-2, 0, 0]}),
        lambda: instance.remove("r5"),
        instance.reset,
    ]
    for turn, trouble in enumerate(troubles):
        trouble()
        for n in range(ROVERS):
            speed_mps = 0.6 if turn < 2 else dice.choice([-3, 0, 0.4])
            instance.enqueue(f"base{n}", TwistCommand(speed_mps, 0, dice.normal() * (turn > 1)))
        outputs += advance(instance, 0.21)
        wheels = [w for base in session.episode.receivers.values() for w in base.wheels]
        held = max(held, sum(getattr(wheel, "_is_blocked", False) for wheel in wheels))
    return outputs, session.physics.state(), held


@pytest.mark.parametrize("has_numba", [True, False])
def test_devices_in_batches_give_what_each_gives_alone(fleet, monkeypatch, has_numba):
    if not has_numba:
        monkeypatch.setattr(ray_fan, "_has_kernel", lambda: False)
    *together, seen_held = troubled_run(path := fleet())
    monkeypatch.setattr(episode, "MIN_FOR_A_BATCH", ROVERS + 1)
    monkeypatch.setattr(ray_fan, "_has_kernel", lambda: False)
    *alone, held = troubled_run(path)
    assert (seen_held, held > 0) == (0, True)  # So the first had a bank, and the wall held some.
    assert together == alone


def test_a_third_party_s_device_still_has_the_last_word_on_a_wheel(fleet):
    class Brake(Device):
        def actuate(self, controls, time_ns):
            controls.ctrl[:] = 0

    with installed(brake=Brake):
        instance = instance_of(fleet(device("brake", "test/brake")))
        instance.enqueue("base0", TwistCommand(0.5))
        instance.step()
    assert not session_of(instance).physics.data.ctrl.any()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is no spare core")
def test_spare_cores_change_no_bit_and_keep_out_of_a_small_memory(manifest, monkeypatch):
    boxes = "".join(
        f'<body pos="{n % 6 * 0.4} {n // 6 % 3 * 0.4} {0.15 + n // 18 * 0.3}" euler="{n} {2 * n} 3">'
        '<freejoint/><geom type="box" size=".1 .1 .1"/></body>'
        for n in range(54)
    )

    def heap(**keys):
        advance(instance := instance_of(manifest(world=FLOOR + boxes, **keys)), 0.4)
        physics = session_of(instance).physics
        return physics.state(), physics._cores.are_running

    state, helpers = heap(mjcf='<size memory="64M"/>')
    assert helpers == 1
    assert heap(mjcf='<size memory="1M"/>') == (state, 0)
    monkeypatch.setattr(solver_threads, "_HEADROOM", 1000)
    assert heap(mjcf='<size memory="64M"/>') == (state, 0)


def test_a_long_run_takes_up_the_compiled_rays_and_is_the_same():
    pytest.importorskip("numba")

    def start_of(until_ns):
        run, outputs = HeadlessRun(load_plan(ARENA), RecordingPaths()), []
        run.loop.listeners.append(lambda frame: outputs.extend(frame.outputs))
        run.loop.run(until_ns, lambda: run.session.time_ns >= 300_000_000)
        return outputs, bool(run.session.episode._schedules[-1].measure.__self__._rays._kernel)

    outputs, is_compiled = start_of(LONG_RUN_NS)
    assert is_compiled
    assert start_of(LONG_RUN_NS - 1) == (outputs, False)
