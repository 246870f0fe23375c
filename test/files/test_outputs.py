"""An output has one writer, and never harms an input. No wait before a run is endless."""

import os
import signal
from pathlib import Path

import pytest

from fibril_sim_py.trace import replay

from support import (
    ARENA,
    CLI,
    CONFIG,
    children_of,
    cli,
    is_running,
    read_bag,
    wait_until,
    write_yaml,
)


@pytest.mark.release(but=1)
@pytest.mark.slow(but=1)
@pytest.mark.parametrize("flag", ["--trace", "--bag"])
def test_a_second_run_on_one_output_is_refused(processes, tmp_path, flag):
    (folder := tmp_path / "folder").mkdir()
    (tmp_path / "link").symlink_to(folder)
    command = ["run", ARENA, "--overwrite", "--duration"]
    first = processes.start(*CLI, *command, 1e5, flag, folder / "out")
    first.wait_for_output("simulating")
    first.send_signal(signal.SIGSTOP)
    for path in (folder / "out", tmp_path / "link/out"):
        assert "another run is writing" in cli(*command, 0.1, flag, path, status=2)
    first.finish(signal.SIGINT, signal.SIGCONT, status=130)
    if flag == "--trace":
        assert "outcome: stopped" in cli("trace", "info", folder / "out")
    else:
        assert (folder / "out/metadata.yaml").exists()
    assert os.listdir(folder) == ["out"]


def test_of_runs_that_start_together_none_succeeds_with_a_ruined_recording(processes, tmp_path):
    outputs = ["--trace", tmp_path / "t.mcap", "--bag", tmp_path / "bag", "--overwrite"]
    runs = [processes.start(*CLI, "run", ARENA, "--duration", 2, *outputs) for _ in range(3)]
    statuses = [run.wait() for run in runs]
    assert 0 in statuses
    assert all(s == 0 or (s == 2 and "another run" in r.output) for s, r in zip(statuses, runs))
    result = replay(tmp_path / "t.mcap")
    assert (result.identical, result.steps, result.cut_short) == (True, 2000, False)
    assert len(read_bag(tmp_path / "bag")["/odom"]) == 100


def test_a_killed_run_holds_nothing(processes, tmp_path):
    command = ["run", ARENA, "--trace", tmp_path / "t.mcap", "--overwrite", "--duration"]
    first = processes.start(*CLI, *command, 1e5)
    wait_until(lambda: (tmp_path / "t.mcap").exists())
    first.finish(signal.SIGKILL, status=-signal.SIGKILL)
    cli(*command, 0.1)
    assert not list(tmp_path.glob(".*"))


def test_an_output_that_is_an_input_under_another_name_is_refused(tmp_path, start_node):
    trace, world = tmp_path / "t.mcap", tmp_path / "room.xml"
    world.write_text((CONFIG / "demo/room.xml").read_text())
    cli("run", ARENA, "--duration", 0.1, "--trace", trace)
    before = trace.read_bytes(), world.read_bytes()
    for name, source in (("again.mcap", trace), ("t.png", trace), ("map.pgm", world)):
        os.link(source, tmp_path / name)
    node = start_node(
        replay_path=trace, trace_path=tmp_path / "again.mcap", overwrite=True, wait=False
    )
    assert "is an input" in node.finish(status=2)
    assert "is an input" in cli("map", world, "--out", tmp_path / "map", "--overwrite", status=2)
    assert "is an input" in cli("trace", "plot", trace, "--overwrite", status=2)
    cli("run", ARENA, "--duration", 0.2, "--trace", tmp_path / "again.mcap", "--overwrite")
    assert (trace.read_bytes(), world.read_bytes()) == before


def test_a_map_does_not_replace_the_one_that_it_is_made_from(tmp_path):
    cli("map", CONFIG / "demo/room.xml", "--out", tmp_path / "map.yaml")
    path = write_yaml(tmp_path / "m.yaml", {"version": 1, "model": {"map": "map.yaml"}})
    assert "is an input" in cli("map", path, "--out", tmp_path / "map", "--overwrite", status=2)


RUN = ("run", ARENA, "--duration", 0.1)


@pytest.mark.parametrize(
    "words",
    [
        (*RUN, "--input-bag", "pipe.mcap"),
        (*RUN, "--input-bag", "."),
        (*RUN, "--overwrite", "--trace", "pipe.mcap"),
        (*RUN, "--overwrite", "--bag", "pipe.mcap"),
        (*RUN, "--ros-config", "pipe.mcap"),
        ("replay", "pipe.mcap"),
        ("inspect", "pipe.mcap"),
    ],
    ids=lambda words: " ".join(map(str, words[-2:])),
)
def test_a_pipe_is_refused(tmp_path, words):
    os.mkfifo(tmp_path / "pipe.mcap")
    assert "pipe.mcap" in cli(*words, status=2, cwd=tmp_path)


@pytest.mark.parametrize(
    "words",
    [
        (*RUN, "--trace"),
        (*RUN, "--bag"),
        ("map", CONFIG / "demo/room.xml", "--out"),
        ("sweep", *RUN[1:], "--seeds", 1, "--out"),
    ],
    ids=lambda words: f"{words[0]} {words[-1]}",
)
def test_a_name_that_is_too_long_is_bad_input(tmp_path, words):
    assert "bytes at most" in cli(*words, tmp_path / ("x" * 300), status=2)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_a_load_at_once_and_leaves_no_xacro(processes, tmp_path, ending):
    (tmp_path / "slow.xacro").write_text(
        '<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">'
        '<link name="${python.sum(range(10**15))}"/></robot>'
    )
    path = write_yaml(
        tmp_path / "m.yaml", {"version": 1, "robots": [{"id": "r", "path": "slow.xacro"}]}
    )
    run = processes.start(*CLI, "run", path, "--duration", 1, "--trace", tmp_path / "t.mcap")
    (child,) = wait_until(lambda: [c for c in children_of(run.pid) if b"xacro" in command_of(c)])
    output = run.finish(ending, status=143 if ending == signal.SIGTERM else -ending)
    assert ("stopped while loading" in output) == (ending == signal.SIGTERM)
    wait_until(lambda: not is_running(child))
    assert not (tmp_path / "t.mcap").exists()


def command_of(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def test_a_signal_ends_a_run_whose_plugin_hangs(processes):
    program = """
import sys, time
from fibril_sim_py.cli import main, signals
from fibril_sim_py.devices.sensors.imu import Imu
signals.LONGEST_STOP_S, Imu.measure = 1, lambda *_: print("hanging") or time.sleep(1000)
main.main()
"""
    run = processes.python(program, "run", ARENA, "--duration", 1)
    run.wait_for_output("hanging")
    assert "did not stop within 1 s" in run.finish(signal.SIGTERM, status=1)
