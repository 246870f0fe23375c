"""Contacts are rigid and friction holds, with no setting from the user."""

import math

import mujoco
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytest import approx

from fibril_sim_py import JointCommand

from rigs import (
    JOINTS,
    WORLD,
    a_few,
    box,
    drive,
    gripper,
    joint,
    link,
    rig,
    side_m,
    sphere,
    spread,
    steps,
    truth,
)
from support import FLOOR, G, advance, device, samples, sized


@a_few
@given(finger_kg=spread(0.005, 1), effort=spread(5, 300), speed=spread(0.05, 1), step_s=steps)
@example(finger_kg=0.03, effort=60, speed=0.1, step_s=0.002)
def test_a_strong_finger_stops_at_a_plate_and_says_so(tmp_path, finger_kg, effort, speed, step_s):
    plate = '<geom type="box" size="0.05 0.005 0.1" pos="0 0.03 0"/>'
    urdf = gripper(finger_kg, effort, speed)
    instance = rig(
        tmp_path, urdf, drive("position", "lift", "left"), JOINTS, world=plate, step_s=step_s
    )
    instance.enqueue("drive", JointCommand({"left": 0.04}))
    outputs = advance(instance, 3)
    last = samples(outputs, "joints")[-1]
    assert last.positions[1:] == approx((0.01, 0.01), abs=0.001)
    assert last.efforts[1] == approx(effort, rel=0.02)
    assert [status.state for status in samples(outputs, "drive")] == ["accepted", "stalled"]


def lifted_heights(folder, cube_kg, finger_kg, effort, step_s):
    """Of a cube that is grasped and lifted by 0.2 m, for 30 s after that."""
    cube = f'<geom type="box" size="0.025 0.025 0.025" mass="{cube_kg}"/>'
    world = f'{FLOOR}<body name="cube" pos="0 0 0.025"><freejoint/>{cube}</body>'
    devices = drive("position", "lift", "left"), truth("cube", 10)
    instance = rig(folder, gripper(finger_kg, effort), *devices, world=world, step_s=step_s)
    for target in ({"left": 0.04}, {"lift": 0.2}):
        instance.enqueue("drive", JointCommand(target))
        advance(instance, 2)
    return [sample.position_m[2] for sample in samples(advance(instance, 30), "truth")]


@settings(max_examples=sized(2, 5))
@given(cube_kg=spread(0.01, 3), finger_kg=spread(0.01, 0.3), margin=spread(2, 50), step_s=steps)
@example(cube_kg=0.1, finger_kg=0.03, margin=40, step_s=0.002)
def test_a_grasp_holds(tmp_path, cube_kg, finger_kg, margin, step_s):
    """The two fingers share the effort, so at a friction of 1 it bears a weight of as much."""
    heights = lifted_heights(tmp_path, cube_kg, finger_kg, margin * cube_kg * G, step_s)
    assert heights[0] == approx(0.225, abs=0.002)
    assert np.ptp(heights) < 0.0005


def test_a_grasp_that_is_too_weak_lets_go(tmp_path):
    assert max(lifted_heights(tmp_path, 1, 0.03, 0.8 * G, 0.004)) < 0.03


def sag_rad(folder, mass, margin, step_s, seconds):
    """Of a level arm with no drive, whose joint has `margin` times the friction that it needs."""
    length = 3 * side_m(mass)
    friction = f'<dynamics friction="{margin * mass * G * length}"/>'
    urdf = WORLD + link("a", mass, 0.2 * length, centre=(length, 0, 0))
    urdf += joint("a", "continuous", "world", inside=friction)
    outputs = advance(rig(folder, urdf, JOINTS, step_s=step_s, world=""), seconds)
    return samples(outputs, "joints")[-1].positions[0]


@settings(max_examples=sized(2, 6))
@given(mass=spread(0.01, 500), margin=spread(1.05, 10), step_s=steps)
def test_a_joint_s_friction_holds_what_it_can_and_no_more(tmp_path, mass, margin, step_s):
    assert abs(sag_rad(tmp_path, mass, margin, step_s, 30)) < 0.001
    assert sag_rad(tmp_path, mass, 0.9, step_s, 2) > math.acos(0.9)


@a_few
@given(mass=spread(0.01, 500), step_s=steps)
def test_a_box_that_is_dropped_comes_to_rest_on_the_floor(tmp_path, mass, step_s):
    side = side_m(mass)
    urdf = link("body", mass, 0.4 * side, box(side, side, side))
    robot = {"pose": {"xyz_m": [0, 0, side / 2 + 0.3]}}
    outputs = advance(rig(tmp_path, urdf, truth("body"), step_s=step_s, robot=robot), 2)
    last = samples(outputs, "truth")[-1]
    assert last.position_m == approx((0, 0, side / 2), abs=1e-4)
    assert last.linear_velocity_mps == approx((0, 0, 0), abs=1e-5)


def limp_arm(scale, finger_kg):
    """Three links and two light finger joints, raised, with no damping."""
    urdf, parent, at = WORLD, "world", (0, 0, 2)
    for name, mass, length, pitch in (
        ("a", 1, 0.35, -1.2),
        ("b", 0.6, 0.25, 0.5),
        ("c", 0.4, 0.1, 0.5),
    ):
        length *= scale
        urdf += link(name, mass * scale**3, length / math.sqrt(12), centre=(length / 2, 0, 0))
        urdf += joint(name, "continuous", parent, at, rpy=(0, pitch, 0))
        parent, at = name, (length, 0, 0)
    for name in ("f", "g"):
        urdf += link(name, finger_kg, 0.009, centre=(0.02, 0, 0))
        urdf += joint(name, "revolute", parent, at, lower=0, upper=2, effort=2, velocity=2)
        parent, at = name, (0.04, 0, 0)
    return urdf


