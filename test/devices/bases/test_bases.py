import math

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import BadInputError, InputRefusedError, TwistCommand, load_plan

from support import (
    ARENA,
    CONFIG,
    CORPUS,
    advance,
    arena,
    device,
    instance_of,
    needs_corpus,
    read_yaml,
    samples,
    wall,
)

BASE, _, ODOM, _ = read_yaml(ARENA)["devices"]
EXAMPLE = read_yaml(CONFIG / "bases/simulation.yaml")
KINDS = [robot["id"] for robot in EXAMPLE["robots"]]
HOLONOMIC = ("omni3", "omni4", "mecanum", "swerve")


def rover(folder, edits=(), **config):
    path = arena(folder, devices=[BASE | {"config": BASE["config"] | config}, ODOM], inputs=[])
    text = (folder / "arena.xml").read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    (folder / "arena.xml").write_text(text)
    return path


def twists(outputs, device_id="odom"):
    return np.array(
        [
            (*s.linear_velocity_mps[:2], s.angular_velocity_radps[2])
            for s in samples(outputs, device_id)
        ]
    )


def steady(instance, *twist, device_id="odom"):
    instance.enqueue("base", TwistCommand(*twist))
    advance(instance, 1.2)
    return twists(advance(instance, 1), device_id)


def example(manifest, kind, *sensors, **keys):
    robot, base = (next(e for e in EXAMPLE[k] if e["id"] == kind) for k in ("robots", "devices"))
    robot = robot | {"path": str(CONFIG / "bases" / robot["path"]), "pose": {"xyz_m": [0, 0, 0.06]}}
    config = {"command_timeout_s": None} | ({"open_loop": False} if kind == "skid" else {})
    base = base | {"id": "base", "config": base["config"] | config}
    wheels = device("wheels", "wheel_odometry", base="base", rate_hz=50)
    return manifest(base, ODOM, wheels, *sensors, robots=[robot], timestep_s=0.002, **keys)


@pytest.mark.parametrize(
    "edits",
    [
        [],
        [('<joint name="right" axis="0 1 0"', '<joint name="right" axis="0 -1 0"')],
        [('joint="left" kv="1"', 'joint="left" kv="0.1" gear="3"')],
        [('<velocity name="left" joint="left" kv="1" forcerange="-2 2"/>', "")],
    ],
    ids=["plain", "mirrored", "geared", "no-actuator"],
)
def test_it_goes_straight_at_the_commanded_speed(tmp_path, edits):
    assert steady(instance_of(rover(tmp_path, edits)), 0.2).mean(axis=0) == approx(
        (0.2, 0, 0), abs=0.003
    )


def test_a_motor_is_a_load_error(tmp_path):
    path = rover(
        tmp_path, [('<velocity name="left" joint="left" kv="1"', '<motor name="left" joint="left"')]
    )
    with pytest.raises(BadInputError, match=r'"left" needs a velocity drive.*a motor.*<velocity>'):
        load_plan(path)


def test_swapped_sides_are_a_load_error(tmp_path):
    with pytest.raises(BadInputError, match="swap left and right"):
        load_plan(rover(tmp_path, left=["right"], right=["left"]))


def test_a_live_command_times_out_and_a_scripted_one_holds(tmp_path):
    path = rover(tmp_path, command_timeout_s=0.5)
    live = instance_of(path)
    live.enqueue("base", TwistCommand(0.2))
    assert twists(advance(live, 0.5))[-1, 0] == approx(0.2, rel=0.02)
    assert twists(advance(live, 0.2))[-1, 0] == approx(0, abs=0.005)
    script = [{"at_s": 0, "device": "base", "value": {"vx_mps": 0.2}}]
    assert twists(advance(instance_of(path, overrides={"inputs": script}), 2))[-1, 0] == approx(
        0.2, rel=0.02
    )


@pytest.mark.parametrize(
    "bad",
    [
        TwistCommand(math.nan),
        TwistCommand(wz_radps=math.inf),
        TwistCommand(1e300),
        TwistCommand("fast"),
        0.2,
    ],
)
def test_a_bad_command_is_refused_and_the_last_good_one_holds(tmp_path, bad):
    instance = instance_of(rover(tmp_path))
    instance.enqueue("base", TwistCommand(np.float32(0.25)))
    with pytest.raises(InputRefusedError, match='"base"'):
        instance.enqueue("base", bad)
    assert instance.refused_inputs == 1
    assert twists(advance(instance, 1))[-1, 0] == approx(0.25, rel=0.02)


def test_limits_keep_the_shape_of_the_path_and_are_reported(tmp_path):
    instance = instance_of(rover(tmp_path, max_speed_mps=0.5, max_accel_mps2=0.5))
    instance.enqueue("base", TwistCommand(1.0, 0.3, 0.8))
    outputs = advance(instance, 2)
    (report,) = samples(outputs, "base")
    assert report.applied == TwistCommand(0.5, 0, 0.4)
    assert "sideways" in report.reason
    assert "max_speed_mps" in report.reason
    speeds = twists(outputs)
    assert speeds[39, 0] - speeds[14, 0] == approx(0.5 * 0.5, rel=0.03)
    assert speeds[-1, [0, 2]] == approx((0.5, 0.4), rel=0.03)


