"""Each kind of fault gives exactly its samples, and leaves all else as it was."""

import math

import numpy as np
import pymap3d
import pytest
from msgspec import structs
from pytest import approx

from fibril_sim_py import BadInputError, JointCommand, load_plan

from support import (
    CONFIG,
    MS,
    advance,
    camera,
    device,
    instance_of,
    lidar,
    lidar_3d,
    only,
    run,
    samples,
    slider,
    wall,
)

IMU = device("imu", "imu", {"jitter_s": 0.004}, frame="cart", rate_hz=100, gyro_noise_radps=0.1)
OTHER = lidar(device_id="other", range_noise_m=0.05)


@pytest.fixture
def spoiled(manifest):
    """The outputs within the fault, from 0.2 to 0.5 s: without it, with it, and the one before."""

    def outputs(sensor, kind, seconds=0.8, **keys):
        fault = {"at_s": 0.2, "fault": {"device": sensor["id"], "kind": kind, "for_s": 0.3, **keys}}
        world = slider(wall(3))
        world["model"]["geodetic"] = {"latitude_deg": 60, "longitude_deg": 25}
        clean, faulty = (
            run(manifest(sensor, OTHER, events=e, **world), seconds) for e in ([], [fault])
        )
        assert only(faulty, "other") == only(clean, "other")

        def part(outputs, first_ms, last_ms):
            return [
                o
                for o in only(outputs, sensor["id"])
                if first_ms * MS < o.acquisition_time_ns <= last_ms * MS
            ]

        for span in ((0, 200), (600, 800)):
            assert part(faulty, *span) == part(clean, *span)
        assert [o.sample for o in part(faulty, 500, 600)] == [
            o.sample for o in part(clean, 500, 600)
        ]
        assert [o.nominal_time_ns for o in only(faulty, sensor["id"])] == sorted(
            o.nominal_time_ns for o in only(faulty, sensor["id"])
        )
        return part(clean, 200, 500), part(faulty, 200, 500), part(clean, 0, 200)[-1]

    return outputs


def test_drop(spoiled):
    clean, faulty, _ = spoiled(IMU, "drop")
    assert (len(clean), faulty) == (30, [])


@pytest.mark.parametrize("sensor", [IMU, lidar(), camera(images=["depth"])], ids=lambda s: s["id"])
def test_freeze_gives_old_values_with_new_stamps(spoiled, sensor):
    clean, faulty, last = spoiled(sensor, "freeze")
    assert faulty == [structs.replace(output, sample=last.sample) for output in clean] != clean


def test_delay(spoiled):
    clean, faulty, _ = spoiled(IMU, "delay", delay_s=0.05)
    assert faulty == [
        structs.replace(o, delivery_time_ns=o.delivery_time_ns + 50 * MS) for o in clean
    ]


def test_bias(spoiled):
    clean, faulty, _ = spoiled(IMU, "bias", by={"angular_velocity_radps": [0, 0, 0.5]})
    for before, after in zip(clean, faulty, strict=True):
        x, y, z = before.sample.angular_velocity_radps
        assert after.sample == structs.replace(
            before.sample, angular_velocity_radps=(x, y, z + 0.5)
        )


def test_noise_has_its_size_and_repeats(spoiled):
    def errors():
        clean, faulty, _ = spoiled(
            lidar(beams=900, angle_max_deg=30), "noise", by={"ranges_m": 0.1}
        )
        return np.array(
            [b.sample.ranges_m - a.sample.ranges_m for a, b in zip(clean, faulty, strict=True)]
        )

    found = errors()
    assert (found.mean(), found.std()) == approx((0, 0.1), abs=0.006)
    assert abs(np.corrcoef(found[0], found[1])[0, 1]) < 0.1
    assert (errors() == found).all()


def length(points):
    return np.sqrt(sum(points[axis] ** 2 for axis in "xyz"))


@pytest.mark.parametrize(
    ("sensor", "by", "read"),
    [
        (lidar(), {"ranges_m": 0.25}, lambda s: s.ranges_m[:40]),
        (lidar_3d(), {"ranges_m": 0.25}, lambda s: length(s.points)),
        (
            camera(images=["depth", "points"]),
            {"depth_m": 0.25},
            lambda s: (s.depth_m[60] + s.points["z"][60]) / 2,
        ),
        (
            device("s", "range", frame="cart", rate_hz=10, fov_deg=5, range_max_m=9),
            {"range_m": 0.25},
            lambda s: s.range_m,
        ),
        (device("s", "joint_state", rate_hz=10), {"positions": 0.25}, lambda s: s.positions),
        (
            device("s", "ahrs", frame="cart", rate_hz=10),
            {"orientation_deg": [0, 0, math.degrees(0.25)]},
            lambda s: 2 * math.asin(s.orientation_wxyz[3]),
        ),
        (
            device("s", "gnss", frame="cart", rate_hz=10),
            {"position_m": [0, 0.25, 0]},
            lambda s: pymap3d.geodetic2enu(*structs.astuple(s), 60, 25, 0)[1],
        ),
    ],
    ids=["lidar", "lidar_3d", "camera", "range", "joint_state", "ahrs", "gnss"],
)
def test_a_bias_of_each_kind_of_sample(spoiled, sensor, by, read):
    clean, faulty, _ = spoiled(sensor, "bias", by=by)
    for before, after in zip(clean, faulty, strict=True):
        assert np.subtract(read(after.sample), read(before.sample)) == approx(0.25, abs=1e-5)


