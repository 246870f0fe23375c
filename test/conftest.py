import collections
import contextlib
import itertools
import os
import shutil
import signal
import sys

import pytest

try:
    from hypothesis import HealthCheck, settings

    from allowed_skips import ALLOWED_SKIPS
    from support import (
        IS_RELEASE,
        QUICK_START,
        Graph,
        Processes,
        has_gl,
        node_process,
        sized,
        write_yaml,
    )
except ModuleNotFoundError as error:
    print(
        f"error: {error.name} is missing; `make test` installs all that the tests need",
        file=sys.stderr,
    )
    sys.exit(2)

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ.update(QUICK_START)
# A shell's background job ignores SIGINT, and every process that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Likewise, under nohup.
# For the pytest runs that tests start; pyproject.toml has the reason.
os.environ["PYTEST_ADDOPTS"] = "-p no:launch_testing -p no:launch_ros -p no:launch_pytest"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=sized(15, 60),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--ci", action="store_true", help="run slow tests, and fail unlisted skips")


def _marked(items, marker):
    """Gives the tests with a marker. With `but=N`, N cases of a test are spared, evenly spread."""
    cases = collections.defaultdict(list)
    for item in items:
        if item.get_closest_marker(marker):
            cases[item.path, item.originalname].append(item)
    marked = set()
    for group in cases.values():
        count = group[0].get_closest_marker(marker).kwargs.get("but", 0)
        marked |= set(group) - {group[index * len(group) // count] for index in range(count)}
    return marked


def pytest_collection_modifyitems(config, items):
    if IS_RELEASE:
        return
    left_out = _marked(items, "release")
    if not config.getoption("--ci"):
        left_out |= _marked(items, "slow")
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def _fail_an_unlisted_skip(report, config):
    if report.skipped and config.getoption("--ci"):
        _, _, reason = report.longrepr
        if not any(allowed in reason for allowed in ALLOWED_SKIPS):
            report.outcome = "failed"
            report.longrepr = f"{reason}; test/allowed_skips.py does not list this reason"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    _fail_an_unlisted_skip((yield).get_result(), item.config)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector):
    _fail_an_unlisted_skip((yield).get_result(), collector.config)


@pytest.fixture
def manifest(tmp_path):
    """Writes a manifest; `world` is the inside of a worldbody, and `mjcf` goes beside that."""
    numbers = itertools.count()

    def write(*devices, world=None, mjcf="", timestep_s=0.001, **keys):
        number = next(numbers)
        if world is not None:
            text = f"<mujoco><worldbody>{world}</worldbody>{mjcf}</mujoco>"
            (tmp_path / f"world{number}.xml").write_text(text)
            keys["model"] = {"path": f"world{number}.xml", **keys.get("model", {})}
        keys["runtime"] = {"timestep_s": timestep_s, **keys.get("runtime", {})}
        data = {"version": 1, "devices": list(devices), **keys}
        return write_yaml(tmp_path / f"simulation{number}.yaml", data)

    return write


@pytest.fixture
def processes(tmp_path):
    with contextlib.closing(Processes(tmp_path)) as started:
        yield started


@pytest.fixture
def domain():
    pytest.importorskip("rclpy")
    from fibril_sim_py.ros.env.private_domain import private_domain

    with private_domain() as domain_id:
        yield domain_id


@pytest.fixture
def graph(domain):
    """A real rclpy node, in this process, on a domain of this test's own."""
    from fibril_sim_py.ros.env.context import private_node

    with private_node("tester", [], domain) as node, contextlib.closing(Graph(node)) as client:
        yield client


@pytest.fixture
def start_node(domain, processes):
    """Starts `fibril_simulation_node` in another process, with these parameters."""

    def start(manifest_path="", wait=True, **parameters):
        if manifest_path:
            parameters["manifest_path"] = manifest_path
        node = node_process(processes, parameters)
        if wait:
            node.wait_for_output("ready")
        return node

    return start


@pytest.fixture
def gl():
    """Skips where no picture can be drawn with OpenGL."""
    if not has_gl():
        pytest.skip("there is no EGL; install libegl1 and libgl1-mesa-dri")


@pytest.fixture(params=["gl", "rays"])
def renderer(request, monkeypatch):
    if request.param == "gl":
        request.getfixturevalue("gl")
    monkeypatch.setenv("FIBRIL_SIM_RENDERER", request.param)
    return request.param


@pytest.fixture
def cluster(processes, tmp_path):
    """Starts a Dask scheduler and its workers. Gives its address, and those processes."""

    def start(count):
        pytest.importorskip("distributed")
        (elsewhere := tmp_path / "elsewhere").mkdir()
        dask = [sys.executable, "-m", "dask"]
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        scheduler = processes.start(*dask, "scheduler", "--port", 0, *local, cwd=elsewhere)
        scheduler.wait_for_output("Scheduler at:")
        address = scheduler.output.partition("Scheduler at:")[2].split()[0]
        worker = [*dask, "worker", address, "--nthreads", 1, "--no-nanny", *local]
        workers = [processes.start(*worker, cwd=elsewhere) for _ in range(count)]
        for worker in workers:
            worker.wait_for_output("Registered to")
        return address, scheduler, workers

    return start


@pytest.fixture
def browser(tmp_path):
    from browser import Browser

    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with contextlib.closing(Browser(tmp_path / "profile")) as opened:
        yield opened
