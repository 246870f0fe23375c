"""Real nodes in virtual time: they repeat, their races are found, and a failure is reached again."""

import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from scenarios import box, driver, rows, yard
from support import CLI, cli, device, read_yaml, run_pytest, sized, write_yaml

pytest.importorskip("rclpy")


def node(file, *arguments):
    return shlex.join(
        [sys.executable, str(Path(__file__).with_name("programs") / file), *arguments]
    )


@pytest.mark.parametrize("language", ["python", "c++"])
def test_timers_threads_and_chance_repeat_beside_busy_processes_and_not_on_the_machine_s_clock(
    language, compiled, processes, tmp_path
):
    command = node("wanderer.py", *([compiled("wanderer.cpp")] if language == "c++" else []))
    run = "run", yard(tmp_path), "--duration", 0.6, "--launch", command, "--overwrite"
    cli(*run, "--seed", 5, "--trace", tmp_path / "quiet.mcap")
    busy = [processes.python("while True: pass") for _ in range(sized(1, 4))]
    count = sized(2, 10)
    printed = cli(*run, "--seed", 5, "--trace", tmp_path / "busy.mcap", "--repeat", count)
    for process in busy:
        process.kill()
    assert "the run is repeatable" in printed
    assert f"all {count} runs are identical" in printed
    assert "identical" in cli("trace", "diff", tmp_path / "quiet.mcap", tmp_path / "busy.mcap")
    assert re.search(r"CPU time for a simulated second: [\d.]+ s \(.*wanderer.py \d", printed)
    printed = cli(*run, "--no-settle", "--repeat", 2, status=1)
    assert "run 2 of 2 differs from the first" in printed
    assert re.search(r"in ROS_DOMAIN_ID=\d+", printed)
    assert "is repeatable" not in printed


def sweep_the_race(folder, *arguments, **runtime):
    path = yard(folder, objects=[box("wall", 0.4)], runtime=runtime)
    options = "--duration", 0.8, "--seeds", 4, "--out", folder / "out", "--overwrite"
    words = *CLI, "sweep", path, *options, "--launch", node("racer.py", *arguments)
    subprocess.run([*map(str, words)], capture_output=True)
    assert {row["repeatable"] for row in rows(folder / "out")} == {"yes"}
    return rows(folder / "out")


def test_a_planted_race_fails_for_some_seeds_and_each_fails_again(tmp_path):
    results = sweep_the_race(tmp_path)
    assert {row["outcome"] for row in results} == {"passed", "failed"}
    assert all(float(row["stack_cpu_per_s"]) > 0 for row in results)
    for row in filter(lambda row: row["trace"], results):
        replay = "replay", tmp_path / "out" / row["trace"], "--launch"
        printed = cli(*replay, node("racer.py"), status=1)
        assert "\nidentical: 400 steps" in printed
        assert f"error: {row['message']}" in printed
    mended = cli(*replay, node("racer.py", "0.01"))
    assert re.search(
        r"not identical: .* first differ at .*base .*1\.0.* against base .*0\.1", mended
    )


@pytest.mark.release(but=1)
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(sized(2, 20)))
def test_a_node_that_starts_late_is_heard_at_once(tmp_path, seed):
    """DDS announces each node again only every three seconds."""
    script = f"{driver('name=early', 'topic=unused')} & sleep 1.5; exec {driver()}"
    launch = "--launch", shlex.join(["sh", "-c", script])
    cli("run", yard(tmp_path), "--duration", 0.8, "--seed", seed, *launch)


def test_a_crash_at_the_last_step_fails_the_run_and_its_replay(tmp_path):
    launch = "--launch", driver("fault=exits at once", "at_s=0.2")
    run = "run", yard(tmp_path), "--duration", 0.2, "--trace", tmp_path / "t.mcap"
    for words in (run, ("replay", tmp_path / "t.mcap")):
        assert "ended with status 3" in cli(*words, *launch, status=1)


@pytest.mark.release
def test_jitter_finds_a_race_that_the_order_alone_does_not(tmp_path):
    assert {row["outcome"] for row in sweep_the_race(tmp_path, "0.0005")} == {"passed"}
    assert "failed" in {row["outcome"] for row in sweep_the_race(tmp_path, "0.0005", jitter_s=0.01)}


@pytest.mark.release
def test_a_pause_and_a_debugger_hold_the_world_and_change_nothing(processes, tmp_path):
    if not shutil.which("gdb"):
        pytest.skip("there is no gdb")
    path = yard(tmp_path, runtime={"settle_timeout_s": 10})
    launch = "--launch", node("wanderer.py"), "--timeout", 2
    cli("run", path, "--duration", 1, "--trace", tmp_path / "t.mcap", *launch)
    again = *CLI, "replay", tmp_path / "t.mcap", *launch, "--pause-at", 0.5
    replay = processes.start(*again, stdin=subprocess.PIPE)
    replay.wait_for_output("press Enter")
    assert "paused at 0.5 s" in replay.output
    (pid,) = re.findall(r"(\d+): /wanderer", replay.output)
    # It stops in the node's next turn, for longer than the time-out and the watchdog would bear.
    steps = "break rcl_publish", "echo attached\\n", "continue", "shell sleep 3", "detach"
    gdb = processes.start(
        "gdb", "-batch", "-nx", "-readnever", "-p", pid, *(f"-ex={s}" for s in steps)
    )
    gdb.wait_for_output("attached")
    if "ptrace: " in gdb.output:
        pytest.skip("this kernel allows no ptrace")
    replay.stdin.close()
    assert "hit Breakpoint 1" in gdb.finish()
    assert "the run is repeatable\nidentical: 500 steps" in replay.finish()