@a_few
@given(scale=spread(0.5, 3), finger_kg=spread(0.002, 0.05), step_s=steps)
@example(scale=1, finger_kg=0.01, step_s=0.002)
def test_a_limp_arm_swings(tmp_path, scale, finger_kg, step_s):
    urdf = limp_arm(scale, finger_kg)
    instance = rig(tmp_path, urdf, truth("c"), JOINTS, step_s=step_s, world="")
    outputs = advance(instance, 10)
    heights = [sample.position_m[2] - 2 for sample in samples(outputs, "truth")]
    assert min(heights) < -0.5 * scale
    states = samples(outputs, "joints")
    model = instance.plan.model
    data, energies = mujoco.MjData(model), []
    for state in states:
        data.qpos, data.qvel = state.positions, state.velocities
        mujoco.mj_forward(model, data)
        mujoco.mj_energyPos(model, data)
        mujoco.mj_energyVel(model, data)
        energies.append(data.energy.sum() - model.body_mass.sum() * G * 2)
    assert max(energies) < 1.5 * energies[0]  # Above the shoulder. It can fall twice as far.


def test_a_split_step_keeps_the_imu_and_the_efforts_true(tmp_path):
    """A servo moves the slide that a whipping arm hangs from. It alone pushes along X."""
    urdf = limp_arm(1, 0.01).replace('<parent link="world"/>', '<parent link="s"/>')
    urdf += link("s", 200, 0.1) + joint(
        "s", "prismatic", "world", axis=(1, 0, 0), lower=-1, upper=1, effort=100
    )
    imu = device("imu", "imu", frame="s", rate_hz=250)
    instance = rig(tmp_path, urdf, drive("position", "s"), JOINTS, imu, step_s=0.004, world="")
    instance.enqueue("drive", JointCommand({"s": 0.9}))
    outputs = advance(instance, 3)
    states, model = samples(outputs, "joints"), instance.plan.model
    assert max(abs(speed) for state in states for speed in state.velocities) * 0.004 > 0.3
    felt = [sample.linear_acceleration_mps2[0] for sample in samples(outputs, "imu")]
    assert np.cumsum(felt) * 0.004 == approx([state.velocities[0] for state in states], abs=1e-9)
    data, momenta = mujoco.MjData(model), []
    for state in states:
        data.qpos, data.qvel = state.positions, state.velocities
        mujoco.mj_forward(model, data)
        mujoco.mj_mulM(model, data, momentum := np.empty(model.nv), data.qvel)
        momenta.append(momentum[0])
    impulses = np.cumsum([state.efforts[0] for state in states]) * 0.004
    assert impulses == approx(momenta, abs=0.02 * max(momenta))


@pytest.mark.parametrize("friction", [0, 0.2, 0.7, 1.5])
@given(by_link=st.booleans())
def test_a_friction_that_is_given_is_the_one_that_acts(tmp_path, friction, by_link):
    """Gravity is tilted, so that the floor is a ramp that is a little too steep."""
    tilt = math.atan(friction) + 0.1
    physics = {"gravity_mps2": [G * math.sin(tilt), 0, -G * math.cos(tilt)]}
    robot = {"friction": {"body": friction}} if by_link else {}
    robot |= {"pose": {"xyz_m": [0, 0, 0.01]}}
    physics |= {} if by_link else {"friction": friction}
    urdf = link("body", 2, 0.1, box(0.5, 0.3, 0.02))
    instance = rig(tmp_path, urdf, truth("body"), robot=robot, physics=physics)
    path = [sample.position_m[0] for sample in samples(advance(instance, 2), "truth")]
    accel_mps2 = 2 * np.polyfit(np.arange(100) / 50, path, 2)[0]
    assert math.tan(tilt) - accel_mps2 / (G * math.cos(tilt)) == approx(friction, 0.02, 1e-4)


@pytest.mark.parametrize("effort", [5, 1000])
def test_light_fingers_that_mimic_a_strong_joint_grip_rigidly(tmp_path, effort):
    """Two fingers of 10 g hang from a palm, and the one that follows meets a bar after 20 mm."""
    urdf = WORLD + link("palm", 0.5, 0.03)
    urdf += joint("palm", "fixed", "world", (0, 0, 0.2))
    limits = {"lower": 0, "upper": 0.8, "effort": effort, "velocity": 2}
    for name, side, rule in (("a", 1, ""), ("b", -1, '<mimic joint="a"/>')):
        urdf += link(name, 0.01, 0.01, sphere(0.005, (0, 0, -0.05)), centre=(0, 0, -0.02))
        urdf += joint(name, "revolute", "palm", (side * 0.04, 0, 0), (0, side, 0), rule, **limits)
    bar = '<geom type="box" size="0.005 1 0.1" pos="-0.01 0 0.1"/>'
    instance = rig(tmp_path, urdf, drive("position", "a"), JOINTS, world=bar)
    assert any("set gains.max_effort" in w for w in instance.plan.warnings) == (effort > 5)
    instance.enqueue("drive", JointCommand({"a": 0.8}))
    outputs = advance(instance, 2)
    touching_rad = math.asin(0.02 / 0.05)
    assert samples(outputs, "joints")[-1].positions == approx([touching_rad] * 2, abs=0.02)
    assert samples(outputs, "drive")[-1].state == "stalled"
