"""What makes a fleet or a long run fast changes no bit of it."""

import os

import mujoco
import numpy as np
import pytest

from fibril_sim_py import Device, SimulationError, TwistCommand, load_plan
from fibril_sim_py.core.instance import session_of
from fibril_sim_py.core.physics import solver_threads
from fibril_sim_py.core.step import episode
from fibril_sim_py.devices.bases.diff_drive import DiffDrive
from fibril_sim_py.recording.recorder import RecordingPaths
from fibril_sim_py.runner.headless import HeadlessRun
from fibril_sim_py.trace import replay

from support import CONFIG, FLOOR, advance, device, installed, instance_of, lidar, wall

ROVERS = 8
LATE = {"transport": {"delay_s": 0.011}}
BOX = '<body pos="0 0 .3"><freejoint/><geom type="box" size=".1 .1 .1" contype="0"/></body>'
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


def troubled_run(path, trace, coasts):
    """Gives all outputs, the last state, the most servos that were held, and Python's steps."""
    run, dice, outputs, held = (
        HeadlessRun(load_plan(path), RecordingPaths(trace=trace)),
        np.random.default_rng(4),
        [],
        0,
    )
    session, steps = run.session, []
    run.loop.listeners.append(lambda frame: outputs.extend(frame.outputs))
    acquire = episode.Episode.acquire
    if not coasts:
        run.loop.step_watchers.append(lambda: None)
    event = session.request_event
    troubles = [
        lambda: None,
        lambda: event("fault", {"device": "base1", "kind": "limp", "for_s": 0.05}),
        lambda: event("push", {"entity": "r2", "force_n": [-400, 0, 0], "for_s": 0.05}),
        lambda: event("set_pose", {"entity": "r4", "pose": {"xyz_m": [-2, 0, 0]}}),
        lambda: event("spawn", {"id": "ball", "sphere_m": 0.3, "pose": {"xyz_m": [-1, 1, 0.3]}}),
        lambda: event("remove", {"entity": "r5"}),
        session.reset,
        lambda: None,
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(episode.Episode, "acquire", lambda *a: steps.append(acquire(*a)))
        for turn, trouble in enumerate(troubles):
            trouble()
            for n in range(ROVERS if turn < 7 else 0):
                speed_mps = 0.6 if turn < 2 else dice.choice([-3, 0, 0.4])
                twist = TwistCommand(speed_mps, 0, dice.normal() * (turn > 1))
                session.validator.enqueue(f"base{n}", twist, None, session.time_ns + n * 7_000_000)
            run.loop.run(session.time_ns + (210_000_000 if turn < 7 else 600_000_000))
            wheels = [w for base in session.episode.receivers.values() for w in base.wheels]
            held = max(held, sum(wheel.is_blocked for wheel in wheels))
    state = session.physics.state()
    run.close()
    return outputs, state, held, len(steps)


def test_steps_in_compiled_code_give_what_single_steps_give(fleet, tmp_path):
    path = fleet(device("imu", "imu", robot="r0", frame="base_link", rate_hz=30) | LATE)
    *coasted, held, in_python = troubled_run(path, tmp_path / "a.mcap", coasts=True)
    *single, _, steps = troubled_run(path, None, coasts=False)
    assert held
    assert in_python < steps - 50
    assert coasted == single
    assert replay(tmp_path / "a.mcap").identical


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"mjcf": '<option gravity="0 0 -9e9"/>', "world": BOX}, "is huge or not a number"),
        ({"mjcf": '<size memory="20K"/>', "world": FLOOR + 12 * BOX}, "memory"),
    ],
)
def test_a_fault_among_compiled_steps_comes_at_its_own_step(manifest, tmp_path, keys, cause):
    def fault_of(trace, coasts):
        run = HeadlessRun(load_plan(manifest(**keys)), RecordingPaths(trace=trace))
        run.loop.step_watchers += [] if coasts else [lambda: None]
        with pytest.raises(SimulationError, match=cause) as raised:
            run.loop.run(9_000_000_000)
        run.close(raised.value)
        return str(raised.value), run.session.time_ns

    assert fault_of(tmp_path / "t.mcap", coasts=True) == fault_of(None, coasts=False)
    assert replay(tmp_path / "t.mcap").identical


