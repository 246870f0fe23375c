"""Force and torque, contact, range, GNSS and the magnetometer, against closed forms."""

import math

import numpy as np
import pymap3d
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from fibril_sim_py import BadInputError, load_plan
from fibril_sim_py.core.data.geodesy import Geodetic

from support import CONFIG, FLOOR, G, device, only, read_yaml, run, samples, slider, wall

STILL = '<body name="cart"/>'
BOB = '<inertial pos=".3 0 0" mass="2" diaginertia=".01 .01 .01"/>'
WRENCH = device("ft", "force_torque", frame="bob", rate_hz=100)


@pytest.mark.parametrize(
    "around",
    ["{}", FLOOR + '<body pos="0 0 .1"><freejoint/><geom type="box" size="1 1 .1"/>{}</body>'],
    ids=["to the world", "to a base"],
)
def test_the_wrench_on_a_welded_link_bears_its_weight(manifest, around):
    world = around.format(f'<body name="bob" pos="0 0 1" euler="90 0 0">{BOB}</body>')
    sample = run(manifest(WRENCH, world=world), 1)[-1].sample
    assert sample.force_n == approx((0, 2 * G, 0), abs=1e-3)
    assert sample.torque_nm == approx((0, 0, 0.3 * 2 * G), abs=1e-3)


@pytest.mark.parametrize("damping", [0, 0.5])
def test_the_wrench_on_a_swinging_link(manifest, damping):
    world = f'<body name="bob"><joint name="j" axis="0 1 0" damping="{damping}"/>{BOB}</body>'
    outputs = run(manifest(WRENCH, device("q", "joint_state", rate_hz=100), world=world), 1.5)
    for wrench, state in zip(samples(outputs, "ft"), samples(outputs, "q"), strict=True):
        angle, rate = state.positions[0], state.velocities[0]
        acceleration = (2 * G * 0.3 * math.cos(angle) - damping * rate) / (0.01 + 2 * 0.3**2)
        radial = -2 * (0.3 * rate**2 + G * math.sin(angle))
        across = 2 * (G * math.cos(angle) - 0.3 * acceleration)
        assert wrench.force_n == approx((radial, 0, across), abs=0.3)  # A step's change.
        assert wrench.torque_nm == approx((0, -damping * rate, 0), abs=0.005)


def test_the_wrench_is_at_its_frame_and_has_the_push_of_a_contact(manifest):
    world = f"""{FLOOR}<body pos="0 0 .1"><joint type="slide" axis="0 0 1"/>
      <inertial pos="0 0 0" mass="5" diaginertia="1 1 1"/>
      <body name="bob"><geom size=".1" mass="1"/></body></body>"""
    sensor = device("ft", "force_torque", frame="bob", rate_hz=10, pose={"xyz_m": [0.2, 0, 0]})
    sample = run(manifest(sensor, world=world), 1)[-1].sample
    assert sample.force_n == approx((0, 0, -5 * G), abs=1e-3)
    assert sample.torque_nm == approx((0, -0.2 * 5 * G, 0), abs=1e-3)


def test_a_bumper_feels_the_wall_when_it_gets_there_and_not_its_own_robot(manifest):
    world = f"""{wall(0.6)}<body name="base"><joint type="slide" axis="1 0 0"/><geom size=".05"/>
      <body name="cart"><geom size=".1"/></body>
      <body><joint type="slide" axis="0 1 0" range="0 .001"/><geom size=".01"/>
      <body><joint axis="0 1 0"/><geom size=".02" pos="0 .11 0"/></body></body></body>"""
    keys = '<keyframe><key name="k" qvel="1 0 0"/></keyframe>'
    sensor = device("bumper", "contact", frame="cart", rate_hz=1000)
    outputs = run(manifest(sensor, world=world, mjcf=keys, model={"keyframe": "k"}), 0.6)
    touches_s = [output.nominal_time_ns / 1e9 for output in outputs if output.sample.touching]
    assert touches_s[0] == approx(0.5, abs=0.0011)


def test_a_touch_between_two_samples_is_not_missed(manifest):
    world = """<geom type="box" size=".1 1 1" pos=".31 0 0" solref="-1e5 0"/><body name="cart">
      <joint type="slide" axis="1 0 0"/><geom size=".1" solref="-1e5 0"/></body>"""
    keys = {"mjcf": '<keyframe><key name="k" qvel="1"/></keyframe>', "model": {"keyframe": "k"}}
    outputs = run(
        manifest(device("b", "contact", frame="cart", rate_hz=10), world=world, **keys), 0.4
    )
    assert [output.sample.touching for output in outputs] == [False, True, False, False]


@pytest.mark.parametrize(
    ("world", "fov_deg", "reading"),
    [
        (wall(2), 30, 2),
        ('<geom type="box" size=".1 .5 1" pos="1.1 .7 0"/>', 30, math.hypot(1, 0.2)),
        ('<geom type="box" size=".1 .5 1" pos="1.1 .7 0"/>', 10, math.inf),
        ('<geom type="plane" size="0 0 1" pos="0 0 -.2"/>', 20, 0.2 / math.sin(math.radians(10))),
        (wall(0.05), 30, -math.inf),
        (wall(5), 0, math.inf),
    ],
)
def test_a_range_is_the_nearest_thing_in_its_cone(manifest, world, fov_deg, reading):
    keys = {"fov_deg": fov_deg, "range_min_m": 0.1, "range_max_m": 4}
    sensor = device("r", "range", frame="cart", rate_hz=10, **keys)
    range_m = run(manifest(sensor, world=STILL + world), 0.1)[0].sample.range_m
    assert range_m == approx(reading, abs=0.005)


