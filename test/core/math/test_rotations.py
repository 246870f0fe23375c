import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from fibril_sim_py import BadInputError, load_plan
from fibril_sim_py.core.math import rotations
from fibril_sim_py.core.math.rotations import Transform

from support import FLOOR, advance, device, instance_of, lidar, run, samples

X, Y, Z = np.eye(3).tolist()
angles = st.floats(-math.pi, math.pi)
quats = st.tuples(angles, angles, angles).map(rotations.from_rpy)
points = st.tuples(*[st.floats(-10, 10)] * 3)
WALKER = '<body name="walker" mocap="true"><geom type="cylinder" size=".2 .8"/></body>'


def where_x_goes(manifest, pose):
    sensor = device("odom", "body_odometry", frame="b", rate_hz=1000, pose=pose)
    turn = run(manifest(sensor, world='<body name="b"/>'), 0.001)[0].sample.orientation_wxyz
    assert math.hypot(*turn) == approx(1)
    return rotations.rotate(turn, X)


@given(points, quats, points, quats)
def test_between_two_poses_is_the_second_as_the_first_sees_it(here, turn, there, other_turn):
    first, second = Transform(here, turn), Transform(there, other_turn)
    assert (first @ rotations.between(first, second)).is_near(second)


def test_the_order_of_two_turns_matters():
    about_x, about_z = (rotations.from_axis_angle(axis, math.pi / 2) for axis in (X, Z))
    assert rotations.rotate(rotations.multiply(about_x, about_z), X) == approx(Z)
    assert rotations.rotate(rotations.multiply(about_z, about_x), X) == approx(Y)


@pytest.mark.parametrize(
    ("pose", "image"),
    [
        ({"axis": [1, 1, 0], "angle_deg": 180}, Y),
        ({"rpy_deg": [90, 0, 90]}, Y),
        ({"rpy_deg": [0, 90, 0]}, [0, 0, -1]),
        ({"rpy_rad": [0.3, math.pi / 2, -0.7]}, [0, 0, -1]),
        ({"quat_wxyz": [2, 0, 0, 2]}, Y),
        ({"quat_xyzw": [0, 0, 1, 1]}, Y),
    ],
)
def test_each_way_of_writing_a_pose(manifest, pose, image):
    assert where_x_goes(manifest, pose) == approx(image, abs=1e-12)


@pytest.mark.parametrize(
    "pose",
    [
        {"rpy_deg": [0, 0, 1], "rpy_rad": [0, 0, 1]},
        {"rpy_deg": [0, 0, 1], "quat_wxyz": [1, 0, 0, 0]},
        {"quat_wxyz": [0, 0, 0, 0]},
        {"axis": [0, 0, 0], "angle_deg": 1},
        {"axis": [0, 0, 1]},
    ],
)
def test_a_pose_that_says_no_one_rotation_is_refused(manifest, pose):
    with pytest.raises(BadInputError, match=r"config\.pose"):
        where_x_goes(manifest, pose)


@pytest.mark.parametrize("sign", [1, -1])
def test_slerp_takes_the_short_way(sign):
    start, end = (rotations.from_yaw(math.radians(degrees)) for degrees in (170, -170))
    halfway = rotations.slerp(start, tuple(sign * part for part in end), 0.5)
    assert rotations.rotate(halfway, X) == approx((-1, 0, 0))


@given(quats, quats, st.floats(0, 1))
def test_slerp_turns_at_a_steady_rate(start, end, share):
    def angle(a, b):
        return 2 * math.acos(min(1, abs(np.dot(a, b))))

    between = rotations.slerp(start, end, share)
    assert angle(start, between) == approx(share * angle(start, end), abs=1e-6)
    assert angle(between, end) == approx((1 - share) * angle(start, end), abs=1e-6)


