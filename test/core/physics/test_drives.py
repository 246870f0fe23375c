"""A drive keeps to the effort, the speed and the travel that its joint has."""

import math

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pytest import approx

from fibril_sim_py import JointCommand

from rigs import JOINTS, WORLD, a_few, box, drive, joint, link, rig, spread, steps
from support import G, advance, instance_of, samples


def slide(mass, axis=(1, 0, 0), **limits):
    limits = {"lower": -5, "upper": 5} | limits
    return (
        WORLD + link("a", mass, 0.1) + joint("a", "prismatic", "world", (0, 0, 9), axis, **limits)
    )


def commanded(instance, target, seconds):
    """Gives the joint's positions and speeds, at 250 Hz, and the drive's answers."""
    instance.enqueue("drive", JointCommand({"a": target}))
    outputs = advance(instance, seconds)
    states = samples(outputs, "joints")
    positions, speeds = np.array([(s.positions[0], s.velocities[0]) for s in states]).T
    return positions, speeds, [status.state for status in samples(outputs, "drive")]


def check_arrival(instance, distance, least_s):
    positions, _, states = commanded(instance, distance, 3 * least_s + 1)
    assert (positions / distance).max() < 1.05
    assert positions[round(3 * least_s * 250) :] == approx(distance, rel=0.05)
    assert states == ["accepted", "arrived"]


@a_few
@given(mass=spread(0.01, 500), accel=spread(0.3, 10), distance=spread(0.05, 2), step_s=steps)
@example(mass=100, accel=0.8, distance=0.4, step_s=0.002)
def test_a_heavy_joint_brakes_in_time(tmp_path, mass, accel, distance, step_s):
    urdf = slide(mass, effort=mass * accel, velocity=100)
    instance = rig(tmp_path, urdf, drive("position", "a"), JOINTS, step_s=step_s)
    check_arrival(instance, distance, least_s=2 * math.sqrt(distance / accel))


@a_few
@given(mass=spread(0.01, 500), margin=spread(1.1, 3), distance=st.sampled_from((-0.5, 0.5)))
def test_a_lift_with_little_effort_to_spare_brakes_in_time(tmp_path, mass, margin, distance):
    urdf = slide(mass, (0, 0, 1), effort=margin * mass * G, velocity=100)
    least_s = math.sqrt(2 * abs(distance) / G * (1 / (margin - 1) + 1 / (margin + 1)))
    check_arrival(rig(tmp_path, urdf, drive("position", "a"), JOINTS), distance, least_s)


def test_a_model_s_own_servo_brakes_in_time_too(manifest):
    world = '<body><joint name="a" type="slide" axis="1 0 0"/><geom size="0.1" mass="100"/></body>'
    servo = '<actuator><position joint="a" kp="2e4" kv="2000" forcerange="-80 80"/></actuator>'
    path = manifest(drive("position", "a"), JOINTS, world=world, mjcf=servo)
    check_arrival(instance_of(path), 0.4, least_s=2 * math.sqrt(0.4 / 0.8))


@pytest.mark.parametrize("mode", ["effort", "velocity", "position"])
@a_few
@given(inertia=spread(1e-6, 1), accel=spread(10, 1e6), speed=spread(1, 10), step_s=steps)
@example(inertia=2e-5, accel=1e5, speed=3, step_s=0.002)
def test_limits_are_kept_in_every_mode(tmp_path, mode, inertia, accel, speed, step_s):
    effort = inertia * accel
    limits = {"lower": -1, "upper": 1, "effort": effort, "velocity": speed}
    urdf = (
        WORLD + link("a", 0.1, math.sqrt(inertia / 0.1)) + joint("a", "revolute", "world", **limits)
    )
    instance = rig(tmp_path, urdf, drive(mode, "a"), JOINTS, step_s=step_s, world="")
    for sign in (1, -1):
        target = sign * {"effort": effort, "velocity": speed, "position": 1}[mode]
        positions, speeds, _ = commanded(instance, target, 4)
        assert np.abs(speeds).max() < 1.05 * speed
        assert np.abs(positions).max() < 1.02 + 2 * speed * step_s  # A stop is met at a boundary.
        assert positions[-50:] == approx(sign, abs=0.02)


@a_few
@given(mass=spread(0.005, 5), effort=spread(5, 200), step_s=steps)
def test_a_velocity_drive_pushes_on_what_blocks_it_and_lets_go_at_once(
    tmp_path, mass, effort, step_s
):
    urdf = WORLD + link("a", mass, 0.01, box(0.02, 0.02, 0.02))
    urdf += joint("a", "prismatic", "world", axis=(1, 0, 0), lower=-1, upper=1, effort=effort)
    wall = '<geom type="box" size="0.1 1 1" pos="0.16 0 0"/>'
    instance = rig(tmp_path, urdf, drive("velocity", "a"), JOINTS, step_s=step_s, world=wall)
    positions, _, states = commanded(instance, 0.1, 3)
    assert (positions[-1], states) == (approx(0.05, abs=0.001), ["accepted", "stalled"])
    assert samples(advance(instance, 0.1), "joints")[-1].efforts[0] == approx(effort, rel=0.01)
    positions, speeds, _ = commanded(instance, -0.1, 1)
    assert positions[-1] == approx(-0.05, abs=0.01)
    assert np.abs(speeds[10:]).max() < 0.15


