"""A base on four fixed wheels turns smoothly, and says when it cannot."""

import math

import numpy as np
import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st
from pytest import approx

from fibril_sim_py import BadInputError, TwistCommand, TwistLimited

from rigs import a_few, configured, link, rig, side_m, spread, steps, truth, wheeled
from support import G, advance, cli, device, inspect_json, samples

IMU = device("imu", "imu", frame="base", rate_hz=250)


def turning(folder, urdf, base, twist, *devices, step_s=0.002):
    """Gives the outputs of the first three seconds, and of two more."""
    base = configured(base, max_accel_mps2=1, max_turn_accel_radps2=3)
    instance = rig(folder, urdf, base, IMU, truth("base"), *devices, step_s=step_s)
    instance.enqueue("base", twist)
    return advance(instance, 3), advance(instance, 2)


def turn_radps(outputs, device_id="truth"):
    return np.mean([sample.angular_velocity_radps[2] for sample in samples(outputs, device_id)])


@a_few
@given(
    mass=spread(1, 500),
    speed=st.sampled_from((0, 0.5)),
    turn=spread(0.3, 2),
    open_loop=st.booleans(),
    step_s=steps,
)
@example(mass=12, speed=0, turn=1.0, open_loop=False, step_s=0.002)
def test_a_turn_does_not_shake_the_imu(tmp_path, mass, speed, turn, open_loop, step_s):
    urdf, _, base = wheeled(mass, 2 * side_m(mass), skids=True)
    base = configured(base, open_loop=open_loop)
    _, steady = turning(tmp_path, urdf, base, TwistCommand(speed, 0, turn), step_s=step_s)
    upwards = [sample.linear_acceleration_mps2[2] for sample in samples(steady, "imu")]
    assert np.mean(upwards) == approx(G, rel=0.01)
    assert np.std(upwards) < 0.1
    assert turn_radps(steady) > 0.3 * turn


@a_few
@given(mass=spread(1, 500), velocity=spread(1, 30), strength=spread(0.05, 2), turn=spread(0.3, 2))
@example(mass=12, velocity=4, strength=2, turn=1.6)
def test_a_turn_is_made_or_reported(tmp_path, mass, velocity, strength, turn):
    length = 2 * side_m(mass)
    effort = strength * mass * G / 4 * 0.2 * length
    urdf, _, base = wheeled(mass, length, skids=True, velocity=velocity, effort=effort)
    base = configured(base, open_loop=False)
    first, steady = turning(tmp_path, urdf, base, TwistCommand(0, 0, turn))
    reports = samples(first + steady, "base")
    assert all(type(report) is TwistLimited for report in reports)
    told_radps = reports[-1].applied.wz_radps if reports else turn
    assert turn_radps(steady) == approx(told_radps, abs=0.05 * turn)


def test_a_turn_that_is_made_is_not_reported(tmp_path):
    urdf, _, base = wheeled(12, 0.5, skids=True, velocity=30, effort=20)
    base = configured(base, open_loop=False)
    first, steady = turning(tmp_path, urdf, base, TwistCommand(0.3, 0, 1.6))
    assert turn_radps(steady) == approx(1.6, rel=0.01)
    assert not samples(first + steady, "base")


def test_in_open_loop_the_wheels_turn_as_a_controller_would_turn_them(tmp_path):
    urdf, radius, base = wheeled(12, 0.5, skids=True)
    joints = device("joints", "joint_state", rate_hz=10, joints=["l", "l2", "r", "r2"])
    base = configured(base, open_loop=True)
    _, steady = turning(tmp_path, urdf, base, TwistCommand(0.3, 0, 1), joints)
    left, right = ((0.3 + side * 0.95 * 0.5 / 2) / radius for side in (-1, 1))
    assert samples(steady, "joints")[-1].velocities == approx((left, left, right, right), rel=0.01)
    assert turn_radps(steady) < 0.8


@pytest.mark.parametrize("open_loop", [False, True])
def test_the_effective_track_makes_wheel_odometry_true(tmp_path, open_loop):
    urdf, _, base = wheeled(40, 0.8, skids=True)
    base = configured(base, open_loop=open_loop)
    warnings = rig(tmp_path, urdf, base).plan.warnings
    assert any("which no real base can do" in text for text in warnings) != open_loop
    (path,) = tmp_path.glob("*.yaml")
    (measured,) = inspect_json(path)["bases"]
    assert (measured["wheel_radius_m"], measured["track_m"]) == approx((0.16, 0.76))
    # With Coulomb friction and an even load, the track seems longer by wheelbase² / track.
    assert measured["effective_track_m"] == approx(0.76 + 0.56**2 / 0.76, rel=0.02)
    assert f"set wheel_separation_m: {measured['effective_track_m']:.3g}" in cli("inspect", path)
    base = configured(base, wheel_separation_m=measured["effective_track_m"])
    wheels = device("wheels", "wheel_odometry", base="base", rate_hz=50)
    _, steady = turning(tmp_path, urdf, base, TwistCommand(0.2, 0, 0.7), wheels)
    assert (turn_radps(steady), turn_radps(steady, "wheels")) == approx((0.7, 0.7), rel=0.02)


