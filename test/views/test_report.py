"""`trace report`, in a real browser that can reach nothing."""

import contextlib
import fcntl
import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from support import CONFIG, cli, device, lidar, read_yaml, wall, write_yaml

NASTY = '</script><img src=x onerror="document.title=1"><!-- \'é'
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe --window-size=1400,1200"""


class Browser:
    """Speaks Chromium's debugging protocol, over the files 3 and 4."""

    def __init__(self, folder):
        (their_in, self._out), (self._in, their_out) = os.pipe(), os.pipe()
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (their_in, their_out)]
        flags = [
            *FLAGS.split(),
            f"--user-data-dir={folder}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        flags.append("--host-resolver-rules=MAP * ~NOTFOUND")
        script = f"exec chromium {shlex.join(flags)} 3<&{ends[0]} 4>&{ends[1]}"
        self._process = subprocess.Popen(
            ["bash", "-c", script], pass_fds=ends, stderr=subprocess.DEVNULL
        )
        for end in (their_in, their_out, *ends):
            os.close(end)
        self.events, self._unread, self._session = [], b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def close(self):
        os.close(self._out)
        self._process.terminate()
        self._process.wait()
        os.close(self._in)

    def call(self, method, **params):
        os.write(
            self._out,
            json.dumps({"id": 1, "method": method, "params": params, **self._session}).encode()
            + b"\0",
        )
        while "id" not in (reply := self._next()):
            continue
        return reply["result"]

    def _next(self):
        while b"\0" not in self._unread:
            data = os.read(self._in, 1 << 20)
            assert data, "the browser has gone"
            self._unread += data
        text, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(text))
        return self.events[-1]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._next()

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def of(self, selector, expression):
        code = f"(e => {expression})(document.querySelector({selector!r}))"
        code = f"new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r))).then(() => {code})"
        return self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )["result"]["value"]

    def mouse(self, selector, share, *kinds, **keys):
        x, y, width, height = self.of(
            selector, "(r => [r.x, r.y, r.width, r.height])(e.getBoundingClientRect())"
        )
        for kind in kinds:
            self.call(
                "Input.dispatchMouseEvent", type=kind, x=x + share * width, y=y + height / 2, **keys
            )

    def click(self, selector, share=0.5):
        self.mouse(selector, share, "mousePressed", "mouseReleased", button="left", clickCount=1)


