"""The user's own nodes beside ours: `--launch`, with real processes."""

import csv
import json
import secrets
import shlex
import sys
from pathlib import Path

import pytest
from mcap.reader import make_reader

from support import (
    CLI,
    CONFIG,
    ROOT,
    cli,
    device,
    is_running,
    lidar,
    read_bag,
    wait_until,
    wall,
)

pytest.importorskip("rclpy")
NODE = shlex.join([sys.executable, str(ROOT / "test/stack_node.py")])
ALONE = f"{NODE} driver scan cmd_vel"


@pytest.fixture
def yard(manifest):
    def write(settle=None, factor=None, **keys):
        return manifest(
            device("base", "diff_drive", left=["left_wheel_joint"], right=["right_wheel_joint"]),
            device("odom", "body_odometry", frame="base_footprint", rate_hz=50),
            lidar("laser", beams=36),
            world='<geom type="plane" size="0 0 1"/>' + wall(2),
            robots=[{"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}],
            timestep_s=0.002,
            runtime={"settle": settle, "realtime_factor": factor},
            **keys,
        )

    return write


def rows(folder):
    return list(csv.DictReader((folder / "results.csv").open()))


def logs(trace):
    with trace.open("rb") as file:
        return [json.loads(m.data) for _, _, m in make_reader(file).iter_messages(["/log"])]


@pytest.mark.release
def test_a_node_that_needs_a_running_clock_comes_up_and_repeats(yard, tmp_path):
    for name in "ab":
        options = "--duration", 0.6, "--trace", tmp_path / f"{name}.mcap"
        assert "is repeatable" in cli("run", yard(), "--launch", f"{ALONE} late delays", *options)
    assert "identical" in cli("trace", "diff", tmp_path / "a.mcap", tmp_path / "b.mcap")
    assert "base: 13 live" in cli("trace", "info", tmp_path / "a.mcap")
    (line,) = [log for log in logs(tmp_path / "a.mcap") if log["name"] == "driver"]
    assert (line["step"], line["level"]) == (100, "info")


@pytest.mark.release
def test_last_words_need_no_line_break(yard):
    command = shlex.join(["sh", "-c", "printf 'out of %s' luck; exit 3"])
    assert "status 3: out of luck" in cli(
        "run", yard(), "--launch", command, "--duration", 1, status=1
    )


@pytest.mark.slow
def test_a_node_that_never_sleeps_stays_in_the_schedule(yard):
    printed = cli("run", yard(), "--launch", f"{ALONE} busy", "--duration", 1)
    assert "completed at 1 s" in printed
    assert "the run is repeatable" in printed


@pytest.mark.release
def test_a_node_that_dies_fails_the_run_and_its_last_words_are_kept(yard, processes, tmp_path):
    options = "--duration", 100, "--trace", tmp_path / "run.mcap"
    run = processes.start(
        *CLI, "run", yard(settle=False, factor=1), "--launch", f"{ALONE} dies", *options
    )
    assert run.wait(100) == 1
    assert "ended with status 1: RuntimeError: </script> planted" in run.output
    assert "RuntimeError: </script> planted" in [
        log["message"] for log in logs(tmp_path / "run.mcap")
    ]
    assert "the recorded run failed" in cli("replay", tmp_path / "run.mcap")


@pytest.mark.release(but=1)
@pytest.mark.slow(but=1)
@pytest.mark.parametrize(
    ("other", "words"),
    [
        (f"{NODE} other scan unused dies", "RuntimeError: </script> planted"),
        (f"{sys.executable} misspelt.py", "can't open file"),
    ],
    ids=["crash", "typo"],
)
def test_a_node_that_dies_under_a_script_fails_the_run(yard, processes, other, words):
    script = shlex.join(["bash", "-c", f"{other} & {ALONE} & wait"])
    run = processes.start(*CLI, "run", yard(), "--launch", script, "--duration", 1000)
    assert run.wait(100) == 1
    assert words in run.output.rpartition("error: under bash")[2]


@pytest.mark.slow
def test_a_stack_on_the_wrong_topics_fails_and_a_logged_traceback_is_no_crash(yard, tmp_path):
    command = f"{NODE} driver laser cmdvel logs"
    options = "--duration", 0.5, "--seeds", 1, "--out", tmp_path / "out"
    printed = cli("sweep", yard(), "--launch", command, *options, status=1)
    (row,) = rows(tmp_path / "out")
    assert row["message"] in printed
    assert row["message"] == (
        "the stack sent no command on /cmd_vel; it sends /cmdvel, which nobody takes; "
        "it waits for /laser, which nobody sends; "
        "if it only listens, set stack: {expect_commands: false}"
    )


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("sleep 100", 1, "no node of sleep 100 appeared within 1 s"),
        ("true", 1, "ended before any node"),
        ("no_such_program", 2, 'no program "no_such_program"'),
        ("A=1 true", 2, "start with env"),
        ("true speed:={speed}", 2, "{speed}, and no --grid"),
        ("true && true", 2, "no shell for &&"),
    ],
)
def test_a_command_that_gives_no_node_never_passes(yard, command, status, message):
    assert message in cli(
        "run", yard(), "--launch", command, "--duration", 1, "--timeout", 1, status=status
    )


