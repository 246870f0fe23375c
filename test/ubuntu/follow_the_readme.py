"""`make test-install`: the README's steps for a real ROS, typed into a stand-in for Ubuntu's."""

import re
import shutil
import subprocess

import pytest

from fibril_sim_py.ros.env.private_domain import private_domain

import stand_in
from support import ROOT

pytestmark = pytest.mark.timeout(900)
USER_S_TEST = """
import cv2, numpy, pytest, scipy.linalg, trimesh
def test(fibril_sim, tmp_path):
    assert (numpy.__version__, pytest.__version__) == ("1.26.4", "7.4.4")
    assert cv2.blur(scipy.linalg.inv(numpy.eye(3)), (1, 1)).sum() == 3
    trimesh.creation.box([1, 1, 0.2]).export(tmp_path / "slab.dae")
    shape = '<collision><geometry><mesh filename="slab.dae"/></geometry></collision>'
    (tmp_path / "r.urdf").write_text(f'<robot name="r"><link name="slab">{shape}</link></robot>')
    (tmp_path / "m.yaml").write_text("{version: 1, robots: [{id: r, path: r.urdf}]}")
    sim = fibril_sim.start_live(tmp_path / "m.yaml")
    sim.run_for(0.2)
    assert sim.pose("slab").xyz_m[2] == pytest.approx(0.1, abs=0.001)
"""
# No package index has `ros2 launch`, so the node is started as `ros2 run` would start it.
NODE = (
    "install/fibril_sim_py/lib/fibril_sim_py/fibril_simulation_node --ros-args -p duration_s:=0.5 "
    "-p manifest_path:=install/fibril_sim_py/share/fibril_sim_py/config/demo/simulation.yaml"
)


@pytest.fixture(scope="module")
def ubuntu(tmp_path_factory):
    with private_domain():
        yield stand_in.build(tmp_path_factory.mktemp("ubuntu"))


@pytest.fixture
def shell(ubuntu, tmp_path):
    """Runs lines in a workspace that holds this repository's files, and a test of a user's."""
    listed = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listed, cwd=ROOT, text=True).splitlines():
        (copy := tmp_path / "src/fibril_sim_py" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy)
    (tmp_path / "test_mine.py").write_text(USER_S_TEST)

    def run(*lines, status=0):
        command = ["bash", "-c", " &&\n".join(lines)]
        result = subprocess.run(command, cwd=tmp_path, env=ubuntu, capture_output=True, text=True)
        assert result.returncode == status, result.stdout[-3000:] + result.stderr[-3000:]
        return result.stdout + result.stderr

    return run


def test_the_steps_for_a_workspace(shell):
    section = (ROOT / "README.md").read_text().partition("**With ROS**")[2]
    *steps, last = section.split("```")[1].splitlines()[1:]
    assert last == "ros2 launch fibril_sim_py demo.launch.py"
    output = shell(*steps, NODE, "python -m pytest -q test_mine.py")
    assert "ready" in output
    assert "1 passed" in output
    ready = ". .venv/bin/activate && . install/setup.bash"
    report = shell(ready, "fibril-sim doctor --wait 0.2", status=1)
    assert "sudo apt install ros-jazzy-simulation-interfaces" in report
    assert "python -m pip install usd-core numpy==1.26.4" in report
    assert "hides the system's" not in report
    report = shell(ready, "pip install -q 'numpy>=2'", "fibril-sim doctor --wait 0.2", status=1)
    assert "which breaks scipy and cv2; type: python -m pip uninstall numpy" in report


@pytest.mark.release
def test_make_keeps_the_system_s_packages(shell):
    some = (
        "test/compat/test_fixtures.py::test_each_fixture_is_identical "
        "test/model/test_model_forms.py test/trace/test_traces.py::test_info_diff_and_plot"
    )
    output = shell(
        "make -C src/fibril_sim_py demo ARGS='--duration 0.5'",
        f"make -C src/fibril_sim_py test ARGS='-q -n 0 {some}'",
        ". src/fibril_sim_py/.venv-jazzy/bin/activate",
        "pytest -q test_mine.py",
    )
    assert "A rover circles" in output
    assert "1 passed" in output
    assert "WARNING: " not in output.partition("A rover circles")[0]


@pytest.mark.release
def test_a_plain_build_says_what_to_type_and_that_works(shell):
    shell("colcon build")
    advice = shell(". install/setup.bash", NODE, status=2)
    assert "Traceback" not in advice
    bare = "echo 'def test(fibril_sim): pass' > test_bare.py && pytest -q test_bare.py"
    for report in (
        shell(". install/setup.bash", bare, status=1),
        shell("cd src/fibril_sim_py && pytest -q", status=2),
    ):
        assert re.search("python3 -m venv|make test", report)
        assert "ModuleNotFoundError" not in report
    steps = [line.strip() for line in advice.splitlines() if line.startswith("  ")]
    assert "1 passed" in shell(
        *steps, ". install/setup.bash", NODE, "python -m pytest -q test_mine.py"
    )
