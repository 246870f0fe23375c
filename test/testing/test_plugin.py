"""The pytest plugin, in pytest runs of its own."""

import re
import shutil

import pytest
from pytest import approx

from support import ARENA, CONFIG, cli, run_pytest


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(CONFIG, tmp_path / "config") / "wall_follower"


@pytest.mark.slow
def test_the_example_passes_and_leaves_nothing(example, domain):
    assert "2 passed" in run_pytest(example)
    assert not list(example.rglob("*.mcap"))


@pytest.mark.release
def test_a_planted_bug_fails_it_and_its_trace_replays_the_collision(example, domain):
    source = example / "follower.py"
    source.write_text(source.read_text().replace("- KEEP_AWAY_M", "+ KEEP_AWAY_M"))
    report = run_pytest(example)
    assert "2 failed" in report
    collision = re.search(r"missed at .* base_footprint touches walker", report)[0]
    traces = re.findall(r"^fibril-sim replay (.*)$", report, re.MULTILINE)
    assert len(traces) == 2
    for trace in traces:
        assert f"in this replay: expect[0] (fibril_sim/no_contact) {collision}" in cli(
            "replay", trace
        )


def test_an_unrelated_suite_imports_nothing_of_weight(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\ndef test(): assert 'fibril_sim_py.testing' in sys.modules and "
        "not {'mujoco', 'rclpy', 'msgspec', 'fibril_sim_py.core'} & sys.modules.keys()"
    )
    assert "1 passed" in run_pytest(tmp_path)


def test_a_condition_that_never_holds_fails_with_the_time(fibril_sim):
    sim = fibril_sim.start(ARENA)
    with pytest.raises(AssertionError, match=r"did not hold within 0\.25 s"):
        sim.run_until(lambda: sim.pose("base_link").xyz_m[0] > 5, timeout_s=0.25)
    assert (sim.time_s, sim.latest("imu").nominal_time_ns) == (0.25, 250_000_000)
    assert sim.in_contact("left_wheel", "world")
    sim.reset()
    assert sim.joint_position("left") == 0


def test_a_node_of_the_test_s_own_process_drives_the_live_simulation(fibril_sim):
    rclpy = pytest.importorskip("rclpy")
    from geometry_msgs.msg import Twist

    sim = fibril_sim.start_live(ARENA, overrides={"inputs": [], "runtime.realtime_factor": 3})
    node, command = sim.add_node(rclpy.create_node("mine")), Twist()
    command.linear.x = -0.5
    publisher = node.create_publisher(Twist, "cmd_vel", 1)
    node.create_timer(0.05, lambda: publisher.publish(command))
    sim.wait_for_peers("cmd_vel")
    assert sim.time_s == 0
    sim.run_until(lambda: sim.pose("base_link").xyz_m[0] < -0.3, timeout_s=60)
    assert sim.pose("base_link").xyz_m[0] == approx(-0.3, abs=0.001)


def test_a_failure_is_shown_where_its_trace_cannot_be_kept(tmp_path):
    (tmp_path / "fibril-sim-traces").touch()
    test = f"def test_a(fibril_sim):\n    fibril_sim.start({str(ARENA)!r})\n    assert 0\n"
    (tmp_path / "test_it.py").write_text(test + "def test_b(): pass")
    report = run_pytest(tmp_path)
    assert "1 failed, 1 passed" in report
    assert "# cannot write" in report


def test_cases_whose_ids_differ_only_in_signs_keep_a_trace_each(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\n@pytest.mark.parametrize('rule', ['x<1', 'x>1'])\n"
        f"def test_a(fibril_sim, rule):\n    fibril_sim.start({str(ARENA)!r})\n    assert 0\n"
    )
    assert "2 failed" in run_pytest(tmp_path)
    assert len(list(tmp_path.glob("fibril-sim-traces/*.mcap"))) == 2
