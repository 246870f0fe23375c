"""`--web` and `view`, in a real browser that can reach nothing but 127.0.0.1."""

import http.client
import json
import re
import signal
import sys
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest

from browser import NASTY
from support import CONFIG, cli, device, lidar, wait_until, wall

pytest.importorskip("viser")
pytestmark = pytest.mark.slow
MAGENTA = [1, 0, 1, 1]


def start(processes, *words):
    process = processes.start(sys.executable, "-m", "fibril_sim_py.cli.main", *words)
    return process, address_of(process)


def address_of(process):
    process.wait_for_output("see it in 3D at")
    return re.search(r"http://\S+", process.output)[0]


def magenta_pixels(browser):
    browser.of(
        ".mantine-Notification-closeButton", "e?.click() ?? 1"
    )  # It says that there is no GPU.
    red, green, blue = np.array(browser.picture(), int).reshape(-1, 3).T
    return np.count_nonzero((red > green + 70) & (blue > green + 70))


def shown_time_s(browser, state):
    return float(wait_until(lambda: re.search(rf"{state},? at ([\d.]+) s", browser.text()))[1])


@pytest.fixture
def yard(manifest):
    def write(**keys):
        return manifest(
            device("base", "diff_drive", left=["left_wheel_joint"], right=["right_wheel_joint"]),
            device("odom", "body_odometry", frame="base_footprint", rate_hz=20),
            lidar("laser"),
            world='<geom type="plane" size="0 0 1"/>' + wall(1),
            robots=[{"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}],
            timestep_s=0.002,
            **keys,
        )

    return write


@pytest.fixture
def crash(yard, tmp_path):
    """A ball appears at 1 s, and the rover hits the wall at about 1.8 s."""
    ball = {"id": "ball", "sphere_m": 0.3, "rgba": MAGENTA, "pose": {"xyz_m": [0, 0.8, 0.3]}}
    path = yard(
        inputs=[{"at_s": 0, "device": "base", "value": {"vx_mps": 0.5}}],
        events=[{"at_s": 1, "spawn": ball}],
        expect=[{"id": "unharmed", "type": "fibril_sim/no_collision"}],
    )
    trace = tmp_path / '<b>&"run.mcap'
    cli("run", path, "--duration", 2.5, "--trace", trace, status=1)
    return trace


def test_a_browser_pauses_steps_drives_and_teleports(yard, start_node, graph, browser, tmp_path):
    from nav_msgs.msg import Odometry
    from std_msgs.msg import String

    node = start_node(yard(), web=True, trace_path=tmp_path / "t.mcap")
    heard = graph.listen(Odometry, "odom")
    browser.resize(900, 500)
    browser.open(address := address_of(node))
    browser.press("Pause")
    paused_s = shown_time_s(browser, "paused")
    browser.key("n")
    browser.wait_for(f"paused at {paused_s + 0.002:.3f} s")

    browser.open(address)
    browser.wait_for(f"paused at {paused_s + 0.002:.3f} s")
    ball = {"id": "ball", "sphere_m": 0.3, "rgba": MAGENTA, "pose": {"xyz_m": [-0.6, 0.5, 0.3]}}
    events = graph.publisher(String, "fibril_simulation/event")
    graph.settle()
    events.publish(String(data=json.dumps({"spawn": ball})))
    wait_until(lambda: magenta_pixels(browser) > 300)
    browser.key("p")
    browser.key("i")
    graph.until(lambda: heard and heard[-1].pose.pose.position.x > 0.05)
    count = "e.querySelectorAll('input:checked').length"
    checked = browser.of("body", count)
    browser.key("t")
    wait_until(lambda: browser.of("body", count) > checked)
    for kind in ("mousePressed", "mouseReleased"):
        browser.call(
            "Input.dispatchMouseEvent", type=kind, x=290, y=420, button="left", clickCount=1
        )
    graph.until(lambda: heard[-1].pose.pose.position.y < -0.3)
    assert heard[-1].pose.pose.position.z == pytest.approx(0, abs=0.01)
    browser.press("Reset (R)")
    wait_until(lambda: magenta_pixels(browser) < 30)

    assert not browser.outside_requests()
    node.finish(signal.SIGINT)
    assert "live: set_pose" in cli("trace", "info", tmp_path / "t.mcap")
    assert "identical" in cli("replay", tmp_path / "t.mcap")


@pytest.mark.release
@pytest.mark.parametrize("has_stack", [True, False])
def test_a_test_is_only_looked_at_and_paused_and_runs_the_same(
    processes, browser, tmp_path, has_stack
):
    run = ["run", CONFIG / "demo/simulation.yaml", "--duration", 4]
    if has_stack:
        driver = f"{sys.executable} {CONFIG}/stack/driver.py --ros-args -p use_sim_time:=true"
        run = ["run", CONFIG / "stack/simulation.yaml", "--duration", 15, "--launch", driver]
    process, address = start(processes, *run, "--web", "--trace", tmp_path / "seen.mcap")
    (simulator := psutil.Process(process.pid)).suspend()  # So it cannot end while the page loads.
    try:
        browser.resize(500, 400)
        browser.open(address)
        browser.press("Pause")
        browser.key("f")  # The page's process takes these in order, and answers the second itself.
        values = "[...e.querySelectorAll('input')].map(i => i.value)"
        wait_until(lambda: "nobody" in browser.of("body", values))
    finally:
        simulator.resume()
    paused_s = shown_time_s(browser, "paused")
    cli(*run, "--trace", tmp_path / "unseen.mcap")
    assert shown_time_s(browser, "paused") == paused_s
    assert not re.search("Step|Reset|Teleport|Drive", browser.text())
    browser.open("about:blank")  # A browser that has gone holds nothing up.
    process.finish()
    assert "identical" in cli("trace", "diff", tmp_path / "seen.mcap", tmp_path / "unseen.mcap")


@pytest.mark.release
def test_the_page_says_that_its_run_has_ended(yard, start_node, browser):
    node = start_node(yard(), web=True, start_paused=True)
    browser.resize(500, 400)
    browser.open(address_of(node))
    browser.wait_for("paused at 0.000 s")
    node.finish(signal.SIGINT)
    browser.wait_for("ended at 0.000 s")


def test_a_display_that_hangs_holds_nothing_up(processes):
    process, _ = start(processes, "run", CONFIG / "demo/simulation.yaml", "--duration", 2, "--web")
    (display,) = psutil.Process(process.pid).children()
    display.suspend()
    assert "completed at 2 s" in process.finish()
    assert not display.is_running()


def test_the_server_takes_only_its_secret_and_its_own_origin(crash, processes):
    process, address = start(processes, "view", crash)
    parts = urlsplit(address)
    listening = [c.laddr for c in psutil.Process(process.pid).net_connections("inet")]
    assert listening == [("127.0.0.1", parts.port)]

    def status(path=parts.path, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", parts.port)
        connection.request(
            "GET", path, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )
        return connection.getresponse().status

    socket = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec_WebSocket_Version": "13"}
    socket["Sec_WebSocket_Key"] = "A" * 22 + "=="
    assert (status(), status(**socket, Origin=f"http://{parts.netloc}")) == (200, 101)
    assert status(Host="localhost:9000") == 200
    refused = [
        status("/"),
        status("/index.html"),
        status(parts.path[:-2]),
        status("/", **socket),
        status(**socket, Origin="http://127.0.0.1:1"),
        status(**socket, Origin="null"),
        status(Host="example.org"),
    ]
    assert set(refused) == {403}
    process.finish(signal.SIGINT)


def test_a_trace_opens_at_its_failure_and_keys_seek_in_a_narrow_window(crash, processes, browser):
    _, address = start(processes, "view", crash)
    browser.resize(390, 700, is_dark=True)
    browser.open(address)
    browser.wait_for('"unharmed" failed at 1.')

    def time_s():
        return float(browser.of("input[inputmode]", "e.value"))

    failure_s = time_s()
    assert 1.6 < failure_s < 2
    assert browser.of("html", "[e.scrollWidth, document.title]") == [390, crash.name]
    browser.resize(900, 500)
    wait_until(lambda: magenta_pixels(browser) > 300)
    browser.key("J", modifiers=8)
    wait_until(lambda: time_s() == pytest.approx(failure_s - 1, abs=0.002))
    wait_until(lambda: magenta_pixels(browser) < 30)
    browser.key("x")
    wait_until(lambda: magenta_pixels(browser) > 300)
    assert not browser.outside_requests()


def test_the_offline_page_opens_at_the_failure_and_the_report_links_to_it(crash, browser, tmp_path):
    cli("view", crash, "--out", page := tmp_path / "in space.html")
    cli("trace", "report", crash, "--out", tmp_path / "report.html")
    browser.resize(900, 500)
    browser.open(tmp_path / "report.html")
    assert browser.of("body", "[...e.querySelectorAll('a')].map(a => a.href)") == [
        crash.as_uri(),
        page.as_uri(),
    ]
    browser.open(page)
    browser.wait_for('"unharmed" failed at 1.')
    wait_until(lambda: magenta_pixels(browser) > 300)
    assert browser.of("input[inputmode]", "[e.value, document.title]") == ["1.8", crash.name]
    assert not browser.outside_requests()


def test_a_name_that_ends_a_script_stays_text_in_every_page(manifest, processes, browser, tmp_path):
    name = NASTY.replace('"', "")
    world = f"""<geom type="plane" size="0 0 1"/><body name="{name.replace("<", "&lt;")}" pos="0 0 1">
        <freejoint/><geom size="0.1"/></body>"""
    goal = {"frame": name, "xyz_m": [5, 0, 0], "within_m": 0.1, "by_s": 0.2}
    path = manifest(world=world, expect=[{"type": "fibril_sim/reaches", "config": goal}])
    cli("run", path, "--duration", 0.3, "--trace", trace := tmp_path / "t.mcap", status=1)
    cli("view", trace, "--out", tmp_path / "3d.html")
    cli("trace", "report", trace)
    browser.resize(500, 400)
    for page in (tmp_path / "t.html", tmp_path / "3d.html", start(processes, "view", trace)[1]):
        browser.open(page)
        browser.wait_for(name)
        assert browser.of("body", "[e.querySelectorAll('img[src=x]').length, document.title]") == [
            0,
            "t.mcap",
        ]
        assert not browser.outside_requests()