@pytest.fixture
def browser(tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with contextlib.closing(Browser(tmp_path / "profile")) as opened:
        yield opened


def data_of(page):
    return json.loads(
        page.read_text().partition('type="application/json">')[2].partition("</script>")[0]
    )


def rover(manifest, *inputs, timestep_s=0.002, **keys):
    return manifest(
        device("base", "diff_drive", left=["left_wheel_joint"], right=["right_wheel_joint"]),
        lidar("laser"),
        world='<geom type="plane" size="0 0 1"/>' + wall(1) + wall(-20),
        robots=[{"id": "rover", "path": str(CONFIG / "demo/rover.urdf")}],
        inputs=list(inputs),
        timestep_s=timestep_s,
        **keys,
    )


@pytest.mark.slow
def test_it_opens_at_the_crash_and_scrubs_and_zooms(manifest, browser, tmp_path):
    pytest.importorskip("rclpy")
    goal = {"frame": "rover", "xyz_m": [2, 0, 0], "within_m": 0.1, "by_s": 3}
    path = rover(
        manifest,
        {"at_s": 0, "device": "base", "value": {"vx_mps": 0.5}},
        expect=[
            {"type": "fibril_sim/no_collision"},
            {"type": "fibril_sim/reaches", "config": goal},
        ],
        objects=[{"id": "<b>post", "cylinder_m": [0.1, 1], "pose": {"xyz_m": [0, 1, 0.5]}}],
        events=[{"at_s": 1, "remove": {"entity": "<b>post"}}],
        runtime={"realtime_factor": 5},
    )
    talker = f"import rclpy; rclpy.init(); n = rclpy.create_node('a'); n.get_logger().warning({NASTY!r}); rclpy.spin(n)"
    command = shlex.join(
        [
            sys.executable,
            "-c",
            talker.replace("rclpy.spin(n)", "import os; os.read(os.pipe()[0], 1)"),
        ]
    )
    trace = tmp_path / "my <run>.mcap"
    subprocess.run(
        [
            sys.executable,
            "-m",
            "fibril_sim_py.cli.main",
            "run",
            path,
            "--duration",
            "3",
            "--launch",
            command,
            "--trace",
            trace,
        ],
        capture_output=True,
    )
    cli("trace", "report", trace, "--out", page := tmp_path / "report.html")

    run = data_of(page)
    assert run["contacts"]
    assert all(x == pytest.approx(1, abs=0.01) for x, _ in run["contacts"])
    assert run["view"][2] - run["view"][0] < 5  # The far wall is out of the picture.
    (post,) = [fixture for fixture in run["fixtures"] if fixture["to_s"]]
    assert all(abs(complex(x, y - 1)) == pytest.approx(0.1, abs=2e-3) for x, y in post["lines"][0])
    assert {x for *_, hits in run["scans"][11:15] for x in hits[::2]} <= {99, 100, 101, -2000}

    browser.open(page)
    assert browser.of("#time", "e.textContent") == f"{run['failure']:.3f} s"
    assert 1.6 < run["failure"] < 2
    assert browser.of("#command", "e.textContent") == "fibril-sim replay 'my <run>.mcap'"
    assert f"a: {NASTY}" in browser.of("#logs", "e.textContent")
    assert browser.of("body", "[e.querySelectorAll('b').length, document.title]") == [0, trace.name]
    assert (
        browser.of("body", "[...e.querySelectorAll('img')].map(i => i.naturalWidth)") == [640] * 4
    )

    pictures = [browser.of("#world", "e.toDataURL()")]
    browser.click("#scrubber", 0.1)
    assert float(browser.of("#time", "e.textContent").split()[0]) == pytest.approx(0.3, abs=0.05)
    pictures.append(browser.of("#world", "e.toDataURL()"))
    scale = browser.of("#world", "+e.dataset.scale")
    browser.mouse("#world", 0.5, "mouseWheel", deltaX=0, deltaY=-300)
    assert browser.of("#world", "+e.dataset.scale") > 1.5 * scale
    assert len({*pictures, browser.of("#world", "e.toDataURL()")}) == 3
    browser.click("#fit")
    browser.click("#failure")
    assert browser.of("#world", "e.toDataURL()") == pictures[0]

    asked = {request["request"]["url"][:5] for request in browser.seen("Network.requestWillBeSent")}
    assert asked == {"file:", "data:"}
    assert browser.seen("Runtime.exceptionThrown") + browser.seen("Log.entryAdded") == []


@pytest.mark.release
def test_ten_minutes_make_a_page_of_under_ten_megabytes(tmp_path):
    """The step is long, to be quick; the page's size does not depend on that."""
    keys = read_yaml(CONFIG / "nav2/simulation.yaml")
    keys["model"] = {"map": str(CONFIG / "warehouse/map.yaml")}
    keys["robots"][0]["path"] = str(CONFIG / "demo/rover.urdf")
    keys["devices"], keys["runtime"] = keys["devices"][:2], {"timestep_s": 0.02}
    keys["devices"][1]["config"] |= {"rolling": False, "rate_hz": 2}
    keys["inputs"] = [
        {
            "at_s": step / 2,
            "device": "base",
            "value": {"vx_mps": 0.2 + step % 7 / 100, "wz_radps": 0.5},
        }
        for step in range(1200)
    ]
    cli(
        "run",
        write_yaml(tmp_path / "s.yaml", keys),
        "--duration",
        600,
        "--trace",
        tmp_path / "run.mcap",
    )
    cli("trace", "report", tmp_path / "run.mcap")
    run = data_of(tmp_path / "run.html")
    assert (run["length"], run["failure"]) == (600, None)
    assert len(run["scans"]) > 500
    assert len(run["movers"][0]["poses"]) > 5000
    assert (tmp_path / "run.html").stat().st_size < 10e6


def test_an_arm_s_setpoints_are_plotted_beside_its_motion(tmp_path):
    cli("run", CONFIG / "arm/simulation.yaml", "--duration", 8, "--trace", tmp_path / "t.mcap")
    cli("trace", "report", tmp_path / "t.mcap", "--out", tmp_path / "t.html")
    curves = {curve["name"]: curve for curve in data_of(tmp_path / "t.html")["curves"]}
    assert curves["arm waist"]["commands"][-1] == 1.571
    assert curves["arm waist"]["motion"] == pytest.approx(
        curves["arm waist"]["commands"], abs=0.005
    )
    assert min(curves["hand left_finger_joint"]["motion"][1::2]) == pytest.approx(0.02, abs=0.001)
