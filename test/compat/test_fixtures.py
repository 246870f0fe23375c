"""What a release recorded replays as identical, whatever our version number is now."""

import json
import os
import shutil
import subprocess
import sys
from importlib import metadata

import mujoco
import pytest
from mcap.reader import make_reader
from packaging.requirements import Requirement

from fibril_sim_py.core.step_implementation import StepImplementation
from fibril_sim_py.manifest.plugins import DEVICES
from fibril_sim_py.trace.reader import Trace

from support import FIRST_RELEASE, ROOT, SECOND_RELEASE, cli, install

STEPS_AND_OUTCOMES = {
    "../trace_v1": (2000, "completed"),
    "warehouse": (1306, "stopped"),
    "bases": (1200, "completed"),
    "joints": (1300, "completed"),
    "blow_up": (151, "failed"),
    "plugin": (600, "completed"),
    "odd_name": (50, "completed"),
    "flex": (50, "completed"),
}
FORMAT_2 = [
    f"../format_2/{name}"
    for name in ("warehouse", "bases", "joints", "blow_up", "plugin", "sensors", "scenario")
] + [f"../format_2/{name}" for name in ("arm", "quadruped", "suction", "drone")]
FORMAT_3 = [f"../format_3/{name}" for name in ("mission", "mechanisms", "switch")]
FORMAT_3 += ["../third_release/sweep/results/minimal"]
OF_THE_SECOND = [
    f"../second_release/{path.relative_to(SECOND_RELEASE).with_suffix('')}"
    for path in sorted(SECOND_RELEASE.rglob("*.mcap"))
]
REPLAY = """
import json, sys
from fibril_sim_py.trace import replay
results = [replay(path) for path in sys.argv[1:]]
print(json.dumps([r.difference and str(r.difference) for r in results]))
"""


def test_pip_can_install_no_mujoco_but_that_of_the_fixtures():
    (recorded,) = {Trace(p).provenance.mujoco_version for p in SECOND_RELEASE.rglob("*.mcap")}
    declared = [Requirement(text) for text in metadata.requires("fibril_sim_py")]
    assert {str(r.specifier) for r in declared if r.name.startswith("mujoco")} == {f"=={recorded}"}
    assert mujoco.__version__ == recorded


@pytest.fixture
def differences(tmp_path):
    """Replays traces as on the machine that recorded them, perhaps after a change to the code."""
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


RETUNED = """
from fibril_sim_py import _version
_version.VERSION = "7.0.0"
from fibril_sim_py.devices.actuation import declare
from fibril_sim_py.devices.bases import diff_drive, kinematics, tyres
assert declare._RESPONSE_S and tyres._ROLLER
declare._RESPONSE_S, tyres._ROLLER = 0.05, 0.2
diff_drive.without_sideways = lambda twist: (
    (limited := kinematics.without_sideways(twist))[0], limited[1] and "in other words"
)
"""
ONE_ULP = """
import math
from fibril_sim_py.compat.v1 import servos
clip = servos.clip
servos.clip = lambda value, limit: math.nextafter(clip(value, limit), math.inf)
"""
ONE_ULP_TODAY = """
import math
from fibril_sim_py.devices.actuation.servos import _EstimatingServo
write = _EstimatingServo.write
def nudged(self, controls):
    self.load = math.nextafter(self.load, math.inf)
    write(self, controls)
_EstimatingServo.write = nudged
"""
ON_THE_MOON = """
from fibril_sim_py import _version
_version.VERSION = "7.0.0"
from fibril_sim_py.model.compiler import Compiler
compile_spec = Compiler.compile
def on_the_moon(self, spec):
    spec.option.gravity = (0, 0, -1.62)
    return compile_spec(self, spec)
Compiler.compile = on_the_moon
"""


@pytest.mark.release(but=1)
@pytest.mark.parametrize("change", ["", RETUNED], ids=["as it is", "retuned and reworded"])
def test_each_fixture_is_identical(differences, change):
    names = [*STEPS_AND_OUTCOMES, *FORMAT_2, *OF_THE_SECOND, *FORMAT_3]
    assert dict(zip(names, differences(*names, change=change))) == dict.fromkeys(names)


@pytest.mark.release
@pytest.mark.parametrize(
    ("change", "names"),
    [
        (ONE_ULP, ["warehouse", "joints"]),
        (ONE_ULP_TODAY, ["../format_2/warehouse", "../format_2/joints"]),
        (ON_THE_MOON, ["../trace_v1", "../format_2/bases"]),
    ],
    ids=["an ulp in the old servo", "an ulp in today's servo", "on the Moon"],
)
def test_the_fixtures_catch_a_change(differences, change, names):
    assert all(differences(*names, change=change))


def test_every_revision_of_today_s_has_a_fixture():
    names = *FORMAT_2, *FORMAT_3
    decisions = [Trace(FIRST_RELEASE / f"{name}.mcap").archive.decisions for name in names]
    covered = {pair for entry in decisions for pair in entry.device_revisions.items()}
    ours = [name for name in DEVICES.names() if name.startswith("fibril_sim/")]
    assert {(name, DEVICES.load(name).behaviour_revision) for name in ours} <= covered
    assert StepImplementation().revision in {entry.step_revision for entry in decisions}


def test_another_blas_kernel_is_named_as_the_likely_cause(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Sandybridge")
    text = cli("replay", FIRST_RELEASE / "bases.mcap", status=1)
    assert "played 1200 steps" in text
    assert "OPENBLAS_CORETYPE" in text


@pytest.mark.release
def test_a_run_that_goes_on_from_an_old_trace_replays_too(start_node, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    old, new = FIRST_RELEASE / "warehouse.mcap", tmp_path / "t.mcap"
    options = {"live_from_s": 2.4, "duration_s": 3, "realtime_factor": ".inf"}
    start_node(replay_path=old, trace_path=new, **options).finish()
    assert "identical: 1500 steps" in cli("replay", new)
    text = cli("trace", "diff", old, new, status=1)
    assert int(text.partition("differ at step ")[2].split()[0]) >= 1200


def test_no_new_run_imports_the_old_behaviour(tmp_path):
    program = """
import sys
from fibril_sim_py.cli.app import app
for words in (["run", sys.argv[1], "--duration", "0.1", "--trace"], ["replay"]):
    app([*words, sys.argv[2]], standalone_mode=False)
assert not [name for name in sys.modules if name.startswith("fibril_sim_py.compat")]
"""
    arguments = [ROOT / "config/bases/simulation.yaml", tmp_path / "t.mcap"]
    assert b"identical" in subprocess.check_output([sys.executable, "-c", program, *arguments])


@pytest.mark.parametrize("name", STEPS_AND_OUTCOMES)
def test_each_fixture_opens_whole(name):
    path = FIRST_RELEASE / f"{name}.mcap"
    info = json.loads(cli("trace", "info", path, "--json"))
    assert (info["steps"], info["end"]["outcome"]) == STEPS_AND_OUTCOMES[name]
    with path.open("rb") as file:
        topics = [channel.topic for _, channel, _ in make_reader(file).iter_messages()]
    assert sum(entry["count"] for entry in info["inputs"]) == topics.count("/commit")
    assert info["episodes"] == topics.count("/reset") + 1
