import csv
import signal
import xml.etree.ElementTree as ET

import pytest

from support import CLI, CONFIG, cli, device, wait_until

WORLD = '<body name="cart"><joint name="x" type="slide" axis="1 0 0"/><geom size=".05" mass="1"/></body>'
CONTROLLER = """
import os, pathlib, signal
from fibril_sim_py import JointCommand

class Push:
    def __call__(self, instance, output):
        if output.device != "imu":
            return
        seed, marks = instance.plan.seed, pathlib.Path({marks!r})
        if instance.session_time_ns == 10_000_000:
            with (marks / "starts").open("a") as file:
                file.write(f"{{seed}}\\n")
            if seed == 20 and (marks / "kill").exists():
                (marks / "kill").unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            if seed == 30 and (marks / "kill its parent").exists():
                (marks / "kill its parent").unlink()
                os.kill(os.getppid(), signal.SIGKILL)
            while seed >= 10 and (marks / "hold").exists():
                pass
        noise = output.sample.angular_velocity_radps[0]
        instance.enqueue("drive", JointCommand({{"x": 1e12 if seed == 13 else 2 + noise}}))
"""


@pytest.fixture
def sweep(manifest, tmp_path):
    """The arguments of 50 runs. Seed 13 blows up, and the noise makes some others miss their goal."""
    (tmp_path / "push.py").write_text(CONTROLLER.format(marks=str(tmp_path)))
    path = manifest(
        device("drive", "joint_drive", joints=["x"], mode="effort"),
        device("imu", "imu", frame="cart", rate_hz=100, gyro_noise_radps=2),
        world=WORLD,
        expect=[
            {
                "type": "fibril_sim/reaches",
                "config": {"frame": "cart", "xyz_m": [0.3, 0, 0], "within_m": 0.1, "by_s": 0.5},
            }
        ],
    )
    return [
        "sweep",
        path,
        "--duration",
        0.5,
        "--seeds",
        50,
        "--controller",
        f"{tmp_path / 'push.py'}:Push",
    ]


def rows(folder):
    return list(csv.DictReader((folder / "results.csv").open()))


def starts(folder):
    return [int(line) for line in (folder / "starts").read_text().split()]


@pytest.mark.release
def test_results_are_the_same_locally_and_on_a_cluster_also_when_a_worker_is_killed(
    sweep, tmp_path, cluster
):
    cli(*sweep, "--out", tmp_path / "calm", status=1)
    results = rows(tmp_path / "calm")
    failed = [row for row in results if row["outcome"] == "failed"]
    assert [int(row["seed"]) for row in results] == list(range(50))
    assert len({row["state_digest"] for row in results}) == 50
    assert "blew up" in results[13]["message"]
    assert 1 < len(failed) < 25
    assert sorted(path.name for path in (tmp_path / "calm").glob("*.mcap")) == [
        row["trace"] for row in failed
    ]
    assert failed[0]["message"] in cli("replay", tmp_path / "calm" / failed[0]["trace"])
    assert len(ET.parse(tmp_path / "calm/junit.xml").findall(".//testcase/failure")) == len(failed)

    (tmp_path / "kill").touch()
    cli(*sweep, "--out", tmp_path / "local", status=1)
    assert (rows(tmp_path / "local"), (tmp_path / "kill").exists()) == (results, False)

    address, _, workers = cluster(2)
    (tmp_path / "kill its parent").touch()
    cli(*sweep, "--out", tmp_path / "cluster", "--scheduler", address, status=1)
    assert rows(tmp_path / "cluster") == results
    assert {worker.poll() for worker in workers} == {None, -signal.SIGKILL}


@pytest.mark.release
def test_it_resumes_after_ctrl_c_without_repeating_finished_runs(sweep, tmp_path, processes):
    (tmp_path / "hold").touch()
    process = processes.start(*CLI, *sweep, "--out", tmp_path / "out", "--jobs", 1)
    wait_until(lambda: (tmp_path / "starts").exists() and 10 in starts(tmp_path))
    assert "another run is writing" in cli(
        *sweep, "--out", tmp_path / "out", "--overwrite", status=2
    )
    assert "the same command resumes, with --resume" in process.finish(signal.SIGINT, status=130)
    assert len(ET.parse(tmp_path / "out/junit.xml").findall(".//testcase/error")) == 40
    assert len(rows(tmp_path / "out")) == 10
    (tmp_path / "hold").unlink()
    resuming = *sweep, "--out", tmp_path / "out", "--resume"
    assert "10 of 50 runs are already done" in cli(*resuming, status=1)
    assert "of 50 runs passed" in cli(*resuming, status=1)
    assert sorted(starts(tmp_path)) == sorted([*range(50), 10])
    assert "holds another sweep" in cli(
        *sweep, "--duration", 0.6, "--out", tmp_path / "out", status=2
    )