def test_an_effort_is_exact_below_the_velocity_limit(tmp_path):
    instance = rig(tmp_path, slide(4, effort=10, velocity=3), drive("effort", "a"), JOINTS)
    _, speeds, _ = commanded(instance, 8, 2)
    assert speeds[249] == approx(2, rel=1e-9)
    assert speeds[-1] == approx(3, rel=0.01)


@pytest.mark.parametrize(("mode", "target"), [("position", 0.5), ("velocity", 0.2)])
@pytest.mark.parametrize(("margin", "stalls"), [(0.8, True), (1.2, False)])
def test_a_load_that_is_too_heavy_stalls_its_drive(tmp_path, mode, target, margin, stalls):
    urdf = slide(10, (0, 0, 1), lower=0, effort=margin * 10 * G, velocity=1)
    positions, _, states = commanded(rig(tmp_path, urdf, drive(mode, "a"), JOINTS), target, 3)
    assert ("stalled" in states, "arrived" in states) == (stalls, not stalls and mode == "position")
    assert (positions[-1] < 0.001) == stalls


def test_a_slow_joint_has_not_stalled_unless_the_rule_says_so(tmp_path):
    urdf = slide(1, effort=100, velocity=0.005)
    for config, answers in (({}, []), ({"stall": {"speed": 0.01, "after_s": 1}}, ["stalled"])):
        instance = rig(tmp_path, urdf, drive("position", "a", **config), JOINTS)
        assert commanded(instance, 1, 0.9)[2] == ["accepted"]
        assert [status.state for status in samples(advance(instance, 2), "drive")] == answers


@a_few
@given(mass=spread(0.005, 5), multiplier=spread(0.3, 3), sign=st.sampled_from((-1, 1)))
@example(mass=0.05, multiplier=1, sign=-1)
def test_a_mimic_rule_wins_over_its_follower_s_limits(tmp_path, mass, multiplier, sign):
    rule = f'<mimic joint="a" multiplier="{sign * multiplier}"/>'
    limits = {"effort": 40 * mass, "velocity": 2}
    lower, upper = sorted((0, -sign * 0.9))
    urdf = WORLD + link("a", mass, 0.02, centre=(0.03, 0, 0)) + link("b", mass, 0.02)
    urdf += joint("a", "revolute", "world", lower=0, upper=0.9, **limits)
    urdf += joint("b", "revolute", "world", inside=rule, lower=lower, upper=upper, **limits)
    instance = rig(tmp_path, urdf, drive("position", "a"), JOINTS, world="")
    assert [w for w in instance.plan.warnings if "contradict its mimic rule" in w]
    instance.enqueue("drive", JointCommand({"a": 0.6}))
    positions = samples(advance(instance, 3), "joints")[-1].positions
    assert positions == approx((0.6, 0.6 * sign * multiplier), abs=0.005)


@pytest.mark.parametrize("mode", ["position", "velocity"])
@a_few
@given(
    mass=spread(0.01, 500),
    rise=spread(0.5, 5),
    fall=spread(0.5, 5),
    jerk=st.none() | spread(5, 100),
)
def test_limits_on_acceleration_and_jerk_are_kept(tmp_path, mode, mass, rise, fall, jerk):
    limits = {"acceleration": rise, "deceleration": fall, "jerk": jerk}
    urdf = slide(mass, lower=-50, upper=50, effort=50 * mass, velocity=1, **limits)
    instance = rig(tmp_path, urdf, drive(mode, "a"), JOINTS)
    positions, speeds, _ = commanded(instance, {"position": 3, "velocity": 1}[mode], 8)
    if mode == "velocity":
        speeds = np.append(speeds, commanded(instance, 0, 5)[1])
    else:
        assert (positions.max(), positions[-1]) == approx((3, 3), abs=0.002)
    accelerations = np.diff(speeds) * 250
    assert (speeds.max(), speeds[-1]) == approx((1, 0), abs=0.02)
    if jerk:
        assert np.abs(np.diff(accelerations[::5])).max() * 50 < 1.05 * jerk
        assert -1.05 * fall < accelerations.min() < accelerations.max() < 1.05 * rise
    else:
        assert (accelerations.max(), accelerations.min()) == approx((rise, -fall), rel=0.05)


def test_a_velocity_drive_bears_its_load_from_the_first_step(tmp_path):
    instance = rig(tmp_path, slide(50, (0, 0, 1), effort=900), drive("velocity", "a"), JOINTS)
    assert np.abs(commanded(instance, 0, 2)[0]).max() < 1e-4