def on_earth(keys, latitude_deg, longitude_deg):
    place = {"latitude_deg": latitude_deg, "longitude_deg": longitude_deg, "altitude_m": 120}
    return keys | {"model": keys.get("model", {}) | {"geodetic": place}}


@pytest.mark.parametrize("origin", [(60, 25), (-17, 179.99)], ids=["at 60 north", "date line"])
def test_a_fix_agrees_with_a_geodesy_library(manifest, origin):
    sensor = device("g", "gnss", frame="cart", rate_hz=5, pose={"xyz_m": [0, 700, 3]})
    outputs = run(manifest(sensor, **on_earth(slider(speed_mps=2000), *origin)), 1)
    for output in outputs:
        fix, east_m = output.sample, 2000 * output.nominal_time_ns / 1e9
        wanted = pymap3d.enu2geodetic(east_m, 700, 3, *origin, 120)
        assert (fix.latitude_deg, fix.longitude_deg) == approx(wanted[:2], abs=1e-9)
        assert fix.altitude_m == approx(wanted[2], abs=1e-4)
    assert (outputs[-1].sample.longitude_deg < 0) == (origin[1] > 179)


@given(st.floats(-90, 90), st.floats(-180, 180), st.tuples(*[st.floats(-1e5, 1e5)] * 3))
def test_a_fix_anywhere_leads_back_to_its_point(latitude_deg, longitude_deg, point):
    fix = Geodetic(latitude_deg=latitude_deg, longitude_deg=longitude_deg).of(point)
    assert pymap3d.geodetic2enu(*fix, latitude_deg, longitude_deg, 0) == approx(point, abs=1e-4)


def test_a_fix_has_white_noise_and_a_slow_drift(manifest):
    noise = {"horizontal_noise_m": 0.3, "vertical_drift_m": 2, "drift_time_s": 0.5}
    sensor = device("g", "gnss", frame="cart", rate_hz=20, **noise)
    fixes = samples(
        run(manifest(sensor, timestep_s=0.05, **on_earth({"world": STILL}, 60, 25)), 600), "g"
    )
    places = np.array([(f.latitude_deg, f.longitude_deg, f.altitude_m) for f in fixes]).T
    east, north, up = pymap3d.geodetic2enu(*places, 60, 25, 120)
    assert (east.std(), north.std(), up.std()) == approx((0.3, 0.3, 2), rel=0.07)
    assert np.corrcoef(east[1:], east[:-1])[0, 1] == approx(0, abs=0.03)
    assert np.corrcoef(up[10:], up[:-10])[0, 1] == approx(1 / math.e, abs=0.07)


def test_a_compass_gives_its_heading_and_the_dip_of_its_latitude(manifest):
    world = '<body name="cart"><joint axis="0 0 1"/><geom size=".1"/></body>'
    keys = {"world": world, "mjcf": '<keyframe><key name="k" qvel="2"/></keyframe>'}
    sensor = device("m", "magnetometer", frame="cart", rate_hz=10)
    for output in run(manifest(sensor, **on_earth(keys | {"model": {"keyframe": "k"}}, 60, 0)), 1):
        x, y, z = output.sample.field_t
        assert math.atan2(x, y) == approx(2 * output.nominal_time_ns / 1e9)
        assert -z / math.hypot(x, y) == approx(2 * math.tan(math.radians(60)))
        assert 25e-6 < math.hypot(x, y, z) < 65e-6


@pytest.mark.parametrize(
    ("sensor", "message"),
    [
        (device("g", "gnss", frame="cart", rate_hz=1), "geodetic"),
        (device("c", "contact", frame="cart", rate_hz=1), "no collision shape"),
        (device("f", "force_torque", frame="world", rate_hz=1), "no parent"),
        (device("f", "force_torque", frame="cart", rate_hz=1), "would read zero"),
    ],
)
def test_bad_input(manifest, sensor, message):
    with pytest.raises(BadInputError, match=message):
        load_plan(manifest(sensor, world=STILL))


def test_adding_a_sensor_changes_no_other_byte():
    path = CONFIG / "sensors/simulation.yaml"
    base, odometry, *added = read_yaml(path)["devices"]
    old = [base, odometry, *read_yaml(CONFIG / "demo/simulation.yaml")["devices"][2:]]
    old[3] |= {"id": "scanner"}
    without = run(path, 0.6, overrides={"devices": old})
    together = run(path, 0.6, overrides={"devices": added + old})
    assert [o for o in together if o.device in {entry["id"] for entry in old}] == list(without)
    for sensor in added:
        alone = run(path, 0.6, overrides={"devices": [base, sensor]})
        assert only(alone, sensor["id"]) == only(together, sensor["id"]) != []