@pytest.mark.release
def test_a_grid_is_checked_first_and_varies_the_manifest(tmp_path):
    example = CONFIG / "wall_follower"
    sweep = [
        "sweep",
        example / "simulation.yaml",
        "--duration",
        1,
        "--seeds",
        2,
        "--out",
        tmp_path / "out",
    ]
    sweep += ["--controller", f"{example / 'follower.py'}:on_output"]
    assert 'did you mean "lidar"' in cli(
        *sweep, "--grid", "devices.lidr.config.rate_hz=5", status=2
    )
    assert "above the physics rate" in cli(
        *sweep, "--grid", "devices.lidar.config.rate_hz=5,5000", status=2
    )
    assert "4 of 4 runs passed" in cli(*sweep, "--grid", "devices.lidar.config.rate_hz=5,10")
    results = rows(tmp_path / "out")
    assert [(row["seed"], row["devices.lidar.config.rate_hz"]) for row in results] == [
        (s, r) for s in "01" for r in ("5", "10")
    ]
    assert len({row["state_digest"] for row in results}) == 4


def test_a_run_that_always_kills_its_worker_is_an_error_and_text_stays_text(manifest, tmp_path):
    (tmp_path / "bad.py").write_text(
        "import os\nfrom fibril_sim_py import BadInputError\n"
        "def control(instance, output):\n"
        "    if instance.plan.seed == 0: os._exit(3)\n"
        "    if instance.plan.seed == 1: raise BadInputError('=1+1 <b>\\x07')\n"
    )
    path = manifest(device("imu", "imu", frame="cart", rate_hz=100), world=WORLD)
    cli(
        "sweep",
        path,
        "--duration",
        0.1,
        "--seeds",
        3,
        "--out",
        "out",
        "--controller",
        "bad:control",
        status=1,
        cwd=tmp_path,
    )
    results = rows(tmp_path / "out")
    assert [row["outcome"] for row in results] == ["error", "error", "passed"]
    assert results[1]["message"] == "'=1+1 <b>\\x07"
    assert ET.parse(tmp_path / "out/junit.xml").findall(".//error")[1].get("message") == "=1+1 <b>?"


UNRULY = """
import asyncio, re
def control(instance, output):
    if instance.plan.seed == 0 and instance.session_time_ns > 1.5e9:
        re.match("(a+)+b", "a" * 99)  # It never lets go of the GIL.
    if instance.plan.seed == 1:
        raise asyncio.CancelledError
    if instance.plan.seed == 2:
        raise KeyboardInterrupt("\\ud800")
"""


@pytest.mark.release
@pytest.mark.parametrize("where", ["here", "cluster"])
def test_a_controller_that_hangs_or_is_cancelled_fails_its_own_run(
    manifest, tmp_path, cluster, where
):
    (tmp_path / "unruly.py").write_text(UNRULY)
    path = manifest(device("imu", "imu", frame="cart", rate_hz=100), world=WORLD)
    words = ["--duration", 2, "--seeds", 4, "--controller", "unruly.py:control", "--timeout", 4]
    words += ["--scheduler", cluster(1)[0]] if where == "cluster" else []
    text = cli("sweep", path, *words, "--out", "out", status=1, cwd=tmp_path)
    assert "run 0 (seed 0): it made no step for 4 s, in control at unruly.py:5" in text
    assert "run 1 (seed 1): CancelledError()" in text
    results = rows(tmp_path / "out")
    assert [row["outcome"] for row in results] == ["error", "error", "error", "passed"]
    assert "identical" in cli("replay", tmp_path / "out" / results[0]["trace"])


@pytest.mark.release
def test_it_resumes_after_the_scheduler_has_died(sweep, tmp_path, processes, cluster):
    address, scheduler, _ = cluster(1)
    (tmp_path / "hold").touch()
    process = processes.start(*CLI, *sweep, "--out", tmp_path / "out", "--scheduler", address)
    wait_until(lambda: (tmp_path / "starts").exists() and max(starts(tmp_path), default=0) >= 10)
    scheduler.kill()
    (line,) = process.finish(status=1).splitlines()
    assert line.startswith(f"error: lost the scheduler at {address}")
    (tmp_path / "hold").unlink()
    assert "resuming" in cli(*sweep, "--out", tmp_path / "out", "--resume", status=1)
    assert len(rows(tmp_path / "out")) == 50


