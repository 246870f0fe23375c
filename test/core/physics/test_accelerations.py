"""What the sensors say of accelerations and forces adds up to the motion that there was."""

import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pytest import approx

from fibril_sim_py import Device, JointCommand, TwistCommand
from fibril_sim_py.core.math.rotations import rotate

from rigs import (
    WORLD,
    a_few,
    configured,
    drive,
    joint,
    link,
    path_length_m,
    rig,
    side_m,
    spread,
    steps,
    strapdown,
    truth,
    wheeled,
)
from support import CONFIG, FLOOR, G, advance, device, installed, instance_of, samples

INTEGRATORS = ("discrete", "implicitfast", "implicit", "euler", "rk4")


def every_step(kind, step_s, **config):
    return device(kind, kind, rate_hz=1 / step_s, **config)


@a_few
@given(mass=spread(0.05, 500), step_s=steps, skids=st.booleans(), accel=spread(0.3, 3))
@example(mass=10, step_s=0.002, skids=False, accel=0.6)
def test_an_imu_on_a_base_integrates_to_its_speed(tmp_path, mass, step_s, skids, accel):
    urdf, _, base = wheeled(mass, 2 * side_m(mass), skids)
    imu = every_step("imu", step_s, frame="base")
    base = configured(base, max_accel_mps2=accel)
    instance = rig(tmp_path, urdf, base, imu, truth("base"), step_s=step_s)
    start = samples(advance(instance, 1), "truth")[-1]
    instance.enqueue("base", TwistCommand(1.0))
    outputs = advance(instance, 2)
    _, velocity = strapdown(start, samples(outputs, "imu"), step_s)
    true_mps = samples(outputs, "truth")[-1].linear_velocity_mps[0]
    assert true_mps > 0.5
    assert velocity[0] == approx(true_mps, rel=0.01)


@pytest.mark.parametrize("mode", ["position", "velocity", "effort"])
@a_few
@given(
    mass=spread(0.01, 500),
    strength=spread(0.5, 100),
    damping=st.sampled_from((0, 3)),
    step_s=steps,
    integrator=st.sampled_from(INTEGRATORS),
)
def test_an_imu_and_the_efforts_add_up_under_each_drive(
    tmp_path, mode, mass, strength, damping, step_s, integrator
):
    """At every step, the IMU has summed to the speed; the efforts have summed to the momentum."""
    friction = f'<dynamics damping="{damping * mass}"/>'
    limits = {"lower": -9, "upper": 9, "effort": strength * mass, "velocity": 2}
    urdf = WORLD + link("a", mass, 0.1)
    urdf += joint("a", "prismatic", "world", (0, 0, 1), (1, 0, 0), friction, **limits)
    sensors = every_step("imu", step_s, frame="a"), every_step("joint_state", step_s)
    physics = {"integrator": integrator}
    instance = rig(tmp_path, urdf, drive(mode, "a"), *sensors, step_s=step_s, physics=physics)
    target = {"position": 0.3, "velocity": 1.0, "effort": 0.4 * mass}[mode]
    instance.enqueue("drive", JointCommand({"a": target}))
    outputs = advance(instance, 0.6)
    states = samples(outputs, "joint_state")
    speeds = np.array([state.velocities[0] for state in states])
    felt = [sample.linear_acceleration_mps2[0] for sample in samples(outputs, "imu")]
    assert speeds.max() > 0.05
    assert np.cumsum(felt) * step_s == approx(speeds, abs=1e-9)
    if integrator != "rk4":  # Its efforts are those of one of its four stages.
        impulses = np.cumsum([state.efforts[0] for state in states]) * step_s
        lost = damping * mass * np.array([state.positions[0] for state in states])
        moved_kg = mass + instance.plan.model.dof_armature[0]
        assert impulses - lost == approx(moved_kg * speeds, abs=0.002 * moved_kg * speeds.max())


