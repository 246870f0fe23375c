"""`trace report`, in a real browser that can reach nothing."""

import html
import json
import re
import shlex
import subprocess
import sys

import pytest

from browser import NASTY
from support import CONFIG, ROOT, cli, device, lidar, read_yaml, wait_until, wall, write_yaml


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
    showing = "[{...e.dataset}, document.getElementById('time').textContent]"
    opened = browser.of("#world", showing)
    browser.click("#scrubber", 0.1)
    assert float(browser.of("#time", "e.textContent").split()[0]) == pytest.approx(0.3, abs=0.05)
    pictures.append(browser.of("#world", "e.toDataURL()"))
    scale = browser.of("#world", "+e.dataset.scale")
    browser.mouse("#world", 0.5, "mouseWheel", deltaX=0, deltaY=-300)
    assert browser.of("#world", "+e.dataset.scale") > 1.5 * scale
    assert len({*pictures, browser.of("#world", "e.toDataURL()")}) == 3
    browser.click("#fit")
    browser.click("#failure")
    assert browser.of("#world", showing) == opened
    browser.of("#filter", "(e.value = 'no such text', e.oninput() ?? 1)")
    assert browser.of("#logs", "e.innerText") == ""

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


@pytest.mark.release
def test_an_arm_s_setpoints_are_plotted_beside_its_motion(tmp_path):
    cli("run", CONFIG / "arm/simulation.yaml", "--duration", 8, "--trace", tmp_path / "t.mcap")
    cli("trace", "report", tmp_path / "t.mcap", "--out", tmp_path / "t.html")
    curves = {curve["name"]: curve for curve in data_of(tmp_path / "t.html")["curves"]}
    assert curves["arm waist"]["commands"][-1] == 1.571
    assert curves["arm waist"]["motion"] == pytest.approx(
        curves["arm waist"]["commands"], abs=0.005
    )
    assert min(curves["hand left_finger_joint"]["motion"][1::2]) == pytest.approx(0.02, abs=0.001)


def report_of(path, seconds, folder, status=0):
    cli("run", path, "--duration", seconds, "--trace", folder / "t.mcap", status=status)
    cli("trace", "report", folder / "t.mcap")
    return folder / "t.html"


@pytest.mark.release
def test_faults_events_and_contacts_show_at_their_times_and_keys_do_all(
    manifest, browser, tmp_path
):
    crate = {"id": "crate", "box_m": [0.2] * 3, "pose": {"xyz_m": [0.123456789, 1, 0.1]}}
    path = rover(
        manifest,
        {"at_s": 0, "device": "base", "value": {"vx_mps": 0.5}},
        expect=[{"id": "unharmed", "type": "fibril_sim/no_collision"}],
        events=[
            {"at_s": 0.3, "spawn": crate},
            {"at_s": 0.5, "fault": {"device": "lidar", "kind": "drop", "for_s": 0.7}},
        ],
    )
    page = report_of(path, 2.5, tmp_path, status=1)
    run = data_of(page)
    assert run["spans"] == [[0.5, 1.2, "fault", "lidar drop"]]
    assert [curve["name"] for curve in run["curves"]][-2:] == ["base vx_mps", "base wz_radps"]
    assert [(f["name"], f["from_s"]) for f in run["fixtures"]][-1] == ("crate", run["events"][0][0])
    assert "xyz_m (0.123, 1, 0.1)" in run["events"][0][2]

    def shown(*names):
        return browser.of("#world", f"{list(names)}.map(name => e.dataset[name])")

    browser.resize(390, 800, is_dark=True)
    browser.open(f"{page.as_uri()}#t=1")
    assert re.fullmatch(
        r'"unharmed" failed at 1\.\d\d? s: .* touches .*', browser.of("h1", "e.textContent")
    )
    assert browser.of("html", "e.scrollWidth") == 390
    assert max(browser.picture().getpixel((2, 2))) < 50
    assert shown("silent", "contacts") == ["lidar", "0"]
    browser.key("ArrowRight", modifiers=8)
    browser.key("ArrowLeft", modifiers=1)
    wait_until(lambda: browser.of("body", "location.hash") == "#t=2")
    browser.key("x")
    assert shown("silent") == [""]
    for _ in range(8):
        browser.key("+")
    x, y, scale = map(float, shown("x", "y", "scale"))
    assert abs(complex(*run["contacts"][0]) - complex(x, y)) * scale < 200
    browser.key("d")
    assert float(shown("x")[0]) == pytest.approx(x + 60 / scale)
    assert browser.seen("Runtime.exceptionThrown") == []