@pytest.fixture
def arm(manifest):
    world = '<body><joint name="j" axis="0 1 0" damping=".05"/><geom size=".05" pos=".3 0 0" mass="1"/></body>'
    drive = device("drive", "joint_drive", joints=["j"], mode="position")
    return instance_of(manifest(drive, device("q", "joint_state", rate_hz=1000), world=world))


def test_a_drive_that_drops_loses_the_commands_of_that_time(arm):
    arm.fault("drive", "drop", for_s=0.5)
    for due_ms, target in ((0, 1.0), (499, -1.0), (500, 0.2)):
        arm.enqueue("drive", JointCommand({"j": target}), due_time_ns=due_ms * MS)
    outputs = advance(arm, 1.5)
    assert [s.requested for s in samples(outputs, "drive") if s.state == "accepted"] == [0.2]
    assert samples(outputs, "q")[-1].positions[0] == approx(0.2, abs=1e-3)


@pytest.mark.parametrize("with_a_spawn", [False, True])
def test_a_limp_drive_exerts_nothing_and_then_recovers(arm, with_a_spawn):
    advance(arm, 0.5)
    arm.fault("drive", "limp", for_s=0.3)
    if with_a_spawn:
        arm.spawn("far", sphere_m=0.1, pose={"xyz_m": [9, 0, 0]})
    limp, after = samples(advance(arm, 0.3), "q"), samples(advance(arm, 1.5), "q")
    assert [state.efforts[0] for state in limp] == approx([0] * 300, abs=1e-9)
    inertia = 0.091 + arm.plan.model.dof_armature[0]  # With its rotor.
    assert limp[19].velocities[0] == approx(0.02 * 9.81 * 0.3 / inertia, rel=0.01)
    assert after[0].efforts[0] < -1
    assert min(state.positions[0] for state in after) > -0.1
    assert after[-1].positions[0] == approx(0, abs=1e-3)


def test_after_going_limp_a_joint_keeps_to_its_acceleration(manifest, tmp_path):
    mass = '<mass value="1"/><inertia ixx=".01" iyy=".01" izz=".01"/>'
    (tmp_path / "lift.urdf").write_text(f"""<robot name="lift"><link name="world"/>
      <link name="car"><inertial>{mass}</inertial></link>
      <joint name="z" type="prismatic"><parent link="world"/><child link="car"/><axis xyz="0 0 1"/>
        <limit lower="-2" upper="2" effort="100" velocity="5" acceleration="1"/></joint></robot>""")
    drive, state = (
        device("drive", "joint_drive", joints=["z"], mode="position"),
        device("q", "joint_state", rate_hz=1000),
    )
    lift = instance_of(manifest(drive, state, robots=[{"id": "r", "path": "lift.urdf"}]))
    lift.fault("drive", "limp", for_s=0.3)
    states = samples(advance(lift, 2.5), "q")
    fall_m = -min(state.positions[0] for state in states)
    assert fall_m > 0.2
    # At 1 m/s² up and down, the highest speed over a distance is its square root.
    assert max(state.velocities[0] for state in states) < 1.1 * fall_m**0.5
    assert states[-1].positions[0] == approx(0, abs=1e-3)


def test_a_limp_base_coasts_and_a_reset_ends_every_fault():
    path = CONFIG / "demo/simulation.yaml"
    instance, clean = instance_of(path), instance_of(path)
    instance.fault("base", "limp")
    instance.fault("imu", "drop")
    outputs = advance(instance, 0.5)
    assert samples(outputs, "odom")[-1].linear_velocity_mps[0] == approx(0, abs=1e-3)
    assert not only(outputs, "imu")
    advance(clean, 0.5)
    for each in (instance, clean):
        each.reset()
    assert advance(instance, 0.5) == advance(clean, 0.5)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"device": "imo", "kind": "drop"}, 'did you mean "imu"'),
        ({"device": "imu", "kind": "limp"}, "it takes drop, freeze, delay, bias, noise"),
        ({"device": "imu", "kind": "delay"}, "delay_s"),
        (
            {"device": "imu", "kind": "bias"},
            "it has angular_velocity_radps, linear_acceleration_mps2",
        ),
        (
            {"device": "imu", "kind": "bias", "by": {"angular_velocity": 1}},
            "angular_velocity_radps",
        ),
        (
            {"device": "imu", "kind": "noise", "by": {"angular_velocity_radps": [1, 2]}},
            "one number, or 3",
        ),
    ],
)
def test_bad_input_is_found_at_load(manifest, keys, message):
    with pytest.raises(BadInputError, match=rf"yaml:\d+: events\[0\]\.fault.*{message}"):
        load_plan(manifest(IMU, events=[{"at_s": 99, "fault": keys}], **slider()))
