import math
import sys
import time

import pytest
from pytest import approx

from fibril_sim_py import JointCommand, SimulationError, SimulationRuntime, TwistCommand, load_plan
from fibril_sim_py.runtime.pacing import MAX_LAG_S, Pacer

from support import ARENA, MS, device, run, samples, wait_until


def outputs_until_the_end(runtime):
    frames = []
    while not runtime.finished:
        frames += runtime.take_frames(1)
    return frames, [output for frame in frames for output in frame.outputs]


@pytest.mark.parametrize("factor", [2.0, math.inf])
def test_pacing_changes_no_output_and_is_never_ahead_of_the_wall_clock(factor):
    interval_s = sys.getswitchinterval()
    with SimulationRuntime(load_plan(ARENA), realtime_factor=factor, duration_s=1) as runtime:
        started_s = time.monotonic()
        runtime.start()
        frames, outputs = outputs_until_the_end(runtime)
        assert time.monotonic() - started_s >= 1 / factor - 0.06
    assert outputs == list(run(ARENA, 1))
    assert all(o.delivery_time_ns == f.session_time_ns for f in frames for o in f.outputs)
    assert sys.getswitchinterval() == approx(interval_s, rel=1e-2)


def test_the_host_waits_to_be_started():
    with SimulationRuntime(load_plan(ARENA), realtime_factor=math.inf) as runtime:
        times = {frame.session_time_ns for _ in range(3) for frame in runtime.take_frames(10)}
    assert times == {0}


def test_a_full_queue_holds_the_simulation_and_drops_nothing():
    with SimulationRuntime(load_plan(ARENA), realtime_factor=math.inf, duration_s=8) as runtime:
        runtime.start()
        wait_until(lambda: runtime._thread.status().queue_stalls > 1)
        status = runtime._thread.status()
        assert status.queue_depth == status.queue_capacity
        assert runtime.session_time_ns < 6000 * MS
        runtime.host.pause()  # Requests are answered all the same.
        runtime.host.play()
        assert outputs_until_the_end(runtime)[1] == list(run(ARENA, 8))


def test_pause_step_and_reset():
    with SimulationRuntime(load_plan(ARENA), start_paused=True) as runtime:
        runtime.start()
        runtime.host.step()
        runtime.host.step(499)
        runtime.host.reset()
        assert (runtime.session_time_ns, runtime.host.paused) == (500 * MS, True)
        last = runtime.take_frames(0)[-1]
        assert (last.session_time_ns, last.episode_time_ns, last.episode) == (500 * MS, 0, 1)
        runtime.host.play()
        with pytest.raises(RuntimeError, match="pause it first"):
            runtime.host.step()
    with pytest.raises(SimulationError, match="has stopped"):
        runtime.host.pause()


def test_a_pause_does_not_count_towards_a_command_s_timeout():
    plan = load_plan(ARENA, overrides={"devices.base.config.command_timeout_s": 0.5, "inputs": []})
    with SimulationRuntime(plan, start_paused=True, duration_s=1, realtime_factor=10) as runtime:
        runtime.enqueue("base", TwistCommand(0.2))
        runtime.start()
        runtime.host.step(200)
        time.sleep(0.6)  # Longer than the timeout; at this factor it would be 6 s of the run.
        runtime.host.play()
        speeds = [
            s.linear_velocity_mps[0] for s in samples(outputs_until_the_end(runtime)[1], "odom")
        ]
    assert (speeds[24], speeds[34]) == approx((0.2, 0), abs=0.005)


def test_a_host_that_is_far_behind_gives_up_its_lag():
    pacer = Pacer(1.0)
    pacer.anchor(round((MAX_LAG_S + 5) * 1e9))
    assert (pacer.wait(0), pacer.reanchors) == (True, 1)
    assert not pacer.wait(4000 * MS)


@pytest.mark.parametrize("keep_frames", [True, False])
def test_a_fault_in_the_host_is_raised_after_its_last_frame(manifest, keep_frames):
    path = manifest(
        device("d", "joint_drive", joints=["x"], mode="effort"),
        world='<body><joint name="x" type="slide"/><geom size=".01"/></body>',
    )
    with (
        pytest.raises(SimulationError, match=r"blew up at 0\.101 s"),
        SimulationRuntime(load_plan(path), keep_frames=keep_frames) as runtime,
    ):
        runtime.enqueue("d", JointCommand({"x": 1e9}), due_time_ns=100 * MS)
        runtime.start()
        outputs_until_the_end(runtime)
    assert runtime.session_time_ns == 100 * MS


@pytest.mark.release
def test_a_million_commands_are_each_committed_or_counted_as_refused(tmp_path):
    from fibril_sim_py import InputRefusedError
    from fibril_sim_py.trace import TraceRecorder
    from fibril_sim_py.trace.reader import Trace
    from fibril_sim_py.trace.summary import summarise

    plan, path = load_plan(ARENA, overrides={"inputs": []}), tmp_path / "t.mcap"
    with SimulationRuntime(plan, start_paused=True) as runtime, TraceRecorder(path, runtime):
        command = TwistCommand(0.1)
        runtime.start()
        for burst in range(10):  # The first meets a paused host, and overflows the mailbox.
            for _ in range(100_000):
                try:
                    runtime.enqueue("base", command)
                except InputRefusedError:
                    continue
            runtime.host.play() if burst < 9 else runtime.host.pause()
            runtime.take_frames(0)
        runtime.host.step()
    committed = summarise(Trace(path)).inputs[0].count
    assert 30_000 < runtime._thread.status().refused_inputs == 1_000_000 - committed


def test_a_runtime_that_keeps_no_frames_finishes_by_itself():
    with SimulationRuntime(load_plan(ARENA), duration_s=0.05, keep_frames=False) as runtime:
        runtime.start()
        wait_until(lambda: runtime.finished)
    assert runtime.session_time_ns == 50 * MS