@pytest.mark.slow(but=1)
@pytest.mark.parametrize(
    ("example", "name", "least"), [("suction", "parcel height_m", 0.4), ("drone", "height_m", 0.3)]
)
def test_what_rises_has_a_plot_of_its_height(tmp_path, example, name, least):
    curves = data_of(report_of(CONFIG / example / "simulation.yaml", 4, tmp_path))["curves"]
    assert max(next(c for c in curves if c["name"].endswith(name))["motion"][1::2]) > least


def test_what_falls_over_has_a_plot_of_its_tilt(manifest, tmp_path):
    pole = {
        "id": "pole",
        "box_m": [0.1, 0.1, 1],
        "mass_kg": 1,
        "pose": {"xyz_m": [0, 0, 0.5], "rpy_deg": [15, 0, 0]},
    }
    path = manifest(world='<geom type="plane" size="0 0 1"/>', objects=[pole])
    curves = {curve["name"]: curve for curve in data_of(report_of(path, 2, tmp_path))["curves"]}
    assert curves["pole tilt_deg"]["motion"][-1] == pytest.approx(75, abs=0.5)


def test_the_first_sentence_names_a_fault_that_was_on(manifest, tmp_path):
    path = rover(
        manifest,
        {"at_s": 0, "device": "base", "value": {"vx_mps": 0.5}},
        expect=[{"type": "fibril_sim/no_collision"}],
        events=[{"id": "blind", "at_s": 1, "fault": {"device": "lidar", "kind": "drop"}}],
    )
    text = html.unescape(report_of(path, 2.5, tmp_path, status=1).read_text())
    assert ', during the fault "blind: lidar drop".</h1>' in text


def test_what_was_hit_is_outlined(manifest, tmp_path):
    path = rover(
        manifest,
        {"at_s": 0, "device": "base", "value": {"vx_mps": 0.5}},
        expect=[{"type": "fibril_sim/no_collision"}],
    )
    (outline,) = data_of(report_of(path, 2, tmp_path, status=1))["hit"]
    assert set(map(tuple, outline)) == {(1, -50), (1.2, -50), (1.2, 50), (1, 50)}


@pytest.mark.slow
def test_the_stacks_side_is_in_the_report(tmp_path):
    cli(
        "trace",
        "report",
        ROOT / "test/fixtures/format_3/mission.mcap",
        "--out",
        tmp_path / "t.html",
    )
    run = data_of(tmp_path / "t.html")
    assert [(label, to_s) for _, to_s, _, label in run["spans"]][1] == ("halfway", 3.922)
    curves = {curve["name"].partition(":")[0]: curve for curve in run["curves"]}
    assert (curves["speed"]["bounds"], max(curves["speed"]["motion"][1::2])) == (
        [0.7],
        pytest.approx(0.6, abs=0.1),
    )
    assert curves["expect[3] (fibril_sim/topic_rate)"]["motion"][-3] == pytest.approx(0.1, abs=0.06)


@pytest.mark.release
def test_each_failed_run_of_a_sweep_has_a_report_and_the_index_fits(manifest, browser, tmp_path):
    path = rover(
        manifest,
        {"at_s": 0, "device": "base", "value": {"vx_mps": 1}},
        expect=[{"id": "unharmed", "type": "fibril_sim/no_collision"}],
    )
    grid = "--grid", "inputs.0.value.vx_mps=0.1,0.9,0.91,0.92,0.93,0.94,0.95,0.96"
    cli("sweep", path, "--duration", 1.5, "--seeds", 1, *grid, "--out", tmp_path / "out", status=1)
    browser.resize(390, 800)
    browser.open(tmp_path / "out/index.html")
    assert (
        browser.of("h1", "e.textContent")
        == "7 of 8 runs failed, all of them since unharmed missed."
    )
    assert browser.of("html", "e.scrollWidth") == 390
    assert float(browser.of("[data-column='failed at']", "e.textContent").split()[0]) < 1.2
    reports = browser.of(
        "body", "[...e.querySelectorAll('a')].filter(a => a.text == 'report').map(a => a.href)"
    )
    assert len(reports) == 7
    browser.open(reports[-1])
    assert "inputs.0.value.vx_mps=0.96" in browser.text()
    assert browser.of("a", "e.href") == (tmp_path / "out/index.html").as_uri()