def test_a_third_party_s_device_still_has_the_last_word_on_a_wheel(fleet):
    class Brake(Device):
        def actuate(self, controls, time_ns):
            controls.ctrl[:] = 0

    with installed(brake=Brake):
        instance = instance_of(fleet(device("brake", "test/brake")))
        instance.enqueue("base0", TwistCommand(0.5))
        instance.step()
    assert not session_of(instance).physics.data.ctrl.any()


def test_a_subclass_of_a_base_is_actuated_at_each_step_and_has_the_last_word(fleet):
    times = []

    class Braked(DiffDrive):
        def actuate(self, controls, time_ns):
            super().actuate(controls, time_ns)
            controls.ctrl[self.driven_actuators] = 0
            times.append(time_ns)

    path = fleet()
    path.write_text(path.read_text().replace("fibril_sim/diff_drive", "test/braked"))
    with installed(braked=Braked):
        run = HeadlessRun(load_plan(path), RecordingPaths())
        run.instance.enqueue("base0", TwistCommand(0.5))
        run.loop.run(40_000_000)
    assert len(times) == 20 * ROVERS
    assert not run.session.physics.data.ctrl.any()


@pytest.mark.parametrize(
    ("rovers", "boxes", "flag", "has_islands"),
    [(9, 0, "", True), (10, 0, "", False), (10, 11, "", True), (10, 0, "enable", True)],
)
def test_a_fleet_is_solved_without_islands_and_drives_as_told(
    manifest, rovers, boxes, flag, has_islands
):
    urdf = str(CONFIG / "demo/rover.urdf")
    robots = [{"id": f"r{n}", "path": urdf, "pose": {"xyz_m": [0, n, 0]}} for n in range(rovers)]
    bases = [device(f"base{n}", "diff_drive", robot=f"r{n}", **WHEELS) for n in range(rovers)]
    world = FLOOR + "".join(BOX.replace("0 0 .3", f"-2 {n} .1") for n in range(boxes))
    option = f'<option><flag island="{flag}"/></option>' * bool(flag)
    instance = instance_of(manifest(*bases, world=world, mjcf=option, robots=robots))
    physics = session_of(instance).physics
    assert has_islands != bool(physics.model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_ISLAND)
    instance.enqueue("base1", TwistCommand(0.2))
    advance(instance, 0.3)
    speeds_mps = [
        physics.data.qvel[physics.model.body(f"r{n}/base_footprint").dofadr[0]] for n in (0, 1)
    ]
    assert speeds_mps == pytest.approx([0, 0.2], abs=0.005)


@pytest.mark.parametrize("integrator", ["rk4", "euler"])
def test_beams_that_are_cast_after_the_next_step_see_their_own_boundary(manifest, integrator):
    spinner = '<body pos="0 0 1"><freejoint/><geom size=".1"/><site name="laser"/></body>'
    scan = lidar("laser", rate_hz=10, beams=60, angle_max_deg=350)
    world = spinner + wall(2)
    physics = {"integrator": integrator, "gravity_mps2": [3, 0, 0]}

    def outputs_of(watchers):
        run = HeadlessRun(load_plan(manifest(scan, world=world, physics=physics)), RecordingPaths())
        run.loop.step_watchers += watchers
        frames = []
        run.loop.listeners.append(frames.append)
        run.loop.run(500_000_000)
        return [output for frame in frames for output in frame.outputs]

    coasted = outputs_of([])
    assert len({output.sample for output in coasted}) == 4
    assert coasted == outputs_of([lambda: None])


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