@pytest.mark.parametrize("change", ["empty runtime", "inactive", "absent"])
def test_a_track_is_measured_however_the_manifest_starts_the_base(tmp_path, change):
    urdf, _, base = wheeled(40, 0.8, skids=True)
    rig(tmp_path, urdf, base)
    (path,) = tmp_path.glob("*.yaml")
    data = yaml.safe_load(path.read_text())
    if change == "empty runtime":
        data["runtime"] = None
    elif change == "inactive":
        data["devices"][0]["active"] = False
    else:
        data["robots"][0]["absent"] = True
    path.write_text(yaml.safe_dump(data))
    (measured,) = inspect_json(path)["bases"]
    assert measured["effective_track_m"] == approx(0.76 + 0.56**2 / 0.76, rel=0.02)


def test_a_base_that_cannot_turn_has_a_finding_in_place_of_a_track(tmp_path):
    urdf, _, base = wheeled(40, 0.8, skids=True, effort=0.01, velocity=10)
    rig(tmp_path, urdf, base)
    contract = inspect_json(*tmp_path.glob("*.yaml"))
    assert contract["bases"] == []
    assert 'device "base" has no track: it does not turn' in contract["findings"][-1]["message"]


@pytest.mark.parametrize("skids", [False, True])
def test_a_parked_base_stays_on_a_slope(tmp_path, skids):
    urdf, _, base = wheeled(40, 0.8, skids)
    tilted = {"gravity_mps2": [G * 0.1, G * 0.1, -G * math.sqrt(0.98)]}
    instance = rig(tmp_path, urdf, base, truth("base"), physics=tilted)
    advance(instance, 2)
    path = samples(advance(instance, 30), "truth")
    assert math.dist(path[0].position_m, path[-1].position_m) < 0.002


@a_few
@given(mass=spread(0.1, 500), skids=st.booleans(), yaw_deg=st.sampled_from((90, 180, -90, 30)))
def test_a_base_that_is_drawn_facing_elsewhere_drives_given_a_pose(tmp_path, mass, skids, yaw_deg):
    urdf, _, base = wheeled(mass, 2 * side_m(mass), skids)
    yaw = math.radians(yaw_deg)
    urdf += link("drawn", 0.001 * mass, 0.01) + (
        '<joint name="turned" type="fixed"><parent link="drawn"/><child link="base"/>'
        f'<origin rpy="0 0 {yaw}"/></joint>'
    )
    base = configured(base, pose={"rpy_deg": [0, 0, yaw_deg]}, max_accel_mps2=1)
    wheels = device("wheels", "wheel_odometry", base="base", rate_hz=50)
    instance = rig(tmp_path, urdf, base, truth("drawn"), wheels)
    instance.enqueue("base", TwistCommand(0.5))
    outputs = advance(instance, 2)
    ahead_m = 0.5 * 2 - 0.5**2 / 2
    right = (ahead_m * math.cos(yaw), ahead_m * math.sin(yaw))
    assert samples(outputs, "truth")[-1].position_m[:2] == approx(right, abs=0.03)
    assert samples(outputs, "wheels")[-1].position_m[:2] == approx((ahead_m, 0), abs=0.03)


@pytest.mark.parametrize("skids", [False, True])
def test_a_base_s_frame_may_be_off_its_middle_but_not_askew(tmp_path, skids):
    urdf, _, base = wheeled(10, 0.5, skids)
    pose = {"xyz_m": [0, 0.1, 0]}
    wheels = device("wheels", "wheel_odometry", base="base", rate_hz=50)
    base = configured(base, wheel_separation_m=0.733) if skids else base
    instance = rig(
        tmp_path, urdf, configured(base, pose=pose), configured(truth("base"), pose=pose), wheels
    )
    instance.enqueue("base", TwistCommand(0.2, 0, 0.8))
    outputs = advance(instance, 3)
    for name in ("truth", "wheels"):
        assert samples(outputs, name)[-1].linear_velocity_mps[0] == approx(0.2, abs=0.01)
    with pytest.raises(BadInputError, match=r"does not roll along X.*\[0, 0, 0\]"):
        rig(tmp_path, urdf, configured(base, pose={"rpy_deg": [0, 0, 10]}))


@pytest.mark.parametrize(
    ("friction", "holds"), [(None, False), (0.65, False), (0.8, True), (1, True)]
)
def test_a_friction_that_is_given_replaces_a_skidding_tyre_s(tmp_path, friction, holds):
    urdf, _, base = wheeled(10, 0.5, skids=True)
    physics = {"gravity_mps2": [0, 0.7 * 8, -8], "friction": friction}
    outputs = advance(rig(tmp_path, urdf, base, truth("base"), physics=physics), 2)
    assert (samples(outputs, "truth")[-1].position_m[1] < 0.05) == holds


def test_a_caster_slides_whatever_friction_is_given(tmp_path):
    urdf, _, base = wheeled(10, 0.5, skids=False)
    warnings = rig(tmp_path, urdf, base, physics={"friction": 0.8}).plan.warnings
    assert any("as a caster" in warning for warning in warnings)
