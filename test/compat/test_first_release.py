"""What the first release recorded replays as identical, whatever our version number is now."""

import json
import os
import shutil
import subprocess
import sys

import mujoco
import pytest
from mcap.reader import make_reader

from support import FIRST_RELEASE, ROOT, cli, install

STEPS_AND_OUTCOMES = {
    "../trace_v1": (2000, "completed"),
    "warehouse": (1306, "stopped"),
    "bases": (1200, "completed"),
    "joints": (1300, "completed"),
    "blow_up": (151, "failed"),
    "plugin": (600, "completed"),
}
PINNED_MUJOCO = "4.2.0"
REPLAY = """
import json, sys
from fibril_sim_py.trace import replay
results = [replay(path) for path in sys.argv[1:]]
print(json.dumps([r.difference and str(r.difference) for r in results]))
"""


def test_the_fixtures_were_recorded_with_the_mujoco_that_make_installs():
    assert f"mujoco-core=={PINNED_MUJOCO}\n" in (ROOT / "requirements/pins.txt").read_text()


@pytest.fixture
def differences(tmp_path):
    """Replays traces as on the machine that recorded them, perhaps after a change to the code."""
    if mujoco.__version__ != PINNED_MUJOCO:
        pytest.skip("bits are promised on one MuJoCo version alone")
    shutil.copy(FIRST_RELEASE / "old_plugin.py", tmp_path)
    plugins = {"old/probe": "old_plugin:Probe", "old/chaser": "old_plugin:Chaser"}
    install(tmp_path, "old", devices=plugins)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))

    def replay(*names, change=""):
        paths = [FIRST_RELEASE / f"{name}.mcap" for name in names]
        result = subprocess.run(
            [sys.executable, "-c", change + REPLAY, *paths],
            env=os.environ | {"OPENBLAS_CORETYPE": "Haswell", "PYTHONPATH": path},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout.splitlines()[-1])

    return replay


def test_each_fixture_is_identical_under_a_new_version_number(differences):
    change = "from fibril_sim_py import _version; _version.VERSION = '7.0.0'"
    assert differences(*STEPS_AND_OUTCOMES, change=change) == [None] * len(STEPS_AND_OUTCOMES)


@pytest.mark.parametrize("name", STEPS_AND_OUTCOMES)
def test_each_fixture_opens_whole(name):
    path = FIRST_RELEASE / f"{name}.mcap"
    info = json.loads(cli("trace", "info", path, "--json"))
    assert (info["steps"], info["end"]["outcome"]) == STEPS_AND_OUTCOMES[name]
    with path.open("rb") as file:
        topics = [channel.topic for _, channel, _ in make_reader(file).iter_messages()]
    assert sum(entry["count"] for entry in info["inputs"]) == topics.count("/commit")
    assert info["episodes"] == topics.count("/reset") + 1