@pytest.mark.parametrize("step_s", [0.001, 0.002])
def test_an_ahrs_on_an_arm_integrates_to_its_velocity(tmp_path, step_s):
    urdf = WORLD + link("a", 3, 0.1, centre=(0.2, 0, 0)) + link("b", 1, 0.1, centre=(0.2, 0, 0))
    urdf += joint("a", "continuous", "world", (0, 0, 1), (0, 0, 1), effort=30, velocity=2)
    urdf += joint("b", "continuous", "a", (0.5, 0, 0), effort=10, velocity=2)
    sensors = every_step("ahrs", step_s, frame="b"), truth("b", 1 / step_s)
    instance = rig(tmp_path, urdf, drive("position", "a", "b"), *sensors, step_s=step_s)
    instance.enqueue("drive", JointCommand({"a": 2.0, "b": -1.0}))
    outputs = advance(instance, 2)
    felt = [
        rotate(s.orientation_wxyz, s.linear_acceleration_mps2) for s in samples(outputs, "ahrs")
    ]
    true = [rotate(s.orientation_wxyz, s.linear_velocity_mps) for s in samples(outputs, "truth")]
    assert np.linalg.norm(true, axis=1).max() == approx(1, rel=0.02)
    assert np.cumsum(np.subtract(felt, (0, 0, G)), axis=0) * step_s == approx(
        np.array(true), abs=0.01
    )


def test_the_demo_rover_is_reckoned_from_its_imu_for_half_a_minute(manifest):
    base = device("base", "diff_drive", left=["left_wheel_joint"], right=["right_wheel_joint"])
    imu = every_step("imu", 0.002, frame="imu_link")
    robots = [{"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}]
    base = configured(base, command_timeout_s=None)
    instance = instance_of(manifest(base, imu, truth("imu_link"), robots=robots, timestep_s=0.002))
    start, outputs = samples(advance(instance, 1), "truth")[-1], ()
    for speed_mps, turn_radps in 2 * ((0.5, 0), (0, 0), (0.4, 0.8), (0, -1.5), (-0.3, 0.3)):
        instance.enqueue("base", TwistCommand(speed_mps, 0, turn_radps))
        outputs += advance(instance, 3)
    position, _ = strapdown(start, samples(outputs, "imu"), 0.002)
    path = samples(outputs, "truth")
    assert path_length_m(path) > 7
    assert math.dist(position, path[-1].position_m) < 0.01 * path_length_m(path)


@pytest.mark.parametrize("integrator", INTEGRATORS[:3])
def test_a_model_s_own_sensors_add_up_to_the_momentum(manifest, integrator):
    """A servo shakes a weight on a box that has been dropped. Only the floor acts from outside."""
    readings = []

    class Probe(Device):
        def __init__(self, config, context):
            context.watch(lambda world: readings.append((*world.sensordata, *world.qvel)))

    world = f"""{FLOOR}<body pos="0 0 0.15"><joint type="slide"/><site name="all" size="1"/>
        <geom type="box" size="0.1 0.1 0.1" mass="4"/>
        <body><joint name="weight" type="slide"/><site name="weight"/>
        <geom size="0.01" mass="1" contype="0" conaffinity="0"/></body></body>"""
    sensors = '<sensor><touch site="all"/><accelerometer site="weight"/></sensor>'
    inputs = [
        {"at_s": n / 10, "device": "drive", "value": {"targets": {"weight": 0.02 * (n % 2)}}}
        for n in range(6)
    ]
    keys = {"physics": {"contacts": "rigid", "integrator": integrator}, "inputs": inputs}
    with installed(probe=Probe):
        devices = drive("position", "weight"), device("probe", "test/probe")
        advance(instance_of(manifest(*devices, world=world, mjcf=sensors, **keys)), 0.6)
    touch_n, _, _, felt, box_mps, weight_mps = np.array(readings[-600:]).T
    weight_mps = weight_mps + box_mps
    assert touch_n.max() > 3 * 5 * G
    assert np.cumsum(felt - G) * 0.001 == approx(weight_mps, abs=1e-6)
    assert np.cumsum(touch_n - 5 * G) * 0.001 == approx(4 * box_mps + weight_mps, abs=0.03)
