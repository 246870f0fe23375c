"""A trace of a user's own instance or runtime."""

import contextlib
import random
import signal
import sys

import pytest

from fibril_sim_py import (
    BadInputError,
    JointCommand,
    SimulationError,
    SimulationInstance,
    SimulationRuntime,
    TwistCommand,
    load_plan,
)
from fibril_sim_py.trace import TraceRecorder, replay

from support import ARENA, ARENA_ROS, advance, cli, device, instance_of, read_bag, wait_until


def replayed_outputs(path):
    outputs = []
    result = replay(path, on_frame=lambda frame: outputs.extend(frame.outputs))
    assert result.identical
    return result, outputs


def test_an_instance(tmp_path):
    instance, outputs = instance_of(ARENA), []
    with TraceRecorder(tmp_path / "t.mcap", instance, ros_config_path=ARENA_ROS):
        for speed_mps in (0.2, -0.3):
            instance.enqueue("base", TwistCommand(speed_mps))
            outputs += advance(instance, 0.6)
            instance.reset()
    advance(instance, 0.1)
    result, again = replayed_outputs(tmp_path / "t.mcap")
    assert (result.steps, result.outcome, result.drift_m, again) == (1200, "completed", 0, outputs)
    cli("replay", tmp_path / "t.mcap", "--bag", tmp_path / "bag")
    assert len(read_bag(tmp_path / "bag")["/odom"]) == 60
    with pytest.raises(BadInputError, match="before the first step"):
        TraceRecorder(tmp_path / "late.mcap", instance)
    with pytest.raises(BadInputError, match="exists"):
        TraceRecorder(tmp_path / "t.mcap", instance_of(ARENA))
    assert not (tmp_path / "late.mcap").exists()


@pytest.mark.parametrize("duration_s", [1, None], ids=["ended", "still running"])
def test_a_runtime_with_commands_from_another_thread(tmp_path, duration_s):
    outputs, plan = [], load_plan(ARENA)
    with (
        SimulationRuntime(plan, realtime_factor=3, duration_s=duration_s) as runtime,
        TraceRecorder(tmp_path / "t.mcap", runtime),
    ):
        runtime.start()
        while not outputs or outputs[-1].delivery_time_ns < 10**9:
            runtime.enqueue("base", TwistCommand(random.random()))
            outputs += [output for frame in runtime.take_frames(1) for output in frame.outputs]
    result, again = replayed_outputs(tmp_path / "t.mcap")
    assert (result.outcome, again[: len(outputs)]) == ("completed", outputs)


def test_a_step_that_fails_ends_the_trace_and_the_instance_can_go_on(manifest, tmp_path):
    path = manifest(
        device("d", "joint_drive", joints=["x"], mode="effort"),
        world='<body><joint name="x" type="slide"/><geom size=".01"/></body>',
    )
    instance = instance_of(path)
    with TraceRecorder(tmp_path / "t.mcap", instance):
        advance(instance, 0.1)
        instance.enqueue("d", JointCommand({"x": 1e9}))
        with pytest.raises(SimulationError):
            instance.step()
        instance.reset()
        advance(instance, 0.1)
    result = replay(tmp_path / "t.mcap")
    assert (result.identical, result.outcome, result.fault) == (True, "failed", result.message)
    assert "blew up at 0.101 s" in result.fault


SCRIPT = """
import random, sys
from fibril_sim_py import *
from fibril_sim_py.trace import TraceRecorder
instance = SimulationInstance(load_plan(sys.argv[1]))
try:
    with TraceRecorder(sys.argv[2], instance):
        while True:
            instance.enqueue("base", TwistCommand(random.random()))
            instance.step()
            instance.drain_device_outputs()
except KeyboardInterrupt:
    pass
"""


@pytest.mark.parametrize(
    ("ending", "outcome"), [(signal.SIGINT, "stopped"), (signal.SIGKILL, None)]
)
def test_a_script_that_is_ended_at_any_moment(processes, tmp_path, ending, outcome):
    process = processes.python(SCRIPT, ARENA, trace := tmp_path / "t.mcap")
    wait_until(lambda: trace.exists() and trace.stat().st_size > 40_000)
    process.finish(ending, status=0 if outcome else -ending)
    result = replay(trace)
    assert (result.identical, result.outcome, result.steps > 0) == (True, outcome, True)


@pytest.mark.slow
def test_ctrl_c_at_every_line_of_a_step_leaves_a_trace_that_replays(tmp_path):
    plan = load_plan(ARENA, overrides={"devices.lidar.config.beams": 10})

    def interrupt(frame, event, argument):
        nonlocal lines_left
        if event == "line" and frame.f_code.co_filename.endswith(("session.py", "journal.py")):
            lines_left -= 1
            if lines_left == 0:
                raise KeyboardInterrupt
        return interrupt

    for line in range(1, 999):
        instance, lines_left = SimulationInstance(plan), line
        with (
            contextlib.suppress(KeyboardInterrupt),
            TraceRecorder(tmp_path / "t.mcap", instance, overwrite=True),
        ):
            advance(instance, 0.019)
            instance.enqueue("base", TwistCommand(0.3))
            sys.settrace(interrupt)
            try:
                instance.step()
            finally:
                sys.settrace(None)
        assert replay(tmp_path / "t.mcap").identical, line
        if lines_left > 0:
            break
    assert 30 < line < 998


def test_it_cannot_begin_after_an_event(tmp_path):
    instance = instance_of(ARENA)
    instance.spawn("ball", sphere_m=0.1, pose={"xyz_m": [0, 0, 3]})
    with pytest.raises(BadInputError, match="before the first step, event"):
        TraceRecorder(tmp_path / "t.mcap", instance)


def test_a_failure_of_any_text_ends_it_and_its_last_moment_is_shown(tmp_path):
    instance, frames = instance_of(ARENA), []

    def fail():
        with TraceRecorder(tmp_path / "t.mcap", instance):
            advance(instance, 0.023)
            raise OSError("no file caf\udce9")

    with pytest.raises(OSError, match="no file"):
        fail()
    result = replay(tmp_path / "t.mcap", on_frame=frames.append)
    assert (result.cut_short, result.outcome) == (False, "failed")
    assert frames[-1].session_time_ns == instance.session_time_ns
