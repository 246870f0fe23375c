import math

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import BadInputError, load_plan

from support import FLOOR, NO_GRAVITY, G, device, run, samples

RESTING = (
    FLOOR
    + '<body name="b" pos="0 0 .1" euler="{}"><freejoint/><geom type="box" size=".1 .1 .1"/></body>'
)
WELDED = '<body name="b" euler="{}"/>'
FALLING = '<body name="b"><freejoint/><geom size=".1"/></body>'
SPINNING = {
    "world": '<body name="b"><joint axis="0 0 1"/><geom size=".1"/><site name="s" pos=".2 0 0"/></body>',
    "mjcf": '<keyframe><key name="spin" qvel="2"/></keyframe>',
    "model": {"keyframe": "spin"},
}


def imu(**config):
    return device("imu", "imu", **{"frame": "b", "rate_hz": 100} | config)


@pytest.mark.parametrize("mount", [RESTING, WELDED], ids=["resting", "welded"])
@pytest.mark.parametrize(
    ("euler", "force"), [("0 0 0", (0, 0, G)), ("90 0 0", (0, G, 0)), ("0 90 0", (-G, 0, 0))]
)
def test_at_rest_it_reads_g_upwards(manifest, mount, euler, force):
    last = run(manifest(imu(), world=mount.format(euler)), 1)[-1].sample
    assert last.linear_acceleration_mps2 == approx(force, abs=1e-4)
    assert last.angular_velocity_radps == approx((0, 0, 0), abs=1e-6)


def test_in_free_fall_it_reads_nothing(manifest):
    last = run(manifest(imu(), world=FALLING), 0.5)[-1].sample
    assert last.linear_acceleration_mps2 == approx((0, 0, 0), abs=1e-9)


@pytest.mark.parametrize("mount", [{"frame": "s"}, {"pose": {"xyz_m": [0.2, 0, 0]}}])
def test_off_the_axis_of_a_spin_it_feels_the_pull_inwards(manifest, mount):
    last = run(manifest(imu(**mount), **SPINNING), 1)[-1].sample
    assert last.linear_acceleration_mps2 == approx((-0.8, 0, G), abs=1e-6)
    assert last.angular_velocity_radps == approx((0, 0, 2))


def test_ahrs_gives_its_orientation_w_first(manifest):
    path = manifest(device("ahrs", "ahrs", frame="b", rate_hz=100), world=WELDED.format("0 0 90"))
    assert run(path, 0.01)[0].sample.orientation_wxyz == approx((0.7071, 0, 0, 0.7071), abs=1e-4)


def test_white_noise_and_bias_have_the_given_size(manifest):
    sensor = imu(
        rate_hz=1000, gyro_noise_radps=0.01, accel_noise_mps2=0.05, gyro_bias_radps=[0.1, 0, 0]
    )
    readings = samples(run(manifest(sensor, world=FALLING, mjcf=NO_GRAVITY), 5), "imu")
    gyro = np.array([reading.angular_velocity_radps for reading in readings])
    accel = np.array([reading.linear_acceleration_mps2 for reading in readings])
    assert gyro.std(axis=0) == approx([0.01] * 3, rel=0.05)
    assert accel.std(axis=0) == approx([0.05] * 3, rel=0.05)
    assert gyro.mean(axis=0) == approx([0.1, 0, 0], abs=1e-3)
    assert np.abs(np.corrcoef(np.hstack([gyro, accel]).T) - np.eye(6)).max() < 0.06


@pytest.mark.parametrize("rate_hz", [100, 1000])
def test_the_bias_walks_as_far_in_a_second_whatever_the_rate(manifest, rate_hz):
    path = manifest(imu(rate_hz=rate_hz, gyro_bias_walk_radps=0.02), world=WELDED.format("0 0 0"))
    gyro = np.array([reading.angular_velocity_radps for reading in samples(run(path, 10), "imu")])
    assert np.diff(gyro, axis=0).std() * math.sqrt(rate_hz) == approx(0.02, rel=0.05)


def test_it_saturates(manifest):
    last = run(
        manifest(imu(frame="s", gyro_range_radps=1.5, accel_range_mps2=0.5), **SPINNING), 0.1
    )[-1]
    assert last.sample.angular_velocity_radps[2] == 1.5
    assert last.sample.linear_acceleration_mps2 == approx((-0.5, 0, 0.5))


def test_on_a_mocap_body_it_is_a_load_error(manifest):
    with pytest.raises(BadInputError, match=r"config\.frame: .*mocap"):
        load_plan(manifest(imu(), world='<body name="b" mocap="true"/>'))
