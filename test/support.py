"""What the tests share: small worlds, real processes and a real ROS client."""

import contextlib
import functools
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

from fibril_sim_py import SimulationInstance, load_plan

import warm_cli

ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / "config"
FIRST_RELEASE = ROOT / "test/fixtures/first_release"
SECOND_RELEASE = ROOT / "test/fixtures/second_release"
THIRD_RELEASE = ROOT / "test/fixtures/third_release"
ARENA = ROOT / "benchmarks/arena/arena.yaml"
ARENA_ROS = ARENA.with_name("arena.ros.yaml")
SHIPPED_MANIFESTS = [
    ARENA,
    *sorted(CONFIG.glob("*/simulation.yaml")),
    CONFIG / "drivers/can_motor.yaml",
]
CORPUS = Path(os.environ.get("FIBRIL_SIM_CORPUS", ROOT.parent / "shared/corpus"))
needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the public test files are absent")
CLI = [sys.executable, "-m", "fibril_sim_py.cli.main"]
# A quarter of a short process's time goes to BLAS's threads and to looking for GLFW. The manual's
# examples and the install are tested without these settings.
QUICK_START = {"OPENBLAS_NUM_THREADS": "1", "MUJOCO_GL": "disable"}
IS_RELEASE = bool(os.environ.get("FIBRIL_SIM_TEST_RELEASE"))
G = 9.81
MS = 1_000_000
PATIENCE_S = float(
    os.environ.get("FIBRIL_SIM_TEST_PATIENCE_S", 60)
)  # Only a broken product waits this long.

FLOOR = '<geom type="plane" size="0 0 1"/>'
NO_GRAVITY = '<option gravity="0 0 0"/>'


def sized(daily, release):
    """Gives the size of a test: small for `make test`, and full for `make test-release`."""
    return release if IS_RELEASE else daily


def slider(inside="", speed_mps=1.0):
    """Keys for `manifest`: a body called cart, gliding along +x from the origin."""
    return {
        "world": '<body name="cart"><joint name="x" type="slide" axis="1 0 0"/>'
        f'<geom size="0.01" contype="0" conaffinity="0"/></body>{inside}',
        "mjcf": f'<keyframe><key name="moving" qvel="{speed_mps}"/></keyframe>',
        "model": {"keyframe": "moving"},
    }


def wall(x_m):
    """Its near face is at `x_m`."""
    return f'<geom type="box" size="0.1 50 1" pos="{x_m + np.sign(x_m) * 0.1} 0 0"/>'


def device(device_id, kind, transport=None, robot=None, **config):
    entry = {
        "id": device_id,
        "type": kind if "/" in kind else f"fibril_sim/{kind}",
        "config": config,
    }
    return entry | {k: v for k, v in (("transport", transport), ("robot", robot)) if v}


def lidar(frame="cart", device_id="lidar", **changes):
    config = {"rate_hz": 10, "beams": 360, "angle_min_deg": 0, "angle_max_deg": 359}
    config |= {"range_min_m": 0.05, "range_max_m": 20}
    return device(device_id, "planar_lidar", frame=frame, **config | changes)


def camera(frame="cart", device_id="camera", **changes):
    config = {"rate_hz": 10, "width": 160, "height": 120, "fov_horizontal_deg": 70} | changes
    return device(
        device_id, "camera", frame=frame, **{k: v for k, v in config.items() if v is not None}
    )


def lidar_3d(frame="cart", device_id="cloud", **changes):
    config = {"columns": 360, "rings": 8, "elevation_min_deg": -14, "elevation_max_deg": 14}
    return device(device_id, "lidar_3d", frame=frame, **config | {"range_max_m": 30} | changes)


@functools.cache
def has_gl():
    program = "from mujoco import egl; egl.GLContext(1, 1).make_current()"
    return subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0


