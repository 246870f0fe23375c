"""An output appears whole or not at all, and a failure leaves the earlier one as it was."""

import os
import re
import signal
import subprocess
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from scenarios import AHEAD, FILES, yard
from support import ARENA, CLI, CONFIG, cli, wait_until

ROOM, GAZEBO = CONFIG / "demo/room.xml", CONFIG / "gazebo"
COMMANDS = {
    "trace": ("run", "sim.yaml", "--duration", 1, "--trace", "new/t.mcap"),
    "bag": ("run", "sim.yaml", "--duration", 1, "--bag", "new/bag"),
    "plot": ("trace", "plot", "run.mcap", "--out", "new/run.png"),
    "report": ("trace", "report", "run.mcap", "--out", "new/run.html"),
    "video": ("trace", "video", "run.mcap", "--out", "new/run.gif", "--width", 64, "--fps", 5),
    "map": ("map", ROOM, "--out", "new/map.yaml"),
    "import": ("import", GAZEBO / "yard.sdf", "--out", "new/sim"),
    "sweep": ("sweep", "sim.yaml", "--duration", 1, "--seeds", 1, "--out", "new/results"),
}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "work").mkdir()
    cli("run", yard(folder, inputs=AHEAD), "--duration", 1, "--trace", folder / "run.mcap")
    return folder


@pytest.mark.release(but=2)
@pytest.mark.slow(but=3)
@pytest.mark.parametrize("name", COMMANDS)
def test_a_full_disk_gives_one_true_message_and_changes_nothing(folder, name):
    if name == "plot":
        pytest.importorskip("matplotlib")
    for is_first in (True, False):
        before = contents(folder)
        text = cli(*COMMANDS[name], "--overwrite", status=1, cwd=folder, disk_bytes=100)
        (message,) = re.findall("^error: .*", text, re.MULTILINE)
        assert "File too large" in message
        assert "still" not in message
        assert contents(folder) == before
        if is_first:
            cli(*COMMANDS[name], cwd=folder)


@pytest.mark.slow(but=1)
@pytest.mark.parametrize("name", ["report", "video"])
def test_a_signal_gives_one_message_and_leaves_nothing(folder, processes, name):
    path = yard(folder, inputs=AHEAD, expect=[])
    cli("run", path, "--duration", 60, "--trace", folder / "run.mcap", "--overwrite")
    before = contents(folder)
    process = processes.start(*CLI, *COMMANDS[name], cwd=folder)
    wait_until(lambda: list(folder.glob("new/.*.lock")))
    assert process.finish(signal.SIGTERM, status=143) == "error: stopped by SIGTERM\n"
    assert contents(folder) == before


INTERRUPTED_IN_AN_IMPORT = """
import os, signal, sys
from fibril_sim_py.cli.main import main
assert not {"typer", "numpy", "importlib.metadata", "difflib"} & (sys.modules.keys() - before)
class Interrupter:
    def find_spec(self, name, *_):
        if name == sys.argv[-1]:
            os.kill(os.getpid(), signal.SIGINT)
sys.meta_path.insert(0, Interrupter())
main()
"""


@pytest.mark.parametrize("module", ["fibril_sim_py._requirements", "typer", "mujoco"])
def test_ctrl_c_at_the_start_gives_one_message(processes, module):
    program = "import sys; before = set(sys.modules)" + INTERRUPTED_IN_AN_IMPORT
    process = processes.python(program, "inspect", module)
    assert process.finish(status=130) == "error: stopped by SIGINT\n"


@pytest.mark.release(but=1)
@pytest.mark.slow(but=1)
@pytest.mark.parametrize("words", [("schema", "manifest"), ("trace", "info", "run.mcap", "--json")])
def test_a_standard_output_that_is_full_fails_the_command(folder, words):
    with open("/dev/full", "w") as full:
        result = subprocess.run([*CLI, *words], stdout=full, stderr=subprocess.PIPE, cwd=folder)
    assert (result.returncode, result.stderr) == (
        1,
        b"error: cannot write the output: No space left on device\n",
    )


def test_an_import_names_the_files_of_an_earlier_one_that_it_does_not_replace(tmp_path):
    (tmp_path / "control.launch.xml").write_text("<launch/>")
    text = cli("import", "--robot", FILES / "arm.urdf", "--out", tmp_path, "--overwrite")
    assert "control.launch.xml is not of this import" in text


def test_the_workflow_shows_this_package_to_rosdep_and_colcon(tmp_path):
    packages = pytest.importorskip("catkin_pkg.packages")
    text = (CONFIG / "stack/github-actions.yml").read_text()
    ours = re.search(r"SIM: (\S+)", text)[1]
    for place in ("src/my_robot", ours):
        (tmp_path / place).mkdir(parents=True, exist_ok=True)
        (tmp_path / place / "package.xml").write_text("<package/>")
    for option in ("--from-paths", "--base-paths"):
        roots = re.search(rf"{option} (.*?)( --|$)", text, re.MULTILINE)[1].replace('"$SIM"', ours)
        found = {
            os.path.normpath(f"{root}/{path}")
            for root in roots.split()
            for path in packages.find_package_paths(str(tmp_path / root))
        }
        assert found == {"src/my_robot", ours}


@pytest.mark.parametrize(("name", "broken"), [("typer", "0.19.0"), ("trimesh", "4.9.0")])
def test_no_version_that_is_known_to_be_broken_is_admitted(name, broken):
    (declared,) = (
        r for r in map(Requirement, metadata.requires("fibril_sim_py")) if r.name == name
    )
    assert broken not in declared.specifier


def test_a_trace_that_does_not_fit_leaves_the_earlier_bag_too(folder):
    words = *COMMANDS["trace"], "--bag", "new/bag", "--overwrite"
    cli(*words, cwd=folder)
    before = contents(folder)
    cli(*words, status=1, cwd=folder, disk_bytes=6000)
    assert contents(folder) == before


@pytest.mark.slow
def test_a_stack_that_dies_before_the_first_step_leaves_the_earlier_recordings(tmp_path):
    pytest.importorskip("rclpy")
    words = "run", ARENA, "--duration", 0.1, "--trace", tmp_path / "t.mcap", "--bag", tmp_path / "b"
    cli(*words)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert "replay it" not in cli(*words, "--overwrite", "--launch", "false", status=1)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
