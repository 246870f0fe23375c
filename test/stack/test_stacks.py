"""What a launched stack must do to pass, and what it may do without failing."""

import json
import shlex
import subprocess
import sys

import pytest
from mcap.reader import make_reader

from scenarios import AHEAD, box, driver, rows, yard
from support import CLI, cli, run_pytest

pytest.importorskip("rclpy")


def script(*lines):
    return shlex.join(["sh", "-c", "\n".join(lines)])


def test_a_helper_may_end_and_a_robot_may_arrive_and_each_log_line_is_kept_once(tmp_path):
    command = script(
        f"{sys.executable} -c 'import no_such_gpu_library' || echo using the CPU",
        "(grep -q nothing /dev/null || true) &",
        driver("name=helper", "topic=unused", "fault=ends well") + " &",
        driver("name=talker", "topic=unused", "fault=logs") + " &",
        driver("fault=has arrived") + " &",
        "wait",
    )
    options = "--duration", 1.5, "--trace", tmp_path / "t.mcap", "--launch", command
    # The probe prints a traceback of its own, which `cli` would take for ours.
    words = *CLI, "run", yard(tmp_path), *options
    result = subprocess.run([*map(str, words)], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "completed at 1.5 s" in result.stdout + result.stderr
    with (tmp_path / "t.mcap").open("rb") as file:
        logs = [json.loads(m.data) for _, _, m in make_reader(file).iter_messages(["/log"])]
    assert sorted(
        (e["level"], e["name"], e["message"]) for e in logs if "node" in e["message"]
    ) == [
        ("error", "of_a_plugin", "of no node"),
        ("warning", "talker", "of the node"),
    ]


@pytest.mark.release(but=1)
@pytest.mark.slow(but=1)
@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_a_background_job_that_fails_before_it_has_a_node_fails_the_run(tmp_path, shell):
    job = f"{sys.executable} -c 'exit(4)'"
    command = shlex.join([shell, "-c", f"{job} & {driver()}"])
    text = cli("run", yard(tmp_path), "--duration", 1, "--launch", command, status=1)
    assert "exit(4) ended with status 4" in text


def test_a_stack_that_only_listens_says_so(tmp_path):
    path = yard(tmp_path, inputs=AHEAD, stack={"expect_commands": False})
    cli("run", path, "--duration", 0.5, "--launch", driver("topic=unused"))


@pytest.mark.release
def test_a_sweep_of_a_stack_is_made_again_unless_it_is_resumed(tmp_path):
    path = yard(tmp_path, objects=[box("wall", 0.4)])
    words = ["sweep", path, "--duration", 0.7, "--seeds", 1, "--out", tmp_path / "out"]
    words += ["--shrink", "--shrink-runs", 1, "--launch", driver(f"speed_file={tmp_path}/speed")]
    (tmp_path / "speed").write_text("0.1")
    assert "1 of 1 runs passed" in cli(*words)
    (tmp_path / "speed").write_text("1.0")
    assert "1 of 1 runs passed" in cli(*words, "--resume")
    assert "all are made again" in cli(*words, status=1)
    assert "touches wall" in rows(tmp_path / "out")[0]["message"]


def test_a_replay_does_not_cure_a_crash(tmp_path):
    path, trace = yard(tmp_path), tmp_path / "crash.mcap"
    cli("run", path, "--duration", 2, "--trace", trace, "--launch", driver("fault=exits"), status=1)
    text = cli("replay", trace, "--manifest", path, status=1)
    assert "cannot show a cure" in text
    assert "it passes" not in text


@pytest.mark.slow
def test_our_node_stands_by_in_a_stack_and_another_clock_fails_the_run(tmp_path):
    path = yard(tmp_path)
    node = f"{sys.executable} -m fibril_sim_py.cli.node --ros-args -p manifest_path:={path}"
    options = "run", path, "--duration", 0.5, "--launch"
    assert "this one stands by" in cli(*options, script(f"{node} &", driver()))
    hidden = script(f"env -u FIBRIL_SIM_RUN {node} &", "sleep 1000")
    assert "has started a second simulator" in cli(*options, hidden, status=1)


@pytest.mark.release
def test_a_test_may_run_just_until_its_program_has_ended(tmp_path):
    (tmp_path / "test_mine.py").write_text(f"""
def test(fibril_sim):
    sim = fibril_sim.start_live({str(yard(tmp_path))!r})
    mission = sim.launch({driver("fault=ends well", "at_s=1")!r})
    sim.wait_for_peers("odom", "cmd_vel")
    sim.run_until(lambda: mission.poll() is not None, 100)
""")
    assert "1 passed" in (report := run_pytest(tmp_path, "test_mine.py")), report


@pytest.mark.parametrize(
    ("parameter", "message"),
    [("duration", 'did you mean "duration_s"'), ("colour", 'unknown parameter "colour"')],
)
def test_the_node_refuses_a_parameter_that_it_does_not_know(
    start_node, tmp_path, parameter, message
):
    assert message in start_node(yard(tmp_path), wait=False, **{parameter: 1}).finish(status=2)


def test_the_node_takes_a_seed(start_node, tmp_path):
    start_node(yard(tmp_path), seed=4, duration_s=0.01, trace_path=tmp_path / "t.mcap").finish()
    assert "seed: 4" in cli("trace", "info", tmp_path / "t.mcap")