@pytest.mark.parametrize("kind", KINDS)
def test_each_base_tracks_what_it_can_make(manifest, kind):
    instance = instance_of(example(manifest, kind))
    commands = [(0.4, 0, 0), (0.4, 0, 0.5), (-0.3, 0, 0.3)]
    commands += [(0, 0, 1.0)] * (kind != "car") + [(0, 0.3, 0), (0.2, -0.2, 0.4)] * (
        kind in HOLONOMIC
    )
    for command in commands:
        instance.reset()
        measured = steady(instance, *command).mean(axis=0)
        if kind == "car":  # Its frame is 0.17 m ahead of the axle that it turns about.
            measured[1] -= 0.17 * measured[2]
        assert measured == approx(command, rel=0.05, abs=0.015), command


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "skid"])
def test_wheel_odometry_follows_a_base_that_does_not_slip(manifest, kind):
    instance = instance_of(example(manifest, kind))
    instance.enqueue("base", TwistCommand(0.3, 0.2 * (kind in HOLONOMIC), 0.4))
    outputs = advance(instance, 4)
    truth, belief = samples(outputs, "odom")[-1], samples(outputs, "wheels")[-1]
    assert belief.position_m[:2] == approx(truth.position_m[:2], abs=0.04)
    assert belief.orientation_wxyz == approx(truth.orientation_wxyz, abs=0.02)
    assert belief.position_m[:2] != truth.position_m[:2]


def test_a_car_cannot_turn_tighter_than_it_steers(manifest):
    instance = instance_of(example(manifest, "car"))
    instance.enqueue("base", TwistCommand(0.3, 0, 5))
    outputs = advance(instance, 2)
    radius_m = 0.34 / math.tan(math.radians(40)) + 0.2
    assert samples(outputs, "base")[0].applied.wz_radps == approx(0.3 / radius_m)
    assert twists(outputs)[-1, 2] == approx(0.3 / radius_m, rel=0.05)


@pytest.mark.parametrize("kind", ["skid", "mecanum", "swerve"])
def test_a_wall_stops_it_and_only_wheel_odometry_moves_on(manifest, kind):
    imu = device("imu", "imu", frame="base_link", rate_hz=500)
    world = '<geom type="plane" size="0 0 1"/>' + wall(0.8)
    instance = instance_of(example(manifest, kind, imu, world=world))
    instance.enqueue("base", TwistCommand(0.5))
    outputs = advance(instance, 4)
    assert 0.4 < samples(outputs, "odom")[-1].position_m[0] < 0.62
    assert samples(outputs, "wheels")[-1].position_m[0] > 1.5
    assert min(sample.linear_acceleration_mps2[0] for sample in samples(outputs, "imu")) < -5


def test_wheel_odometry_starts_at_zero_and_drifts_with_a_wrong_radius(manifest):
    path = example(manifest, "mecanum")
    overrides = {
        "robots.0.pose": {"xyz_m": [3, 4, 0.06], "rpy_deg": [0, 0, 90]},
        "devices.wheels.config.radius_scale": 1.1,
        "devices.wheels.config.ticks_per_turn": 512,
    }
    instance = instance_of(path, overrides=overrides)
    assert samples(advance(instance, 0.1), "wheels")[-1].position_m == approx((0, 0, 0), abs=1e-3)
    instance.enqueue("base", TwistCommand(0.25))
    outputs = advance(instance, 4)
    travel_m = samples(outputs, "odom")[-1].position_m[1] - 4
    assert samples(outputs, "wheels")[-1].position_m == approx((1.1 * travel_m, 0, 0), abs=0.03)


@needs_corpus
def test_a_public_mecanum_with_plain_cylinders_strafes_smoothly(manifest):
    path = CORPUS / "urdf/linorobot2_mecanum/linorobot2_description/urdf/robots/mecanum.urdf.xacro"
    wheels = [
        f"{end}_{side}_wheel_joint" for end in ("front", "rear") for side in ("left", "right")
    ]
    base = device("base", "mecanum_drive", wheels=wheels, command_timeout_s=None)
    instance = instance_of(
        manifest(base, ODOM, robots=[{"id": "r", "path": str(path)}], timestep_s=0.002)
    )
    measured = steady(instance, 0, 0.3, 0)
    assert measured.mean(axis=0) == approx((0, 0.3, 0), abs=0.015)
    assert np.abs(measured[:, 2]).max() < 0.01


def test_a_skid_base_with_an_uneven_load_turns_on_the_spot(manifest, tmp_path):
    text = (CONFIG / "bases/base.urdf.xacro").read_text()
    lopsided = text.replace("<inertial>", '<inertial><origin xyz="0 ${0.08 * (kg > 5)} 0"/>')
    (tmp_path / "lopsided.xacro").write_text(lopsided)
    instance = instance_of(example(manifest, "skid"), overrides={"robots.0.path": "lopsided.xacro"})
    assert steady(instance, 0, 0, 1).mean(axis=0)[[0, 2]] == approx((0, 1), abs=0.04)


def test_a_light_base_that_is_hard_to_turn_keeps_its_wheels_at_their_speed(manifest, tmp_path):
    """SDF gives a link with no inertial 1 kg m^2, and the TurtleBot3 Burger has two of them."""
    flywheel = """<link name="w"><inertial><mass value="0.1"/><inertia ixx="6" iyy="6" izz="6"/></inertial></link>
        <joint name="w" type="fixed"><parent link="base_link"/><child link="w"/></joint></robot>"""
    (path := tmp_path / "r.urdf").write_text(
        (CONFIG / "demo/rover.urdf").read_text().replace("</robot>", flywheel)
    )
    base = device(
        "base",
        "diff_drive",
        left=["left_wheel_joint"],
        right=["right_wheel_joint"],
        command_timeout_s=None,
    )
    odometry = device("odom", "wheel_odometry", base="base", rate_hz=50)
    floor = '<geom type="plane" size="0 0 1"/>'
    instance = instance_of(
        manifest(
            base, odometry, world=floor, robots=[{"id": "r", "path": str(path)}], timestep_s=0.002
        )
    )
    instance.enqueue("base", TwistCommand(0, 0, 0.3))
    assert twists(advance(instance, 2.5))[50:, 2] == approx(0.3, abs=0.03)
