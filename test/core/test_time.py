import itertools
import math
import threading
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from fibril_sim_py import BadInputError, ExternalInput, InputRefusedError, TwistCommand, load_plan
from fibril_sim_py.core.data.contracts import AdmittedInput
from fibril_sim_py.core.step.mailbox import MAX_PENDING_INPUTS, Mailbox

from support import (
    ARENA,
    MS,
    NO_GRAVITY,
    advance,
    arena,
    device,
    instance_of,
    lidar,
    only,
    read_yaml,
    run,
    samples,
    slider,
    wall,
)

BASE, IMU, ODOM, LIDAR = read_yaml(ARENA)["devices"]


def odometry(device_id="odom", rate_hz=100, **options):
    return device(device_id, "body_odometry", frame="cart", rate_hz=rate_hz, **options)


def test_rates_are_exact_over_a_long_run(manifest):
    outputs = run(manifest(odometry("slow", 30), odometry("fast", 400), **slider()), 100)
    slow = only(outputs, "slow")
    assert (len(slow), len(only(outputs, "fast"))) == (3000, 40000)
    assert slow[122].nominal_time_ns == slow[122].acquisition_time_ns == 4100 * MS


@given(st.integers(100, 50_000), st.sampled_from([0.001, 0.002, 0.0005]))
def test_a_sample_is_acquired_at_the_first_boundary_at_or_after_its_time(
    manifest, centihertz, step_s
):
    outputs = run(manifest(odometry(rate_hz=centihertz / 100), timestep_s=step_s, **slider()), 1)
    step_ns, count = round(step_s * 1e9), centihertz // 100
    nominal = [math.floor(Fraction(n * 10**11, centihertz)) for n in range(1, count + 1)]
    assert [output.nominal_time_ns for output in outputs] == nominal
    assert [o.acquisition_time_ns for o in outputs] == [-(-t // step_ns) * step_ns for t in nominal]


def test_a_rate_off_the_grid_is_noted_and_one_above_it_refused(manifest):
    assert load_plan(manifest(odometry(rate_hz=50), **slider())).warnings == ()
    (note,) = load_plan(manifest(odometry(rate_hz=30), **slider())).warnings
    assert "stamp: acquisition" in note
    with pytest.raises(BadInputError, match="rate_hz: 1001 Hz is above the physics rate of 1000"):
        load_plan(manifest(odometry(rate_hz=1001), **slider()))


def test_odometry_gives_its_twist_in_its_own_axes(manifest):
    path = manifest(
        odometry(),
        world='<body name="cart" euler="0 0 90"><freejoint/><geom size=".1"/></body>',
        mjcf=NO_GRAVITY + '<keyframe><key name="go" qvel="0 1 0 0 0 0"/></keyframe>',
        model={"keyframe": "go"},
    )
    last = run(path, 1)[-1].sample
    assert last.linear_velocity_mps == approx((1, 0, 0))
    assert last.position_m == approx((0, 1, 0))


def test_delay_jitter_and_loss(manifest):
    transport = {"delay_s": 0.02, "jitter_s": 0.005, "drop_probability": 0.25}
    instance, delivered = instance_of(manifest(odometry(transport=transport), **slider())), []
    for _ in range(20_000):
        instance.step()
        for output in instance.drain_device_outputs():
            assert 0 <= instance.session_time_ns - output.delivery_time_ns < MS
            delivered.append(output)
    delays_ms = np.array([o.delivery_time_ns - o.acquisition_time_ns for o in delivered]) / MS
    assert len(delivered) == approx(1500, rel=0.05)
    assert (delays_ms.min(), delays_ms.mean(), delays_ms.max()) == approx((20, 22.5, 25), abs=0.15)
    assert delivered[-1].sample.position_m[0] == approx(delivered[-1].acquisition_time_ns / 1e9)


@given(st.integers(0, 1000))
def test_jitter_never_reorders_a_device(manifest, seed):
    devices = [odometry(name, 500, transport={"jitter_s": 0.03}) for name in "ab"]
    outputs = run(manifest(*devices, **slider()), 0.2, seed=seed)
    order = [(output.delivery_time_ns, output.acquisition_time_ns) for output in outputs]
    assert order == sorted(order)
    times_ms = [output.nominal_time_ns // MS for output in only(outputs, "a")]
    assert times_ms == list(range(2, 2 * len(times_ms) + 1, 2))


@given(st.lists(st.integers(0, 8), max_size=30))
def test_the_mailbox_commits_by_due_time_then_arrival(due_times):
    mailbox = Mailbox()
    for order, due in enumerate(due_times):
        mailbox.put(AdmittedInput("d", "s", order, due, b""))
    commits = [(now, item.payload) for now in (0, 4, 8) for item in mailbox.commit(now)]
    by_due = sorted(range(len(due_times)), key=due_times.__getitem__)
    assert commits == [(math.ceil(due_times[order] / 4) * 4, order) for order in by_due]


def test_an_input_that_comes_during_a_commit_holds_up_no_other():
    mailbox = Mailbox()

    def script():
        yield AdmittedInput("first", "s", 0, 10, b"")
        mailbox.put(AdmittedInput("live", "s", 0, 8, b""))
        yield AdmittedInput("second", "s", 0, 10, b"")

    mailbox.add_feed(script())
    commits = [[item.device for item in mailbox.commit(now)] for now in (10, 12)]
    assert commits == [["first", "second"], ["live"]]


@pytest.mark.parametrize("due", [math.nan, math.inf, "soon"])
def test_a_due_time_that_is_none_is_refused(due):
    with pytest.raises(InputRefusedError, match="is no due time"):
        instance_of(ARENA).enqueue("base", TwistCommand(1), due_time_ns=due)


def test_a_full_mailbox_refuses_and_counts_and_recovers():
    instance, taken = instance_of(ARENA), []

    def flood():
        for _ in range(MAX_PENDING_INPUTS // 2 + 500):
            try:
                instance.enqueue("base", TwistCommand(0.1))
                taken.append(1)
            except InputRefusedError:
                continue

    threads = [threading.Thread(target=flood) for _ in range(2)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert len(taken) <= MAX_PENDING_INPUTS
    assert len(taken) + instance.refused_inputs == MAX_PENDING_INPUTS + 1000
    instance.step()
    instance.enqueue("base", TwistCommand(0.2))
    assert samples(advance(instance, 1), "odom")[-1].linear_velocity_mps[0] == approx(0.2, rel=0.02)


def test_a_reset_drops_all_that_was_under_way(tmp_path):
    delayed = ODOM | {"transport": {"delay_s": 0.05}}
    clean = LIDAR | {"config": LIDAR["config"] | {"range_noise_m": 0}}
    path = arena(tmp_path, devices=[BASE, IMU, delayed, clean], inputs=[])
    instance = instance_of(path)
    instance.enqueue("base", TwistCommand(1.0))
    before = advance(instance, 1.035)
    instance.enqueue("base", TwistCommand(-1.0))
    instance.enqueue("base", TwistCommand(2.0), due_time_ns=1200 * MS)
    instance.reset()
    assert (instance.session_time_ns, instance.episode_time_ns) == (1035 * MS, 0)
    after, fresh = advance(instance, 0.5), run(path, 0.5)
    assert samples(before, "odom")[-1].linear_velocity_mps[0] > 0.9
    for name, period_ms in (("imu", 5), ("odom", 20), ("lidar", 25)):
        assert only(after, name)[0].nominal_time_ns == (1035 + period_ms) * MS
    assert samples(after, "odom") == samples(fresh, "odom")
    assert samples(after, "lidar") == samples(fresh, "lidar")
    assert abs(samples(after, "odom")[-1].linear_velocity_mps[0]) < 1e-3
    assert samples(after, "imu") != samples(fresh, "imu")  # Each episode has its own noise.


def test_after_a_reset_the_script_runs_again_and_a_stream_goes_on(tmp_path):
    instance = instance_of(
        arena(tmp_path, inputs=[{"at_s": 0.5, "device": "base", "value": {"vx_mps": 0.3}}])
    )
    schema, read = "fibril_sim/twist_command/v1", []

    def stream():
        for second in itertools.count(3):
            read.append(second)
            yield ExternalInput("base", schema, TwistCommand(-0.2), second * 1000 * MS)

    def speed_after(seconds):
        return samples(advance(instance, seconds), "odom")[-1].linear_velocity_mps[0]

    instance.enqueue_stream(stream())
    assert speed_after(1.5) == approx(0.3, rel=0.02)
    instance.reset()
    assert [speed_after(s) for s in (0.48, 1, 0.9)] == approx([0, 0.3, -0.2], abs=0.01)
    assert read == [3, 4]


def test_the_same_seed_gives_the_same_bytes_and_another_does_not():
    assert run(ARENA, 0.5) == run(ARENA, 0.5)
    assert samples(run(ARENA, 0.5, seed=8), "imu") != samples(run(ARENA, 0.5), "imu")


def test_a_sensor_changes_neither_the_trajectory_nor_the_noise_of_another(tmp_path):
    extra = [
        device("more", "ahrs", frame="left_wheel", rate_hz=1000, gyro_noise_radps=1),
        lidar("laser", "rear", range_noise_m=0.1, rate_hz=7),
    ]
    usual = run(ARENA, 3)
    more = run(arena(tmp_path, devices=[*extra, LIDAR, ODOM, IMU, BASE]), 3)
    fewer = run(arena(tmp_path, devices=[BASE, ODOM]), 3)
    assert only(fewer, "odom") == only(usual, "odom")
    for name in ("odom", "imu", "lidar"):
        assert only(more, name) == only(usual, name)


def test_outputs_cannot_be_changed(manifest):
    output = run(manifest(lidar(), **slider(wall(3))), 0.2)[0]
    with pytest.raises(AttributeError):
        output.sample.ranges_f32 = b""
    with pytest.raises(AttributeError):
        output.device = "other"
