"""A run does not pass with its goal open, or with a node dead."""

import re
import shutil
import signal

import pytest

from fibril_sim_py.trace import TraceRecorder, replay

from support import (
    ARENA,
    CLI,
    advance,
    cli,
    instance_of,
    is_running,
    run_pytest,
    slider,
    wait_until,
)

UNDECIDED = "expect[0] (fibril_sim/reaches) is undecided"
needs_launch = pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 is not installed")


@pytest.fixture
def glide(manifest):
    """A cart at 1 m/s, which comes to its goal after 0.9 s, and has until 2 s."""

    def write(x_m=1, by_s=2):
        goal = {"frame": "cart", "xyz_m": [x_m, 0, 0], "within_m": 0.1, "by_s": by_s}
        return manifest(**slider(), expect=[{"type": "fibril_sim/reaches", "config": goal}])

    return write


def outcomes(folder, bodies, start):
    """Runs a test with each body. Gives the report, and whether each passed."""
    tests = (
        f"def test_{n}(fibril_sim):\n    sim = fibril_sim.{start}\n    {body}\n"
        for n, body in enumerate(bodies)
    )
    (folder / "test_mine.py").write_text("import sys\n" + "".join(tests))
    report = run_pytest(folder, "-rA")
    found = re.findall(r"^(PASSED|FAILED|ERROR) test_mine.py::test_(\d+)", report, re.MULTILINE)
    results = {number: word for word, number in found}
    return report, [results[str(n)] for n in range(len(bodies))]


@pytest.mark.release(but=1)
@pytest.mark.slow(but=1)
@pytest.mark.parametrize("start", ["start", "start_live"])
def test_a_test_that_ends_with_a_goal_open_fails(glide, tmp_path, start, request):
    if start == "start_live":
        request.getfixturevalue("domain")
    cases = {
        "sim.run_for(1)": "PASSED",
        "sim.run_for(0.5)": "FAILED",
        "pass": "FAILED",
        "sim.run_for(0.5); sim.reset()": "FAILED",
        "sim.run_for(0.5); sim.reset(); sim.run_for(1)": "PASSED",
        "sim.run_for(1); sim.reset()": "PASSED",
        "sim.run_for(1); sim.reset(); sim.run_for(0.5)": "FAILED",
    }
    call = f"{start}({str(glide())!r}, overrides={{'runtime.realtime_factor': float('inf')}})"
    report, results = outcomes(tmp_path, cases, call)
    assert results == list(cases.values()), report
    traces = re.findall(r"^fibril-sim replay (.*)$", report, re.MULTILINE)
    assert len(traces) == 4
    assert UNDECIDED in replay(traces[0]).message


def test_the_node_fails_if_a_reset_leaves_too_little_time(glide, graph, start_node):
    node = start_node(glide(by_s=1), duration_s=1, start_paused=True, realtime_factor=".inf")
    for _ in range(200):
        graph.call("step")
    graph.call("reset")
    graph.call("play")
    assert f"{UNDECIDED}: it has until 1 s, and its episode ended at 0.8 s" in node.finish(status=1)


def test_a_changed_manifest_fails_if_the_trace_s_resets_leave_too_little_time(glide, tmp_path):
    instance = instance_of(glide())
    with TraceRecorder(tmp_path / "t.mcap", instance):
        for _ in range(3):
            instance.reset()
            advance(instance, 0.8)
    assert UNDECIDED in cli("trace", "info", tmp_path / "t.mcap")
    assert UNDECIDED in cli("replay", tmp_path / "t.mcap", "--manifest", glide(), status=1)


def test_a_signal_ends_a_run_with_128_plus_its_number_and_it_says_what_is_open(
    glide, processes, tmp_path
):
    path, trace = glide(-1, by_s=1e5), tmp_path / "t.mcap"
    run = processes.start(*CLI, "run", path, "--duration", 1e5, "--trace", trace)
    wait_until(lambda: trace.exists() and trace.stat().st_size > 20_000)
    assert UNDECIDED in run.finish(signal.SIGTERM, status=143)
    assert replay(trace).outcome == "stopped"


def test_a_signal_is_the_node_s_usual_end_and_it_says_what_is_open(glide, start_node):
    assert f"stopped early: {UNDECIDED}" in start_node(glide(-1, by_s=1e5)).finish(signal.SIGINT)


@pytest.mark.release
def test_a_program_that_crashes_after_the_last_step_fails_the_test(domain, tmp_path):
    cases = {
        f"sim.run_for(0.01); sim.launch([sys.executable, '-c', 'exit({status})']).wait()": result
        for status, result in ((0, "PASSED"), (3, "FAILED"))
    }
    cases["sim.launch([sys.executable, '-c', 'import time; time.sleep(1); import absent'])"] = (
        "FAILED"
    )
    report, results = outcomes(tmp_path, cases, f"start_live({str(ARENA)!r})")
    assert results == list(cases.values())
    assert "ended with status 3" in report


def test_a_controller_that_is_never_called_fails_the_test(manifest, tmp_path):
    start = f"start({str(manifest(**slider()))!r}, controller=print)"
    report, results = outcomes(tmp_path, ["sim.run_for(0.1)"], start)
    assert (results, "never called" in report) == (["FAILED"], True)


@pytest.mark.release
def test_what_a_program_leaves_behind_ends_with_the_test(domain, tmp_path):
    body = "sim.launch(['sh', '-c', 'sleep 1000 & echo $! > pid']).wait()"
    assert outcomes(tmp_path, [body], f"start_live({str(ARENA)!r})")[1] == ["PASSED"]
    wait_until(lambda: not is_running(int((tmp_path / "pid").read_text())))


LAUNCH_FILE = """
import sys
from launch import LaunchDescription
from launch.actions import ExecuteProcess, Shutdown
def generate_launch_description():
    return LaunchDescription([
        ExecuteProcess(cmd=[sys.executable, "-c", "import time; time.sleep({})"]),
        ExecuteProcess(cmd=[sys.executable, "-c", "import time; time.sleep(1); exit({})"], on_exit={}),
    ])
"""


@needs_launch
@pytest.mark.parametrize(
    "log_format", ["[{levelname}] [{name}]: {msg}", "{msg}"], ids=["usual", "bare"]
)
def test_a_node_that_dies_under_ros2_launch_fails_the_test(
    domain, tmp_path, monkeypatch, log_format
):
    monkeypatch.setenv("OVERRIDE_LAUNCH_SCREEN_FORMAT", log_format)
    cases = {}
    for name, values, wait, result in (
        ("all_end", (0, 3, None), ".wait()", "FAILED"),
        ("one_goes_on", (1000, 3, None), "; sim.run_for(100)", "FAILED"),
        ("in_order", (1000, 0, "Shutdown()"), ".wait()", "PASSED"),
    ):
        (tmp_path / f"{name}.launch.py").write_text(LAUNCH_FILE.format(*values))
        cases[f"sim.launch(['ros2', 'launch', './{name}.launch.py']){wait}"] = result
    report, results = outcomes(tmp_path, cases, f"start_live({str(ARENA)!r})")
    assert results == list(cases.values()), report
    assert (
        len(re.findall(r"^E +AssertionError: .*process has died.*exit code 3", report, re.M)) == 2
    )
