"""The suite in config/nav2/tests, with real Nav2."""

import json
import subprocess

import pytest

from scenarios import rows
from support import CONFIG, cli, read_bag, read_yaml, share_of, sized, write_yaml

pytest.importorskip("launch_ros")
pytestmark = pytest.mark.timeout(3600)
SUITE = CONFIG / "nav2/tests"


def with_nav2(*arguments):
    share_of("nav2_bringup")
    bringup = "ros2 launch nav2_bringup bringup_launch.py use_sim_time:=true"
    launch = " ".join([bringup, f"map:={CONFIG}/warehouse/map.yaml", *arguments])
    return "--until-met", "--ros-config", CONFIG / "nav2/amcl.ros.yaml", "--launch", launch


def test_the_whole_suite_passes(tmp_path):
    share_of("nav2_bringup")
    subprocess.run(
        [SUITE / "run.sh", tmp_path, "--seeds", str(sized(1, 4)), "--keep-traces"], check=True
    )
    first = rows(tmp_path / "patrol")[0]
    assert float(first["out path_m"]) > 3
    trace = tmp_path / "patrol" / first["trace"]
    length_s = float(first["time_s"])
    assert trace.stat().st_size * 60 / length_s < 5e6
    cli("replay", trace, "--bag", tmp_path / "bag")
    assert {"/map", "/plan", "/robot_description", "/tf_static"} <= set(read_bag(tmp_path / "bag"))


def test_a_long_dropout_fails_with_nav2s_reason_and_shrinks_to_that_event(tmp_path):
    long = {"id": "dropout", "at_s": 3, "fault": {"device": "lidar", "kind": "drop", "for_s": 60}}
    bump = {"at_s": 1, "push": {"entity": "rover", "force_n": [0, 1, 0], "for_s": 0.1}}
    keys = {"include": [str(SUITE / "patrol.yaml")], "events": [long, bump]}
    sweep = "sweep", write_yaml(tmp_path / "s.yaml", keys), "--duration", 120, "--seeds", 1
    printed = cli(
        *sweep, "--shrink", "--out", tmp_path / "out", *with_nav2(), status=1, timeout=3000
    )
    assert "aborted the goal, with error_code" in printed
    assert read_yaml(tmp_path / "out/minimal.yaml")["events"] == [long]


def test_a_kidnapped_robot_is_not_localized(tmp_path):
    kidnap = {"at_s": 3, "set_pose": {"entity": "rover", "pose": {"xyz_m": [-8, 3, 0]}}}
    keys = {"include": [str(SUITE / f) for f in ("../simulation.yaml", "rules.yaml")]}
    keys |= {"events": [kidnap], "mission": [{"navigate_to": {"xyz_m": [-7, -1.5]}}]}
    run = "run", write_yaml(tmp_path / "s.yaml", keys), "--duration", 20
    printed = cli(*run, "--trace", tmp_path / "t.mcap", *with_nav2(), status=1, timeout=900)
    assert "localized missed at 3.0" in printed
    topics = json.loads(cli("trace", "info", tmp_path / "t.mcap", "--json"))["topics"]
    assert "/amcl_pose" in {entry["topic"] for entry in topics}