@pytest.mark.release
def test_a_later_sweep_on_a_cluster_runs_the_code_as_it_is_then(
    manifest, tmp_path, cluster, monkeypatch
):
    (site := tmp_path / "site").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    path = manifest(device("imu", "imu", frame="cart", rate_hz=100), world=WORLD)
    words = ["sweep", path, "--duration", 0.1, "--seeds", 1, "--controller", "mine:control"]
    words += ["--scheduler", cluster(1)[0]]
    (site / "mine.py").write_text("def control(instance, output): pass")
    cli(*words, "--out", tmp_path / "before")
    (site / "mine.py").write_text("def control(instance, output): raise ValueError('new bug')")
    assert "new bug" in cli(*words, "--out", tmp_path / "after", status=1)


@pytest.mark.release
def test_a_cluster_with_no_worker_is_not_awaited_for_ever(sweep, tmp_path, cluster):
    words = ["--out", tmp_path / "out", "--scheduler", cluster(0)[0], "--timeout", 1]
    assert "has had no worker for 1 s" in cli(*sweep, *words, status=1)


@pytest.mark.release(but=1)
@pytest.mark.slow(but=1)
@pytest.mark.parametrize("most_bytes", [0, 2000])
def test_a_full_disk_is_no_result_of_a_run(sweep, tmp_path, most_bytes):
    sweep += ["--seeds", 4, "--out", tmp_path / "out"]
    (line,) = cli(*sweep, status=1, disk_bytes=most_bytes).splitlines()
    assert "cannot write" in line
    cli(*sweep, status=1)
    assert not [row for row in rows(tmp_path / "out") if "cannot write" in row["message"]]


@pytest.mark.release(but=1)
@pytest.mark.slow(but=2)
@pytest.mark.parametrize(
    ("code", "sensors", "status", "words"),
    [
        ("def control(*_): pass", 0, 1, "never called"),
        ("async def control(*_): pass", 1, 1, "no async or yield"),
        ("def control(*_): yield", 1, 1, "no async or yield"),
        (
            "import time\nclass control:\n def __init__(self): time.sleep(99)",
            1,
            2,
            "raise --timeout",
        ),
    ],
    ids=["no sensor", "async", "a generator", "it hangs as it is made"],
)
def test_a_controller_that_does_not_run_does_not_pass(
    manifest, tmp_path, code, sensors, status, words
):
    (tmp_path / "c.py").write_text(code)
    path = manifest(*[device("imu", "imu", frame="cart", rate_hz=100)] * sensors, world=WORLD)
    options = ["--seeds", 1, "--controller", "c.py:control", "--timeout", 1 if status == 2 else 60]
    assert words in cli(
        "sweep", path, "--duration", 0.1, "--out", "out", *options, status=status, cwd=tmp_path
    )


@pytest.mark.release
def test_a_sweep_is_another_when_a_module_beside_its_controller_has_changed(manifest, tmp_path):
    (tmp_path / "c.py").write_text("import gains\ndef control(*_): assert gains.P")
    path = manifest(device("imu", "imu", frame="cart", rate_hz=100), world=WORLD)
    words = ["sweep", path, "--duration", 0.1, "--seeds", 1, "--out", tmp_path / "out"]
    for gain, status, said in (
        (1, 0, "1 of 1"),
        (1, 0, "all are made again"),
        (22, 2, "of other code"),
    ):
        (tmp_path / "gains.py").write_text(f"P = {gain}")
        assert said in cli(*words, "--controller", f"{tmp_path}/c.py:control", status=status)


def test_a_controller_may_be_a_module_of_a_package_in_the_current_folder(manifest, tmp_path):
    (package := tmp_path / "pilot").mkdir()
    for name, text in (
        ("__init__", ""),
        ("gains", "P = 1"),
        ("c", "from .gains import P\ndef f(*_): assert P"),
    ):
        (package / f"{name}.py").write_text(text)
    path = manifest(device("imu", "imu", frame="cart", rate_hz=100), world=WORLD)
    words = ["sweep", path, "--duration", 0.1, "--seeds", 1, "--out", "out"]
    assert "1 of 1" in cli(*words, "--controller", "pilot.c:f", cwd=tmp_path)


def test_overwrite_spares_a_shrunk_manifest_that_is_being_swept(tmp_path):
    (path := tmp_path / "minimal.yaml").write_text("version: 1")
    words = ["sweep", path, "--duration", 0.1, "--seeds", 1, "--out", tmp_path, "--overwrite"]
    assert "is an input of this run" in cli(*words, status=2)
    assert path.exists()
