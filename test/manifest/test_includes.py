"""Manifests that include others."""

import shutil

import msgspec
import pytest

from fibril_sim_py import BadInputError, load_plan

from scenarios import FILES, NO_COLLISION, box, rows
from support import cli, device, write_yaml

BASE = device("base", "diff_drive", left=["l"], right=["r"])
ODOMETRY = device("odom", "body_odometry", frame="base", rate_hz=10)


@pytest.fixture
def robot(tmp_path):
    (folder := tmp_path / "parts of it").mkdir()
    shutil.copy(FILES / "bot.urdf", folder)
    keys = {
        "robots": [{"id": "bot", "path": "bot.urdf", "pose": {"xyz_m": [0, 0, 0.05]}}],
        "devices": [BASE, ODOMETRY],
        "runtime": {"timestep_s": 0.001, "realtime_factor": 2},
        "expect": [NO_COLLISION],
    }
    return write_yaml(folder / "robot.yaml", {"version": 1, **keys})


def scenario(folder, *included, name="s.yaml", **keys):
    return write_yaml(folder / name, {"include": list(included), **keys})


def test_it_is_the_manifest_that_one_would_have_written_by_hand(robot, tmp_path):
    faster = device("odom", "body_odometry", frame="base", rate_hz=50)
    imu = device("imu", "imu", frame="base", rate_hz=10)
    scenario(robot.parent, "robot.yaml", name="yard.yaml", objects=[box("wall", 2)])
    keys = {"devices": [imu, faster], "runtime": {"timestep_s": 0.002}, "objects": [box("b", 3)]}
    merged = load_plan(scenario(tmp_path, "parts of it/yard.yaml", str(robot), **keys))
    by_hand = {
        "version": 1,
        "robots": [{"id": "bot", "path": "parts of it/bot.urdf", "pose": {"xyz_m": [0, 0, 0.05]}}],
        "devices": [BASE, faster, imu],
        "runtime": {"timestep_s": 0.002, "realtime_factor": 2},
        "objects": [box("wall", 2), box("b", 3)],
        "expect": [NO_COLLISION],
    }
    expected = load_plan(write_yaml(tmp_path / "by_hand.yaml", by_hand))
    assert msgspec.msgpack.decode(merged.manifest) == msgspec.msgpack.decode(expected.manifest)


@pytest.mark.parametrize(
    ("ours", "theirs", "words"),
    [
        (
            "",
            "devices:\n  - {id: a, type: fibril_sim/imu, confg: {}}",
            r"more.yaml:2: devices\[0\].*confg",
        ),
        ("devices:\n  - {id: a, type: fibril_sim/imo}", "seed: 1", r"s.yaml:3: devices\[0\].*imo"),
        (
            "runtime: {settle: true}",
            "\n\nruntime: {jitter_s: -1}",
            r"more.yaml:3: runtime.jitter_s",
        ),
        (
            "",
            "robots: [{id: b, path: absent.urdf}]",
            r"more.yaml:1: robots\[0\].*parts of it/absent",
        ),
        (
            "",
            "include: [../s.yaml]",
            r"more.yaml:1: .*cycle: s.yaml includes more.yaml includes s.yaml",
        ),
        ("", "include: [absent.yaml]", r"more.yaml:1: include\[0\].*absent.yaml"),
        ("", "include: robot.yaml", r"more.yaml:1: include: give a list"),
        ("", "bridges: []", "more.yaml looks like a ROS configuration"),
        ("", "devices: 3", r"more.yaml:1: devices"),
        ("", "colour: red", r"more.yaml:1: .*colour"),
        (
            "devices:\n- {id: odom, type: x}\n- {id: odom, type: x}",
            "seed: 1",
            r"s.yaml:4: devices\[1\]",
        ),
    ],
)
def test_an_error_names_the_file_that_has_it(robot, tmp_path, ours, theirs, words):
    robot.with_name("more.yaml").write_text(theirs)
    path = tmp_path / "s.yaml"
    path.write_text(f"include: [parts of it/robot.yaml, parts of it/more.yaml]\n{ours}")
    with pytest.raises(BadInputError, match=words):
        load_plan(path)


def test_an_override_reaches_an_included_entry_and_cannot_include(robot, tmp_path):
    path = scenario(tmp_path, str(robot))
    plan = load_plan(path, overrides={"devices.odom.config.rate_hz": 25})
    assert plan.device("odom").config.rate_hz == 25
    with pytest.raises(BadInputError, match="only the file itself"):
        load_plan(path, overrides={"include": [str(robot)]})


@pytest.mark.slow
def test_its_failure_shrinks_and_its_trace_replays_without_the_files(robot, tmp_path):
    ahead = [{"at_s": 0, "device": "base", "value": {"vx_mps": 0.5}}]
    path = scenario(tmp_path, "parts of it/robot.yaml", inputs=ahead, objects=[box("wall", 0.3)])
    out = tmp_path / "out"
    options = "--duration", 0.6, "--seeds", 1, "--out", out, "--shrink", "--shrink-runs", 2
    cli("sweep", path, *options, status=1)
    assert "touches wall" in cli("run", out / "minimal.yaml", "--duration", 0.6, status=1)
    shutil.rmtree(robot.parent)
    assert "identical" in cli("replay", out / rows(out)[0]["trace"])
