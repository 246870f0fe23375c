import math

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import BadInputError, load_plan

from support import device, lidar_3d, run, samples, slider, wall

STILL = '<body name="cart"/>'
HALL = STILL + '<geom type="box" size=".1 9 9" pos="3.1 0 0"/>'
SHELL = STILL + "".join(
    f'<geom type="plane" size="0 0 1" pos="{" ".join(map(str, 3 * n))}" zaxis="{" ".join(map(str, -n))}"/>'
    for n in (*np.eye(3), *-np.eye(3))
)


def angles_deg(points):
    x, y, z = (points[axis].astype(float) for axis in "xyz")
    return np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def test_it_turns_anticlockwise_from_x_with_ring_0_lowest(manifest):
    points = run(manifest(lidar_3d(), world=SHELL), 0.2)[0].sample.points
    azimuths, elevations = angles_deg(points)
    assert len(points) == 360 * 8
    assert azimuths == approx(points["time"] * 3600, abs=1e-3)
    assert elevations == approx(-14 + 4.0 * points["ring"], abs=1e-3)
    assert np.abs([points[axis] for axis in "xyz"]).max(axis=0) == approx(3, abs=1e-5)


def test_a_moving_lidar_s_points_are_on_the_wall_once_de_skewed(manifest):
    speed_mps, turn_radps, step_s = 2.0, 3.0, 0.001
    world = f"""{wall(5)}<body name="cart"><joint type="slide" axis="1 0 0"/><joint axis="0 0 1"/>
      <geom size=".01"/></body>"""
    keys = f'<keyframe><key name="k" qvel="{speed_mps} {turn_radps}"/></keyframe>'
    sensor = lidar_3d(columns=1024, range_max_m=7)
    for output in run(manifest(sensor, world=world, mjcf=keys, model={"keyframe": "k"}), 0.5):
        points, stamp_s = output.sample.points, output.nominal_time_ns / 1e9

        def off_the_wall_m(time_s, points=points):
            yaw = turn_radps * time_s
            return np.abs(
                speed_mps * time_s + np.cos(yaw) * points["x"] - np.sin(yaw) * points["y"] - 5
            )

        travel_m = step_s * (speed_mps + turn_radps * np.hypot(points["x"], points["y"]))
        assert len(points) > 1000
        assert (off_the_wall_m(stamp_s + points["time"].astype(float)) <= travel_m).all()
        assert off_the_wall_m(stamp_s).max() > 0.2


def test_without_rolling_all_is_of_one_instant(manifest):
    points = run(manifest(lidar_3d(rolling=False), **slider(wall(2))), 0.1)[0].sample.points
    assert not points["time"].any()
    assert points["x"] == approx(1.9, abs=1e-5)


@pytest.mark.parametrize(
    ("preset", "rings", "per_second", "elevations_deg"),
    [
        ("vlp16", 16, 289_352, (-15, 15)),
        ("os1_32", 32, 327_680, (-22.5, 22.5)),
        ("os1_128", 128, 1_310_720, (-22.5, 22.5)),
        ("mid360", 4, 200_000, (-7, 52)),
    ],
)
def test_the_presets(manifest, preset, rings, per_second, elevations_deg):
    sensor = device("cloud", "lidar_3d", frame="cart", preset=preset)
    points = run(manifest(sensor, world=SHELL), 0.2)[0].sample.points
    elevations = angles_deg(points)[1]
    assert (points["ring"].max() + 1, len(points) * 10) == approx((rings, per_second), rel=1e-3)
    assert (elevations.min(), elevations.max()) == approx(elevations_deg, abs=0.01)


def test_a_pattern_that_does_not_repeat_fills_its_view(manifest):
    sensor, cells, shares = device("cloud", "lidar_3d", frame="cart", preset="mid360"), set(), []
    for sample in samples(run(manifest(sensor, world=SHELL), 1.1), "cloud"):
        azimuths, elevations = angles_deg(sample.points)
        cells |= set(zip(azimuths.astype(int).tolist(), (elevations + 7).astype(int).tolist()))
        shares.append(len(cells) / (360 * 59))
    assert shares[0] < 0.8 < shares[2]
    assert shares[-1] > 0.98


def test_intensity_is_that_of_a_matt_surface(manifest):
    world = HALL.replace("<geom", '<geom rgba=".8 .8 .8 1"')
    points = run(manifest(lidar_3d(), world=world), 0.2)[0].sample.points
    cosines = 3 / np.sqrt(sum(points[axis] ** 2 for axis in "xyz"))
    assert points["intensity"] == approx(80 * cosines, rel=1e-4)


def test_noise_is_along_the_beam_and_misses_are_left_out(manifest):
    exact, noisy = (
        run(manifest(lidar_3d(columns=2000, range_noise_m=noise_m), world=HALL), 0.2)[
            0
        ].sample.points
        for noise_m in (0, 0.03)
    )
    ranges = [np.sqrt(sum(points[axis] ** 2 for axis in "xyz")) for points in (exact, noisy)]
    assert len(exact) == approx(2000 * 8 * math.atan(3) / math.pi, rel=0.01)
    assert np.std(ranges[1] - ranges[0]) == approx(0.03, rel=0.05)
    assert angles_deg(noisy)[1] == approx(angles_deg(exact)[1], abs=1e-3)


@pytest.mark.parametrize(
    ("sensor", "message"),
    [
        (lidar_3d(columns=100_000, rings=128), "1048576 points"),
        (lidar_3d(elevation_min_deg=20), "below the lowest"),
        (
            device("c", "lidar_3d", frame="cart", rings=4),
            'missing key "columns"; give it, or a preset',
        ),
        (device("c", "lidar_3d", frame="cart", preset="vlp_16"), "vlp16"),
    ],
)
def test_bad_input(manifest, sensor, message):
    with pytest.raises(BadInputError, match=message):
        load_plan(manifest(sensor, world=STILL))
