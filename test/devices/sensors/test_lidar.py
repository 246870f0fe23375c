import math

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import BadInputError, load_plan

from support import MS, device, lidar, only, run, samples, slider, wall

STILL = '<body name="cart"/>'
CUBE = (
    '<asset><mesh name="cube" vertex="'
    + " ".join(f"{x} {y} {z}" for x in (-0.1, 0.1) for y in (-0.1, 0.1) for z in (-0.1, 0.1))
    + '"/></asset>'
)


def test_ranges_are_those_of_geometry(manifest):
    sensor = lidar(beams=121, angle_min_deg=-60, angle_max_deg=60)
    scan = run(manifest(sensor, world=STILL + wall(2)), 0.2)[0].sample
    assert scan.ranges_m == approx(2 / np.cos(np.radians(np.arange(-60, 61))), rel=1e-6)
    assert scan.time_increment_s == approx(0.1 / 360)
    assert not scan.ranges_m.flags.writeable


@pytest.mark.parametrize(
    ("world", "reading"), [("", math.inf), (wall(21), math.inf), (wall(0.03), -math.inf)]
)
def test_out_of_range_is_infinite_also_with_noise(manifest, world, reading):
    sensor = lidar(beams=21, angle_min_deg=-10, angle_max_deg=10, range_noise_m=0.5)
    assert set(run(manifest(sensor, world=STILL + world), 0.2)[0].sample.ranges_m) == {reading}


def test_noise_has_the_given_size_and_stays_in_range(manifest):
    sensor = lidar(beams=500, angle_min_deg=-0.1, angle_max_deg=0.1, range_noise_m=0.02)
    ranges = np.hstack(
        [s.ranges_m for s in samples(run(manifest(sensor, world=STILL + wall(3)), 1), "lidar")]
    )
    assert (ranges.mean(), ranges.std()) == approx((3, 0.02), abs=1e-3)
    near_the_limit = run(manifest(sensor, world=STILL + wall(19.99)), 0.2)[0].sample.ranges_m
    assert near_the_limit.max() == 20


@pytest.mark.parametrize(
    "housing",
    [
        '<geom type="cylinder" size=".08 .05"/>',
        '<geom type="mesh" mesh="cube"/>',
        '<geom type="box" size=".1 .1 .05" pos="0 0 -.05"/>',
        '<geom type="mesh" mesh="cube" pos="-.3 0 0" contype="0" conaffinity="0"/>',
    ],
    ids=["solid", "mesh", "on-its-lid", "visual-only"],
)
@pytest.mark.parametrize(
    "joint", ["", '<joint type="slide" axis="0 1 0"/>'], ids=["fixed", "moving"]
)
def test_it_ignores_its_housing_and_sees_its_mast(manifest, housing, joint):
    world = f"""{wall(2)}{wall(-2)}<body name="base">{joint}
      <geom type="cylinder" size=".02 .5" pos="0 .3 0" rgba="0 0 0 0"/>
      <body name="housing">{housing}</body><body name="cart"/></body>"""
    ranges = run(manifest(lidar(), world=world, mjcf=CUBE), 0.2)[0].sample.ranges_m
    assert ranges[[0, 90, 180]] == approx([2, 0.28, 2], abs=1e-5)


def test_one_lidar_sees_the_housing_of_another(manifest):
    world = "".join(
        f'<body name="{name}" pos="{x} 0 0"><geom type="cylinder" size=".1 .1"/></body>'
        for name, x in (("a", 0), ("b", 1))
    )
    outputs = run(manifest(lidar("a", "a"), lidar("b", "b"), world=world), 0.2)
    assert samples(outputs, "a")[0].ranges_m[0] == approx(0.9)
    assert samples(outputs, "b")[0].ranges_m[180] == approx(0.9)


def test_a_rolling_scan_is_skewed_by_motion(manifest):
    output = run(manifest(lidar(), **slider(wall(5))), 0.2)[0]
    ranges, angles = output.sample.ranges_m, np.radians(np.arange(360))
    assert ranges[0] - ranges[-1] == approx(0.1, abs=2e-3)
    cast_at_s = np.ceil(np.round(100 + np.arange(360) * 100 / 360, 6)) / 1000
    ahead = np.cos(angles) > 0.5
    assert ranges[ahead] == approx(((5 - cast_at_s) / np.cos(angles))[ahead], abs=1e-5)
    assert (output.nominal_time_ns, output.acquisition_time_ns) == (100 * MS, 200 * MS)


def test_full_turns_follow_each_other_without_a_gap(manifest):
    outputs = run(manifest(lidar(), **slider(wall(5))), 1)
    assert [output.nominal_time_ns // MS for output in outputs] == list(range(100, 1000, 100))
    assert [o.sample.ranges_m[0] for o in outputs] == approx(5 - np.arange(1, 10) / 10, abs=1e-5)


def test_without_rolling_all_beams_are_of_one_instant(manifest):
    output = run(manifest(lidar(rolling=False), **slider(wall(5))), 0.1)[0]
    assert (output.sample.time_increment_s, output.acquisition_time_ns) == (0, 100 * MS)
    assert output.sample.ranges_m[-1] == approx(4.9 / math.cos(math.radians(1)), abs=1e-5)


def test_sensors_with_one_stamp_agree(manifest):
    sensors = (
        lidar(),
        device("odom", "body_odometry", frame="cart", rate_hz=10),
        device("joints", "joint_state", rate_hz=10),
    )
    outputs = run(manifest(*sensors, timestep_s=0.002, **slider(wall(5))), 0.2)
    scan, odom, joints = (only(outputs, name)[0] for name in ("lidar", "odom", "joints"))
    assert scan.nominal_time_ns == odom.nominal_time_ns == joints.nominal_time_ns == 100 * MS
    assert odom.sample.position_m[0] == joints.sample.positions[0] == approx(0.1, abs=1e-12)
    assert 5 - scan.sample.ranges_m[0] == approx(0.1, abs=1e-6)


def test_a_whole_turn_is_refused_with_the_right_end_angle(manifest):
    with pytest.raises(BadInputError, match=r"config\.angle_max_deg: .*angle_max_deg: 179 "):
        load_plan(manifest(lidar(angle_min_deg=-180, angle_max_deg=180), world=STILL))
