"""`joint_trajectory`, against closed forms and against ros2_controllers' answers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from fibril_sim_py import (
    BadInputError,
    CancelGoal,
    GoalStatus,
    InputRefusedError,
    JointTolerance,
    JointTrajectory,
    TrajectoryPoint,
    TrajectoryState,
)
from fibril_sim_py.trace import TraceRecorder, replay

import goals
from rigs import WORLD, joint, link
from support import CONFIG, MS, advance, cli, device, instance_of


def trajectory(*points, joints=None, path_tolerance=(), goal_tolerance=(), **keys):
    path, goal = (
        {name: JointTolerance(most) for name, most in dict(given).items()}
        for given in (path_tolerance, goal_tolerance)
    )
    points = tuple(TrajectoryPoint(*point) for point in points)
    return JointTrajectory(points, joints, path_tolerance=path, goal_tolerance=goal, **keys)


def of_kind(outputs, kind):
    return [output.sample for output in outputs if isinstance(output.sample, kind)]


def answers(outputs):
    return [(status.goal, status.state) for status in of_kind(outputs, GoalStatus)]


@pytest.fixture
def arm(manifest, tmp_path):
    def make(urdf=goals.URDF, joints=goals.JOINTS, **config):
        (tmp_path / "r.urdf").write_text(f'<robot name="r">{urdf}</robot>')
        controller = device("arm", "joint_trajectory", joints=joints, rate_hz=100, **config)
        robots = [{"id": "r", "path": "r.urdf"}]
        return instance_of(manifest(controller, robots=robots, timestep_s=0.002))

    return make


def hermite(span_s, start, end):
    """The polynomial that has these values and derivatives at its ends."""
    powers = [np.polynomial.Polynomial.basis(n) for n in range(2 * len(start))]
    rows = [[p.deriv(k)(t) for p in powers] for t in (0, span_s) for k in range(len(start))]
    return np.polynomial.Polynomial(np.linalg.solve(rows, [*start, *end]))


@pytest.mark.parametrize("rows", [1, 2, 3], ids=["linear", "cubic", "quintic"])
def test_setpoints_are_the_closed_form_splines(arm, rows):
    instance = arm(allow_nonzero_velocity_at_trajectory_end=True)

    @given(st.integers(0, 2**32), st.booleans())
    def check(seed, is_reversed):
        random, order = np.random.default_rng(seed), -1 if is_reversed else 1
        times_s = np.cumsum([0, *random.integers(20, 150, 3)]) / 1000
        values = random.uniform(-0.4, 0.4, (4, rows, 2))
        points = [
            (t, *v[:, ::order].tolist()) for t, v in zip(times_s.tolist(), values, strict=True)
        ]
        instance.reset()
        instance.enqueue("arm", trajectory(*points, joints=goals.JOINTS[::order]))
        states = of_kind(advance(instance, 0.46), TrajectoryState)
        assert len(states) == 46
        for wanted in (state.desired for state in states):
            found = np.array([wanted.positions, wanted.velocities, wanted.accelerations])
            if (index := np.searchsorted(times_s, wanted.time_from_start_s, "right")) == 4:
                assert found.tolist() == [values[3, 0].tolist(), [0, 0], [0, 0]]
                continue
            since_s, span_s = (
                np.array([wanted.time_from_start_s, times_s[index]]) - times_s[index - 1]
            )
            curves = [hermite(span_s, *values[index - 1 : index + 1, :, j]) for j in (0, 1)]
            exact = [[curve.deriv(k)(since_s) for curve in curves] for k in range(3)]
            assert found == approx(np.array(exact), rel=1e-7, abs=1e-7)

    check()


@pytest.mark.parametrize("mass_kg", [0.05, 1, 30])
def test_a_loaded_joint_follows_without_lag(arm, mass_kg):
    urdf = WORLD + link("hinge", mass_kg, 0.05, centre=(0.4, 0, 0))
    urdf += joint(
        "hinge", "revolute", "world", (0, 0, 1), lower=-3, upper=3, effort=15 * mass_kg, velocity=4
    )
    instance = arm(urdf, ["hinge"])
    instance.enqueue("arm", trajectory((0, [0], [0], [0]), (1.5, [-2], [0], [0])))
    states = of_kind(advance(instance, 2), TrajectoryState)
    assert max(abs(state.actual.velocities[0]) for state in states) == approx(2.5, rel=0.02)
    assert max(abs(state.error.positions[0]) for state in states) < 0.004  # A step's lag is 0.005.


@pytest.mark.parametrize("name", goals.GOALS)
def test_each_goal_ends_as_with_the_real_controller(arm, name):
    (keys, (state, code)), instance = goals.GOALS[name], arm()
    advance(instance, 0.1)
    instance.enqueue("arm", trajectory((0.5, [0.1, 0.1]), goal=1))
    advance(instance, 0.1)
    try:
        instance.enqueue("arm", trajectory(*(keys := dict(keys)).pop("points"), **keys, goal=2))
    except InputRefusedError:
        assert state == "rejected"
    outputs = advance(instance, 2)
    ends = {status.goal: status for status in of_kind(outputs, GoalStatus)}
    if state == "rejected":
        assert ends[1].state == "succeeded"
        assert 2 not in ends or ends[2].state == "rejected"
        assert of_kind(outputs, TrajectoryState)[-1].actual.positions == approx(
            (0.1, 0.1), abs=1e-4
        )
    else:
        assert (ends[1].state, ends[2].state, ends[2].code) == ("canceled", state, code)


@pytest.mark.parametrize("value", [math.nan, math.inf, 1e30])
def test_numbers_that_would_wreck_the_physics_are_refused(arm, value):
    instance = arm()
    for point in ((value, [0, 0]), (1, [0, value]), (1, [0, 0], [0, 0], [value, 0])):
        with pytest.raises(InputRefusedError, match="point 0 has"):
            instance.enqueue("arm", trajectory(point))


def test_a_stamp_sets_the_time_of_each_point(arm):
    instance = arm()
    advance(instance, 1)
    for start_ms, now_m, end_ms in ((1500, 0.002 / 1.5, 2500), (2100, 0.1 + 0.2 * 0.51, 3100)):
        first = [] if start_ms == 1500 else [(0, [0.1, 0])]
        instance.enqueue(
            "arm", trajectory(*first, (1, [0.3 if first else 0.2, 0]), start_ns=start_ms * MS)
        )
        outputs = advance(instance, 1.6)
        assert of_kind(outputs, TrajectoryState)[0].desired.positions[0] == approx(now_m, abs=1e-5)
        end = next(o for o in outputs if getattr(o.sample, "state", "") == "succeeded")
        assert end.acquisition_time_ns == (end_ms + 2) * MS


def test_a_new_trajectory_starts_from_the_motion_and_a_cancel_holds_it(arm):
    instance = arm()
    instance.enqueue("arm", trajectory((2, [0.4, 2]), goal=1))
    before = of_kind(advance(instance, 1), TrajectoryState)[-1].actual
    instance.enqueue("arm", trajectory((2, [0, 0], [0, 0]), goal=2))
    instance.enqueue("arm", CancelGoal(1))  # Too late, and not meant for the new one.
    outputs = advance(instance, 1)
    assert answers(outputs) == [(1, "canceled"), (2, "accepted")]
    first, *_, last = of_kind(outputs, TrajectoryState)
    assert first.desired.velocities == approx(before.velocities, rel=0.05)
    instance.enqueue("arm", CancelGoal(2))
    outputs = advance(instance, 1)
    assert answers(outputs) == [(2, "canceled")]
    assert of_kind(outputs, TrajectoryState)[-1].actual.positions == approx(
        last.actual.positions, abs=1e-4
    )


def test_a_goal_s_tolerances_replace_or_erase_the_controller_s(arm):
    instance = arm(constraints={"goal_time": 0.1, "hinge": {"trajectory": 0.1, "goal": 0.01}})
    for keys, code in (
        ({}, -4),
        ({"path_tolerance": {"hinge": -1}}, -5),
        ({"path_tolerance": {"hinge": 3}, "goal_time_tolerance_s": 2}, 0),
    ):
        instance.reset()
        instance.enqueue("arm", trajectory((0.2, [0, 2]), **keys))
        assert [status.code for status in of_kind(advance(instance, 2), GoalStatus)] == [0, code]
    with pytest.raises(BadInputError, match='unknown key "hnige"; did you mean "hinge"'):
        arm(constraints={"hnige": {"goal": 1}})


def test_with_a_velocity_interface_it_must_also_have_stopped(arm):
    ends_ms = []
    for interface in ("position", "velocity"):
        instance = arm(command_interface=interface)
        instance.enqueue("arm", trajectory((0.1, [0, 2])))
        statuses = [o for o in advance(instance, 2) if isinstance(o.sample, GoalStatus)]
        ends_ms.append(statuses[-1].acquisition_time_ns / MS)
    assert ends_ms[0] == 102
    assert 1000 < ends_ms[1] < 1400


def test_partial_goals_integration_and_steps(arm):
    instance = arm(allow_partial_joints_goal=True, allow_integration_in_goal_trajectories=True)
    instance.enqueue("arm", trajectory((1, [0.3]), joints=["slide"]))
    advance(instance, 1.5)
    instance.enqueue("arm", trajectory((1, [], [1]), (2, [], [0]), joints=["hinge"]))
    last = of_kind(advance(instance, 2.5), TrajectoryState)[-1]
    assert last.actual.positions == approx((0.3, 1), abs=1e-3)
    instance = arm(interpolation_method="none")
    instance.enqueue("arm", trajectory((0.1, [0.1, 0]), (0.2, [0.2, 0]), (0.3, [0.3, 0])))
    states = of_kind(advance(instance, 0.3), TrajectoryState)
    assert [states[n].desired.positions[0] for n in (4, 14, 24)] == [0, 0.2, 0.3]


def test_a_continuous_joint_goes_the_short_way(arm):
    urdf = WORLD + link("wheel", 1, 0.1) + joint("wheel", "continuous", "world", (0, 0, 1))
    instance = arm(urdf, ["wheel"], constraints={"wheel": {"trajectory": 0.05, "goal": 0.01}})
    for told_rad, reached_rad in (
        (3, 3),
        (-3, math.tau - 3),
        (-1, math.tau - 1),
        (1, math.tau + 1),
    ):
        instance.enqueue("arm", trajectory((1, [told_rad], [0])))
        outputs = advance(instance, 1.5)
        assert answers(outputs)[-1] == (0, "succeeded")
        assert of_kind(outputs, TrajectoryState)[-1].actual.positions[0] == approx(
            reached_rad, abs=1e-3
        )


def test_a_continuous_joint_that_lags_by_turns_stops_where_it_is_cancelled(arm):
    urdf = (
        WORLD
        + link("wheel", 1, 0.1)
        + joint("wheel", "continuous", "world", (0, 0, 1), effort=9, velocity=1)
    )
    instance = arm(urdf, ["wheel"])
    instance.enqueue("arm", trajectory((0, [0]), (1, [20])))
    advance(instance, 0.5)
    instance.enqueue("arm", CancelGoal())
    assert of_kind(advance(instance, 1), TrajectoryState)[-1].actual.positions[0] == approx(
        0.5, abs=0.02
    )


def test_goals_and_cancels_replay(arm, tmp_path):
    instance, random = arm(), np.random.default_rng(1)
    with TraceRecorder(tmp_path / "t.mcap", instance):
        for number in range(1, 20):
            goal = trajectory(
                (0.2, random.uniform(-1, 1, 2).tolist()), path_tolerance={"hinge": 0.5}, goal=number
            )
            instance.enqueue("arm", goal if number % 3 else CancelGoal())
            advance(instance, random.uniform(0.05, 0.3))
    assert replay(tmp_path / "t.mcap").identical


@pytest.mark.parametrize("name", ["arm", "suction", "quadruped", "drone"])
def test_each_example_meets_its_expectations(name):
    printed = cli("run", CONFIG / name / "simulation.yaml", "--duration", 8)
    assert "completed at 8 s" in printed
    assert "warning" not in printed


def test_a_run_says_why_a_goal_was_aborted(manifest, tmp_path):
    (tmp_path / "r.urdf").write_text(f'<robot name="r">{goals.URDF}</robot>')
    controller = device(
        "arm", "joint_trajectory", joints=["hinge"], constraints={"hinge": {"trajectory": 0.1}}
    )
    goal = {
        "at_s": 0,
        "device": "arm",
        "value": {"points": [{"time_from_start_s": 0.1, "positions": [2]}]},
    }
    path = manifest(controller, robots=[{"id": "r", "path": "r.urdf"}], inputs=[goal])
    assert 'on its path, the position of "hinge" is off' in cli("run", path, "--duration", 1)