@pytest.mark.parametrize("verb", ["run", "sweep"])
def test_nothing_is_left_after_a_sigkill(yard, processes, tmp_path, verb):
    memory = Path("/dev/shm", f"fibril_test_{secrets.token_hex(8)}")
    code = f"import _posixshmem, os; _posixshmem.shm_open({memory.name!r}, os.O_CREAT)"
    script = (
        f"{shlex.join([sys.executable, '-S', '-c', code])}; "
        f"(setsid sleep 500 & echo $! >> pids); env -i sleep 500 & echo $! $$ >> pids; exec {ALONE}"
    )
    options = ("--seeds", 1, "--out", "out") if verb == "sweep" else ()
    command = "--launch", shlex.join(["bash", "-c", script]), "--duration", 500
    run = processes.start(*CLI, verb, yard(factor=1), *command, *options, cwd=tmp_path)
    pids = wait_until(
        lambda: (f := tmp_path / "pids").exists() and len(p := f.read_text().split()) == 3 and p
    )
    assert all(map(is_running, pids))
    assert memory.exists()
    run.kill()
    wait_until(lambda: not any(map(is_running, pids)), "the stack to go")
    wait_until(lambda: not memory.exists(), "its shared memory to go")


@pytest.mark.release
def test_parallel_runs_have_their_own_domains_and_get_grid_values_as_text(yard, cluster, tmp_path):
    goal = {"frame": "base_footprint", "xyz_m": [5, 0, 0], "within_m": 0.1, "by_s": 0.2}
    path = yard(expect=[{"type": "fibril_sim/reaches", "config": goal}])
    grid = "--grid", "word=0.10,'a b; touch $(x) {seed}'", "--launch", ALONE + " {word} {other}"
    address, *_ = cluster(2)
    cli(
        "sweep",
        path,
        *grid,
        "--duration",
        0.2,
        "--seeds",
        1,
        "--out",
        tmp_path / "out",
        "--scheduler",
        address,
        status=1,
    )
    said = [
        next(
            log["message"]
            for log in logs(tmp_path / "out" / row["trace"])
            if log["name"] == "driver"
        )
        for row in rows(tmp_path / "out")
    ]
    domains, words = zip(*(text.split(", with ") for text in said), strict=True)
    assert words == ("['0.10', '{other}']", "['a b; touch $(x) {seed}', '{other}']")
    assert len(set(domains)) == 2


def test_a_run_ends_once_its_goal_is_met(yard, tmp_path):
    goal = {"frame": "base_footprint", "xyz_m": [0.2, 0, 0], "within_m": 0.1, "by_s": 50}
    path = yard(expect=[{"type": "fibril_sim/reaches", "config": goal}])
    options = "--duration", 50, "--until-met", "--bag", tmp_path / "bag"
    printed = cli("run", path, "--launch", ALONE, *options)
    end_s = float(printed.partition("completed at ")[2].split()[0])
    assert f"(fibril_sim/reaches) met at {end_s} s" in printed
    assert len(read_bag(tmp_path / "bag")["/cmd_vel"]) == pytest.approx(end_s / 0.03, abs=1)
    assert "needs a mission, or an expectation" in cli("run", yard(), *options, status=2)