def test_ctrl_c_ends_a_pause(processes, tmp_path):
    options = "--duration", 9, "--launch", driver(), "--pause-at", 0.1
    run = processes.start(*CLI, "run", yard(tmp_path), *options, stdin=subprocess.PIPE)
    run.wait_for_output("press Enter")
    assert "stopped at 0.1" in run.finish(signal.SIGINT, status=130)


TEST = """
import os, shlex, warnings
import pytest

@pytest.fixture
def sim(fibril_sim, monkeypatch):
    monkeypatch.setenv("TRIES", os.environ.get("TRIES", "") + "x")
    assert os.environ["TRIES"] == "x"
    return fibril_sim.start_live("sim.yaml")

def test_fails(sim):
    sim.launch({command!r})
    sim.run_for(0.333)
    sim.pose("base")
    sim.run_for(0.466)
    assert sim.not_repeatable == []
    assert False, "on purpose"

def test_twice(fibril_sim):
    ends = []
    for _ in range(2):
        sim = fibril_sim.start_live("sim.yaml")
        sim.launch({command!r})
        sim.run_for(0.4)
        ends.append(sim.pose("base"))
    assert ends[0] == ends[1] and ends[0].xyz_m[0] > 0.03
    warnings.warn("from the child")

def test_skips(sim):
    sim.launch("sleep 1000")  # It has no node, and time runs all the same.
    sim.run_for(0.01)
    pytest.skip("by choice")

def test_dies(sim):
    os._exit(7)
"""


def test_a_test_lives_in_virtual_time_and_its_failure_comes_again_with_the_stack_live(tmp_path):
    yard(tmp_path)
    (tmp_path / "test_mine.py").write_text(TEST.format(command=node("wanderer.py")))
    printed = run_pytest(tmp_path, "test_mine.py", "-rs", "--junitxml=junit.xml")
    assert "2 failed, 1 passed, 1 skipped" in printed, printed
    for words in ("on purpose", "from the child", "by choice", "ended with status 7"):
        assert words in printed
    assert (tmp_path / "junit.xml").read_text().count("<testcase ") == 4
    report = Path(printed.partition("# report: ")[2].split()[0])
    assert "on purpose" in report.read_text()
    again = cli("replay", report.with_suffix(".mcap"), "--launch", node("wanderer.py"))
    assert "\nidentical: 400 steps" in again


@pytest.mark.release
def test_a_bag_and_a_trace_leave_the_run_as_it_was(tmp_path):
    keys = read_yaml(path := yard(tmp_path))
    keys["devices"].append(device("imu", "imu", frame="base", rate_hz=500))
    keys["devices"].append(
        device("eye", "camera", frame="base", rate_hz=5, fov_horizontal_deg=60, width=32, height=24)
    )
    goal = {"frame": "base", "xyz_m": [9, 9, 0], "within_m": 0.1, "by_s": 2}
    write_yaml(path, keys | {"expect": [{"type": "fibril_sim/reaches", "config": goal}]})
    run = "run", path, "--duration", 2, "--launch", node("wanderer.py")
    outputs = (
        (),
        ("--trace", tmp_path / "a.mcap"),
        ("--trace", tmp_path / "b.mcap", "--bag", tmp_path / "bag"),
    )
    printed = [cli(*run, *options, status=1) for options in outputs]
    assert all("the run is repeatable" in text for text in printed)
    assert len({text.rpartition("error: ")[2] for text in printed}) == 1
    assert "identical" in cli("trace", "diff", tmp_path / "a.mcap", tmp_path / "b.mcap")


def test_a_static_program_is_named_and_the_run_goes_on_with_nothing_left_behind(compiled, tmp_path):
    static = compiled("stubborn.c", "-static")
    # The stack's own settings would use shared memory, and look for a server.
    look = f"ls /proc/$!/fd -l | grep -c /dev/shm > {tmp_path}/count"
    script = f"{static} stays & FASTDDS_BUILTIN_TRANSPORTS=SHM {driver()} & sleep 0.5; {look}; wait"
    printed = cli(
        "run", yard(tmp_path), "--duration", 0.3, "--launch", shlex.join(["sh", "-c", script])
    )
    assert "completed at 0.3 s" in printed
    assert "may not repeat: stubborn ran on the machine's clock" in printed
    assert (tmp_path / "count").read_text() == "0\n"


def test_a_node_under_a_user_s_own_launch_file_says_how_to_get_virtual_time(start_node, tmp_path):
    printed = start_node(yard(tmp_path, runtime={"settle": True}), wait=False).finish(status=2)
    assert re.search(r"fibril-sim run .*sim.yaml --duration 60 --launch", printed)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--pause-at", 0.5], "needs --launch"),
        (["--pause-at", 0.5, "--launch", "true", "--no-settle"], "virtual time"),
        (["--pause-at", 2, "--launch", "true"], "from 0 to the run's end"),
    ],
)
def test_a_pause_that_cannot_come_is_bad_input(tmp_path, options, words):
    assert words in cli("run", yard(tmp_path), "--duration", 1, *options, status=2)
