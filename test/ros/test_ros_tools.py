"""Runs where `ros2` is installed, and knows this package: after `colcon build`, in `colcon test`."""

import os
import shutil
import signal
import subprocess

import pytest

from support import ARENA, children_of, cli, read_bag, share_of

if not shutil.which("ros2"):
    pytest.skip("ros2 is not installed", allow_module_level=True)
from nav_msgs.msg import Odometry


@pytest.mark.parametrize(
    "command",
    [
        [
            "run",
            "fibril_sim_py",
            "fibril_simulation_node",
            "--ros-args",
            "-p",
            f"manifest_path:={ARENA}",
            "-p",
            "bag_path:=bag",
        ],
        [
            "launch",
            "fibril_sim_py",
            "simulation.launch.py",
            f"manifest_path:={ARENA}",
            "realtime_factor:=2",
            "bag_path:=bag",
        ],
        ["launch", "fibril_sim_py", "demo.launch.py", "bag_path:=bag"],
    ],
    ids=["run", "launch", "demo"],
)
def test_it_starts_and_ends_cleanly_on_ctrl_c(graph, processes, tmp_path, command):
    if subprocess.run(["ros2", "pkg", "prefix", "fibril_sim_py"], capture_output=True).returncode:
        pytest.skip("the package is not in a sourced workspace")
    process = processes.start("ros2", *command, cwd=tmp_path)
    odometry = graph.listen(Odometry, "odom")
    graph.until(lambda: len(odometry) > 10)
    os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
    assert "died" not in process.finish()
    assert len(read_bag(tmp_path / "bag")["/odom"]) > 10


def test_ros2_bag_takes_our_bag(graph, processes, tmp_path):
    pytest.importorskip("rosbag2_py")
    cli("run", ARENA, "--duration", 1, "--bag", tmp_path / "bag")
    info = processes.start("ros2", "bag", "info", tmp_path / "bag").finish()
    assert "Topic: /scan | Type: sensor_msgs/msg/LaserScan | Count: 39" in info
    processes.start(
        "ros2", "bag", "play", tmp_path / "bag", "--loop", "--disable-keyboard-controls"
    )
    odometry = graph.listen(Odometry, "odom", raw=True)
    recorded = {data for _, data, _ in read_bag(tmp_path / "bag")["/odom"]}
    graph.until(lambda: set(odometry) == recorded)


@pytest.mark.parametrize("cause", ["bad input", "a kill"])
def test_the_launch_file_fails_when_our_node_does(domain, processes, cause):
    if subprocess.run(["ros2", "pkg", "prefix", "fibril_sim_py"], capture_output=True).returncode:
        pytest.skip("the package is not in a sourced workspace")
    path = ARENA if cause == "a kill" else "absent.yaml"
    process = processes.start(
        "ros2", "launch", "fibril_sim_py", "simulation.launch.py", f"manifest_path:={path}"
    )
    if cause == "a kill":
        process.wait_for_output("ready")
        os.kill(*children_of(process.pid), signal.SIGKILL)
    assert "the simulation ended with status" in process.finish(status=1)


@pytest.mark.parametrize("file", ["simulation.launch.py", "demo.launch.py"])
def test_a_misspelt_launch_argument_is_refused(domain, processes, file):
    share_of("fibril_sim_py")
    process = processes.start("ros2", "launch", "fibril_sim_py", file, "duration:=1")
    assert 'argument "duration"; did you mean "duration_s"?' in process.finish(status=1)


def test_a_launch_file_that_starts_our_node_gives_a_run_no_second_simulator(tmp_path):
    share_of("fibril_sim_py")
    command = f"ros2 launch fibril_sim_py simulation.launch.py manifest_path:={ARENA}"
    text = cli("run", ARENA, "--launch", command, "--duration", 1, "--timeout", 8, status=1)
    assert "this one stands by" in text
    assert "no node of ros2 launch" in text
