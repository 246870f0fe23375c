"""The shipped examples give the same bits, whichever kernels OpenBLAS and NumPy choose."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fibril_sim_py.trace.diff import first_difference
from fibril_sim_py.trace.reader import Trace

from support import CONFIG, SHIPPED_MANIFESTS, device, read_yaml, sized

PROGRAM = """
import json, random, sys
import numpy as np
from fibril_sim_py import TWIST_COMMAND, SimulationInstance, TwistCommand, load_plan
from fibril_sim_py.trace import TraceRecorder, replay

examples, folder, other_folder = json.loads(sys.argv[1]), *sys.argv[2:]
for index, (path, overrides) in enumerate(examples):
    instance, dice = SimulationInstance(load_plan(path, overrides=overrides)), random.Random(1)
    bases = [d.id for d in instance.plan.devices if TWIST_COMMAND in d.kind.inputs]
    with TraceRecorder(f"{folder}/{index}.mcap", instance):
        for step in range(300):
            if step % 100 == 0:
                for base in bases:
                    instance.enqueue(base, TwistCommand(*(dice.uniform(-1, 1) for _ in "xyw")))
            instance.step()
    result = replay(f"{other_folder}/{index}.mcap")
    assert result.identical and not result.warnings, (path, result)
matrix = np.random.default_rng(1).random((50, 3))
print(hash(tuple((matrix @ matrix[:3]).ravel().tolist())))
"""
TILTED = """<robot name="r"><link name="a"><inertial><origin rpy=".3 .5 .7"/><mass value="2"/>
<inertia ixx=".03" iyy=".04" izz=".05" ixy=".002" ixz=".003" iyz=".001"/></inertial>
<collision><geometry><box size=".1 .2 .3"/></geometry></collision></link></robot>"""


def examples(folder):
    """Each as it is shipped; then odometry on every base, USD, and an inertia that is turned."""
    listed = [(str(path), {}) for path in SHIPPED_MANIFESTS]
    bases = read_yaml(path := CONFIG / "bases/simulation.yaml")["devices"]
    wheels = [
        device(f"{b['id']}_wheels", "wheel_odometry", robot=b["robot"], base=b["id"], rate_hz=50)
        for b in bases
    ]
    listed.append((str(path), {"devices": bases + wheels, "robots.car.pose.rpy_deg": [0, 0, 33]}))
    cart = str(CONFIG / "joints/simulation.yaml")
    if importlib.util.find_spec("pxr"):
        listed.append((cart, {"robots.cart.path": "cart.usda"}))
    (folder / "tilted.urdf").write_text(TILTED)
    robot = {"id": "r", "path": str(folder / "tilted.urdf"), "pose": {"rpy_deg": [20, 30, 0]}}
    return [*listed, (cart, {"robots": [robot], "devices": [], "inputs": [], "expect": []})]


def machines():
    """The settings that this CPU can run."""
    umath = sys.modules.get("numpy._core._multiarray_umath")
    umath = umath or sys.modules["numpy.core._multiarray_umath"]
    chosen = [name for name in umath.__cpu_dispatch__ if umath.__cpu_features__.get(name)]
    flags = Path("/proc/cpuinfo").read_text().split()
    if not {"avx2", "fma"} <= set(flags):
        pytest.skip("the same bits are promised with AVX2 and FMA")
    found = [
        {"OPENBLAS_CORETYPE": "Haswell", "OPENBLAS_NUM_THREADS": "2"},
        {"OPENBLAS_CORETYPE": "Sandybridge", "NPY_DISABLE_CPU_FEATURES": " ".join(chosen)},
    ]
    if "avx512vl" in flags:
        wide = " ".join(name for name in chosen if "512" in name or name == "X86_V4")
        found.append({"OPENBLAS_CORETYPE": "SkylakeX"})
        found.append({"OPENBLAS_CORETYPE": "SkylakeX", "NPY_DISABLE_CPU_FEATURES": wide})
    return found


@pytest.mark.release
def test_each_example_is_the_same_run_under_every_kernel(tmp_path):
    listed, products = examples(tmp_path), set()
    for number, settings in enumerate(machines()[: sized(2, None)]):
        (folder := tmp_path / str(number)).mkdir()
        command = [sys.executable, "-c", PROGRAM, json.dumps(listed), folder, tmp_path / "0"]
        result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        assert result.returncode == 0, (settings, result.stderr)
        products.add(result.stdout)
        for index, example in enumerate(listed):
            first, ours = Trace(tmp_path / f"0/{index}.mcap"), Trace(folder / f"{index}.mcap")
            assert first_difference(first, ours) is None, (settings, example)
            assert first.archive == ours.archive, (settings, example)
    assert len(products) > 1, "the kernels did not differ, so this test showed nothing"