def calibration_file(path, size, k, d):
    """As ROS's camera_calibration saves one."""
    matrix = {"rows": 3, "cols": 3, "data": [k[0], 0, k[2], 0, k[1], k[3], 0, 0, 1]}
    data = {"image_width": size[0], "image_height": size[1], "camera_matrix": matrix}
    data |= {"distortion_model": "plumb_bob", "distortion_coefficients": {"data": list(d)}}
    write_yaml(path, data)
    return {"calibration": path.name, "width": None, "height": None, "fov_horizontal_deg": None}


def read_yaml(path):
    return YAML(typ="safe", pure=True).load(Path(path))


def write_yaml(path, data):
    YAML(typ="safe", pure=True).dump(data, Path(path))
    return path


def arena(folder, name="arena.yaml", **changes):
    """A copy of the reference workload in `folder`, with top-level keys replaced."""
    (folder / "arena.xml").write_text(ARENA.with_name("arena.xml").read_text())
    return write_yaml(folder / name, read_yaml(ARENA) | changes)


def install(folder, name, **groups):
    """Leaves in a folder what pip leaves of a package's entry points, given by group."""
    (info := folder / f"{name}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    lines = []
    for group, entries in groups.items():
        lines += [f"[fibril_sim_py.{group}]", *(f"{k} = {v}" for k, v in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))


@contextlib.contextmanager
def installed(**devices):
    """Makes each device class a plugin of this process, with the type name `test/KEYWORD`."""
    from fibril_sim_py.manifest import plugins

    module = sys.modules["plugins_of_a_test"] = types.ModuleType("plugins_of_a_test")
    vars(module).update(devices)
    with tempfile.TemporaryDirectory() as folder:
        entries = {f"test/{name}": f"{module.__name__}:{name}" for name in devices}
        install(Path(folder), "test", devices=entries)
        sys.path.append(folder)
        plugins._entry_points.cache_clear()
        try:
            yield
        finally:
            sys.path.remove(folder)
            plugins._entry_points.cache_clear()


def instance_of(path, **options):
    return SimulationInstance(load_plan(path, **options))


def advance(instance, seconds):
    for _ in range(round(seconds * 1e9 / instance.plan.timestep_ns)):
        instance.step()
    return instance.drain_device_outputs()


def run(path, seconds, **options):
    return advance(instance_of(path, **options), seconds)


def only(outputs, device_id):
    return [output for output in outputs if output.device == device_id]


def samples(outputs, device_id):
    return [output.sample for output in only(outputs, device_id)]


def _without_progress(text):
    """Such lines come only where the machine is slow."""
    return re.sub(r"^.+: \d+(%| s so far)\n", "", text, flags=re.MULTILINE)


def cli(*arguments, status=0, timeout=300, disk_bytes=None, **options):
    """Runs `fibril-sim`, checks its exit status, and gives all that it printed.

    With `disk_bytes`, no file can grow beyond that size.
    """
    words, result = [*map(str, arguments)], None
    if options.keys() <= {"cwd"}:
        result = warm_cli.run(words, timeout, QUICK_START, disk_bytes, **options)
    if disk_bytes is not None:
        options |= with_a_full_disk(disk_bytes)
    result = result or subprocess.run(
        [*CLI, *words], capture_output=True, text=True, timeout=timeout, **options
    )
    text = _without_progress(result.stdout + result.stderr)
    assert result.returncode == status, text
    assert "Traceback" not in text, text
    return text


def with_a_full_disk(most_bytes):
    """Options for a process. Python would leave cut-off bytecode behind, for others to trip on."""
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
        "env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    }


def share_of(package):
    command = ["ros2", "pkg", "prefix", "--share", package]
    if (
        not shutil.which("ros2")
        or (found := subprocess.run(command, capture_output=True, text=True)).returncode
    ):
        pytest.skip(f"{package} is not in a sourced workspace")
    return found.stdout.strip()


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300).stdout


def inspect_json(*arguments):
    return json.loads(cli("inspect", *arguments, "--json"))


def wait_until(condition, what="a condition"):
    deadline_s = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"timed out waiting for {what}"
        time.sleep(0.01)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def children_of(pid):
    found = []
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(file.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(file.parent.name))
    return found


