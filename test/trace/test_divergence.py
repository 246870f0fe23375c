"""A replay that differs plays to its end, and says where it first differed and how far."""

import base64
import re
import signal
import subprocess

import mujoco
import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import BadInputError
from fibril_sim_py.trace import replay

from support import ARENA, CLI, MS, cli, device, read_bag, stamp_ns
from traces import replacing, rewrite


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "whole.mcap"
    cli("run", ARENA, "--duration", 1.5, "--trace", path)
    return path


@pytest.fixture(scope="module")
def off_by_a_bit(whole):
    """Its mark of the state at step 5, of 1,500, has one bit turned."""

    def flip(topic, data):
        if topic == "/digest" and data["step"] == first_digest:
            marks = bytearray(base64.b64decode(data["lanes"]["state"]["marks"]))
            marks[2 * (5 - sealed[-1])] ^= 1
            data["lanes"]["state"]["marks"] = base64.b64encode(marks).decode()
        return data

    steps = []
    note = lambda topic, data: steps.append(data["step"]) if topic == "/digest" else None
    rewrite(whole, whole.with_name("scratch.mcap"), note)
    sealed, first_digest = [0, *(s for s in steps if s <= 5)], min(s for s in steps if s > 5)
    return rewrite(whole, whole.with_name("off.mcap"), flip)


@pytest.mark.release
def test_it_plays_to_its_end_and_so_do_the_bag_and_the_plot(off_by_a_bit, tmp_path):
    result = replay(off_by_a_bit)
    assert (result.difference.step, result.steps, result.outcome) == (5, 1500, "completed")
    text = cli("replay", off_by_a_bit, "--bag", tmp_path / "bag", status=1)
    assert "played 1500 steps" in text
    assert "diverged at step 5 (0.005 s): the state" in text
    assert len(read_bag(tmp_path / "bag")["/odom"]) == 75

    pytest.importorskip("matplotlib")
    for name, path in (("off", off_by_a_bit), ("whole", off_by_a_bit.with_name("whole.mcap"))):
        (tmp_path / name).mkdir()
        (tmp_path / name / "t.mcap").write_bytes(path.read_bytes())
        assert ("diverged" in cli("trace", "plot", tmp_path / name / "t.mcap")) == (name == "off")
    assert (tmp_path / "off/t.png").read_bytes() == (tmp_path / "whole/t.png").read_bytes()


@pytest.mark.parametrize(
    ("live_from_s", "last_ms", "signals"), [(0, 1500, []), (1.2, 1700, [signal.SIGINT])]
)
def test_the_node_plays_it_to_its_end_or_goes_live_from_it(
    off_by_a_bit, graph, start_node, live_from_s, last_ms, signals
):
    from nav_msgs.msg import Odometry

    node = start_node(replay_path=off_by_a_bit, live_from_s=live_from_s, start_paused=True)
    odometry = graph.listen(Odometry, "odom")
    graph.settle()
    graph.call("play")
    graph.until(lambda: odometry and stamp_ns(odometry[-1]) >= last_ms * MS)
    assert "diverged at step 5" in node.finish(*signals, status=1)


def test_the_drift_is_that_of_a_fall_under_another_gravity(manifest, tmp_path):
    world = '<body name="ball"><freejoint/><geom size=".1"/></body>'
    path = manifest(world=world, mjcf='<option gravity="0 0 -10"/>')
    cli("run", path, "--duration", 2.5, "--trace", tmp_path / "t.mcap")
    assert replay(tmp_path / "t.mcap").drift_m == 0
    weaker = replacing("final.xml", b"0 0 -10", b"0 0 -9")
    changed = rewrite(tmp_path / "t.mcap", tmp_path / "changed.mcap", archive=weaker)
    assert replay(changed).drift_m == approx(1 * 2.5**2 / 2, rel=1e-3)
    assert re.search(r'3\.13 m \(body "ball", at 2\.5 s\)', cli("replay", changed, status=1))

    without_the_last = lambda topic, data: (
        None if topic == "/state" and data["step"] > 2000 else data
    )
    killed = rewrite(changed, tmp_path / "killed.mcap", without_the_last)
    assert replay(killed).drift_m == approx(1 * 2**2 / 2, rel=1e-3)


def test_a_replay_that_alone_blows_up_is_a_difference(manifest, tmp_path):
    path = manifest(
        device("d", "joint_drive", joints=["x"], mode="effort"),
        world='<body><joint name="x" type="slide"/><geom size=".1" mass="1000"/></body>',
        inputs=[{"at_s": 0.05, "device": "d", "value": {"targets": {"x": 1e8}}}],
        mjcf='<option gravity="0 0 0"/>',
    )
    cli("run", path, "--duration", 0.2, "--trace", tmp_path / "t.mcap")
    lighter = replacing("final.xml", b'mass="1000"', b'mass="0.0001"')
    result = replay(rewrite(tmp_path / "t.mcap", tmp_path / "light.mcap", archive=lighter))
    assert (result.difference.step, "the replay failed" in result.difference.what) == (50, True)


@pytest.mark.parametrize("from_step", [0, 700])
def test_a_trace_that_lacks_its_digests_is_bad_input(whole, tmp_path, from_step):
    keep = lambda topic, data: None if topic == "/digest" and data["step"] > from_step else data
    path = rewrite(whole, tmp_path / "bare.mcap", keep)
    assert "no digest" in cli("replay", path, status=2)
    assert "no digest" in cli("trace", "diff", path, path, status=2)
    only_the_header = rewrite(whole, tmp_path / "header.mcap", lambda topic, data: None)
    with pytest.raises(BadInputError, match="no whole step"):
        replay(only_the_header)


@pytest.mark.parametrize(
    ("key", "value", "warning"),
    [
        ("mujoco_version", "4.1.7", f"MuJoCo 4.1.7, replayed with {mujoco.__version__}"),
        ("numpy_version", "1.11.0", f"NumPy 1.11.0, replayed with {np.__version__}"),
        ("numpy_version", np.__version__ + "1", None),
        ("libc_version", "glibc 2.17", "the C library glibc 2.17, replayed with glibc"),
        ("cpu_features", "none", "the CPU features none, replayed with avx2"),
        ("cpu_features", "avx2 avx512f fma", None),
        ("cpu_features", "avx2 fma", None),
        ("package_version", "0.0.1", None),
    ],
)
def test_a_warning_names_what_differs_and_can_matter(whole, tmp_path, key, value, warning):
    path = rewrite(whole, tmp_path / "t.mcap", metadata={f"fibril_sim.{key}": value})
    assert [warning in text for text in replay(path).warnings] == ([True] if warning else [])


def test_a_c_library_that_is_told_to_do_without_fma_is_noticed(whole, monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-FMA,-AVX2")
    result = subprocess.run([*CLI, "replay", whole], capture_output=True, text=True)
    assert "warning: recorded with the CPU features avx2" in result.stderr