@given(angles, angles, angles)
def test_rpy_is_roll_then_pitch_then_yaw_on_fixed_axes(roll, pitch, yaw):
    (cr, cp, cy), (sr, sp, sy) = np.cos([roll, pitch, yaw]), np.sin([roll, pitch, yaw])
    expected = (
        np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
        @ [[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]]
        @ [[1, 0, 0], [0, cr, -sr], [0, sr, cr]]
    )
    assert rotations.to_matrix(rotations.from_rpy((roll, pitch, yaw))) == approx(
        expected, abs=1e-12
    )


@given(points, quats, points, quats, points)
def test_transforms_compose_and_invert(a, qa, b, qb, point):
    first, second = Transform(a, qa), Transform(b, qb)
    assert (first @ second).apply(point) == approx(first.apply(second.apply(point)), abs=1e-9)
    assert first.inverse().apply(first.apply(point)) == approx(point, abs=1e-9)


def walk(manifest, waypoints, seconds, **config):
    actor = device(
        "actor", "waypoint_actor", body="walker", waypoints_m=waypoints, speed_mps=1, **config
    )
    sensor = device("odom", "body_odometry", frame="walker", rate_hz=100)
    return samples(run(manifest(actor, sensor, world=WALKER), seconds), "odom")


@pytest.mark.parametrize(
    ("waypoints", "turn_rad"),
    [
        ([[0, 0], [1, 0], [1, 1]], math.pi / 2),
        ([[0, 0], [1, 0], [0, 0]], math.pi),
        ([[0, 0], [0, 0], [1, 0], [1, 0], [1, 1]], math.pi / 2),
    ],
    ids=["corner", "u-turn", "repeated"],
)
def test_an_actor_stands_and_turns_steadily_and_stays_upright(manifest, waypoints, turn_rad):
    route = walk(manifest, waypoints, 2.5)
    rates = np.array([(*s.linear_velocity_mps, *np.abs(s.angular_velocity_radps)) for s in route])
    assert rates[:100] == approx(np.tile((1, 0, 0, 0, 0, 0), (100, 1)), abs=1e-6)
    assert rates[100:130] == approx(np.tile((0, 0, 0, 0, 0, turn_rad / 0.3), (30, 1)), abs=1e-6)
    assert rates[130:230] == approx(np.tile((1, 0, 0, 0, 0, 0), (100, 1)), abs=1e-6)
    assert all(rotations.rotate(s.orientation_wxyz, Z) == approx(Z) for s in route)
    assert route[-1].position_m[:2] == approx(waypoints[-1])


def test_a_loop_comes_round_again(manifest):
    route = walk(manifest, [[2, 0], [3, 0]], 5.2, loop=True)
    assert route[49].position_m == approx(route[49 + 260].position_m) == (2.5, 0, 0)


def test_a_lidar_sees_a_walker_where_each_beam_finds_it(manifest):
    actor = device("walker", "waypoint_actor", waypoints_m=[[3, 0], [0, 0]], speed_mps=2)
    path = manifest(actor, lidar(), world='<body name="cart" pos="0 0 .3"/>')
    ranges = run(path, 0.2)[0].sample.ranges_m
    assert ranges[0] == approx(3 - 0.2 - 2 * 0.1, abs=1e-5)
    assert ranges[-1] == approx(3 - 0.2 - 2 * 0.2, abs=0.01)


def test_a_walker_pushes_what_it_meets(manifest):
    actor = device("walker", "waypoint_actor", waypoints_m=[[-1, 0], [1, 0]], speed_mps=1)
    box = '<body name="box" pos="0 0 .1"><freejoint/><geom type="box" size=".1 .3 .1"/></body>'
    sensor = device("odom", "body_odometry", frame="box", rate_hz=10)
    assert (
        advance(instance_of(manifest(actor, sensor, world=FLOOR + box)), 2)[-1].sample.position_m[0]
        > 1.2
    )


def test_an_actor_needs_a_mocap_body(manifest):
    actor = device("a", "waypoint_actor", body="b", waypoints_m=[[0, 0]], speed_mps=1)
    with pytest.raises(BadInputError, match="not a mocap body"):
        load_plan(manifest(actor, world='<body name="b"/>'))