def read_bag(path):
    """By topic: receive time, bytes and message, as the independent `rosbags` reads them."""
    from rosbags.highlevel import AnyReader

    with AnyReader([Path(path)]) as reader:
        topics = {connection.topic: [] for connection in reader.connections}
        for connection, time_ns, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            topics[connection.topic].append((time_ns, bytes(data), message))
    return topics


def stamp_ns(message):
    stamp = getattr(message, "clock", None) or message.header.stamp
    return stamp.sec * 10**9 + stamp.nanosec


class Process(subprocess.Popen):
    def __init__(self, command, log, **options):
        self.log = log
        with log.open("wb") as file:
            options = {"stdout": file, "stderr": file, "start_new_session": True, **options}
            super().__init__([str(part) for part in command], **options)

    @property
    def output(self):
        return _without_progress(self.log.read_text())

    def wait_for_output(self, text):
        wait_until(lambda: text in self.log.read_text() or self.poll() is not None, text)
        assert text in self.log.read_text(), self.output

    def finish(self, *signals, status=0):
        for number in signals:
            self.send_signal(number)
        assert self.wait(PATIENCE_S) == status, self.output
        assert "Traceback" not in self.output, self.output
        return self.output


class Processes:
    """Starts programs for one test, and ends those that are left."""

    def __init__(self, folder):
        self._folder, self._started = folder, []

    def start(self, *command, **options):
        self._started.append(
            Process(command, self._folder / f"{len(self._started)}.log", **options)
        )
        return self._started[-1]

    def python(self, code, *arguments, **options):
        return self.start(sys.executable, "-u", "-c", code, *arguments, **options)

    def close(self):
        for number in (signal.SIGINT, signal.SIGKILL):
            for process in self._started:
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    if process.poll() is None:
                        os.killpg(process.pid, number)
                        process.wait(3)


def node_process(processes, parameters):
    arguments = [part for key, value in parameters.items() for part in ("-p", f"{key}:={value}")]
    return processes.start(sys.executable, "-m", "fibril_sim_py.cli.node", "--ros-args", *arguments)


class Graph:
    """An rclpy client. It spins only while a test waits, and its queues are deep."""

    def __init__(self, node):
        from rclpy.executors import SingleThreadedExecutor

        self.node = node
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self._clients = {}

    def close(self):
        self._executor.shutdown()

    def until(self, condition, what="a condition on the graph"):
        deadline_s = time.monotonic() + PATIENCE_S
        while not (result := condition()):
            assert time.monotonic() < deadline_s, f"timed out waiting for {what}"
            self._executor.spin_once(0.01)
        return result

    def listen(self, kind, topic, latched=False, raw=False):
        from rclpy.qos import DurabilityPolicy, QoSProfile

        qos, received = QoSProfile(depth=100_000), []
        if latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        subscription = self.node.create_subscription(kind, topic, received.append, qos, raw=raw)
        self.until(subscription.get_publisher_count, f"a publisher on {topic}")
        return received

    def settle(self, node_name="fibril_simulation"):
        """Returns once the other side knows every endpoint that has been made here.

        Discovery data arrives in order, so a service client that is made last is matched last.
        """
        from rcl_interfaces.srv import ListParameters

        self._clients.pop(name := f"{node_name}/list_parameters", None)
        self.call(name, ListParameters)

    def publisher(self, kind, topic):
        publisher = self.node.create_publisher(kind, topic, 100)
        self.until(publisher.get_subscription_count, f"a subscriber on {topic}")
        return publisher

    def call(self, name, kind=None, /, **fields):
        from std_srvs.srv import Trigger

        if kind is None:
            kind, name = Trigger, f"fibril_simulation/{name}"
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
            self.until(self._clients[name].service_is_ready, name)
        future = self._clients[name].call_async(kind.Request(**fields))
        self.until(future.done, f"an answer from {name}")
        return future.result()

    def keep_sending(self, publisher, message, condition):
        """A command subscription is best effort, so a single message may be lost."""
        timer = self.node.create_timer(0.02, lambda: publisher.publish(message))
        try:
            return self.until(condition)
        finally:
            self.node.destroy_timer(timer)
