"""Workloads with no ROS graph. Each gives its own time, with start-up left out."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

import mujoco
import numpy as np
from ruamel.yaml import YAML

from fibril_sim_py import ExternalInput, SimulationPlan, TwistCommand, load_plan
from fibril_sim_py.core.plugin.model_builder import mount_name
from fibril_sim_py.recording.recorder import RecordingPaths
from fibril_sim_py.runner.headless import HeadlessRun

from .harness import ARENA, ROOT, Figures, memory_mib

Stepper = Callable[[float], None]


def _bare(plan: SimulationPlan) -> Stepper:
    """The limit: the same steps with steady controls, and one `mj_multiRay` for each scan."""
    run = HeadlessRun(plan, RecordingPaths())
    run.loop.run(10**9)
    model, data = plan.model, mujoco.MjData(plan.model)
    data.ctrl[:] = run.session.physics.data.ctrl
    lidar, site = plan.device("lidar").config, model.site(mount_name("lidar")).id
    angles = np.linspace(lidar.angle_min_rad, lidar.angle_max_rad, lidar.beams)
    local = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(lidar.beams)])
    geoms, distances = np.empty(lidar.beams, np.int32), np.empty(lidar.beams)
    scan_steps = round(1 / lidar.rate_hz / model.opt.timestep)
    housing = int(model.site_bodyid[site])

    def advance(seconds: float) -> None:
        for _ in range(round(seconds * lidar.rate_hz)):
            for _ in range(scan_steps):
                mujoco.mj_step(model, data)
            rays = (local @ data.site_xmat[site].reshape(3, 3).T).ravel()
            mujoco.mj_multiRay(
                model, data, data.site_xpos[site], rays, None, True, housing, geoms, distances,
                None, lidar.beams, lidar.range_max_m,
            )  # fmt: skip

    return advance


def stepper(run: HeadlessRun) -> Stepper:
    """The loop of a long `fibril-sim run`, once its first scan is made."""
    run.loop.run(100_000_000)
    never = threading.Event()
    return lambda seconds: run.loop.run(run.session.time_ns + round(seconds * 1e9), never.is_set)


def take_turns(rounds: int, turns: dict[str, tuple[Stepper, float]]) -> Figures:
    """Wall seconds for each simulated second. A shared machine's speed changes from one second to
    the next, so the workloads take turns of some milliseconds, in one process."""
    costs = dict.fromkeys(turns, 0.0)
    for _ in range(rounds):
        for name, (advance, seconds) in turns.items():
            started_s = time.perf_counter()
            advance(seconds)
            costs[name] += (time.perf_counter() - started_s) / seconds / rounds
    return costs


def unpaced(manifest: str) -> Figures:
    plan = load_plan(manifest)
    ours = stepper(HeadlessRun(plan, RecordingPaths()))
    return take_turns(80, {"bare": (_bare(plan), 0.5), "ours": (ours, 0.5)})


def scaling() -> Figures:
    """One run of 100 s against ten of 10 s, and against as long a one with ten times the beams."""
    plan, dense = (
        load_plan(ARENA),
        load_plan(ARENA, overrides={"devices.lidar.config.beams": 10_810}),
    )
    short_runs = [stepper(HeadlessRun(plan, RecordingPaths())) for _ in range(10)]
    slices = (advance for advance in short_runs for _ in range(20))
    turns = {
        "short": (lambda seconds: next(slices)(seconds), 0.5),
        "long": (stepper(HeadlessRun(plan, RecordingPaths())), 0.5),
        "dense": (stepper(HeadlessRun(dense, RecordingPaths())), 0.1),
    }
    return take_turns(200, turns)


def tracing(trace: str) -> Figures:
    runs = {"plain": _commanded(60, None, None), "traced": _commanded(60, trace, None)}
    return take_turns(120, {name: (stepper(run), 0.5) for name, run in runs.items()})


def _figures(started_s: float, seconds: float) -> Figures:
    wall_s = time.perf_counter() - started_s
    return {"speed": seconds / wall_s, "mib": memory_mib()}


def _run(run: HeadlessRun, seconds: float) -> Figures:
    started_s = time.perf_counter()
    run.loop.run(round(seconds * 1e9))
    result = run.close()
    assert result.status == "completed", result
    return _figures(started_s, seconds)


def _commanded(seconds: float, trace: str | None, bag: str | None) -> HeadlessRun:
    """The arena with a new, arbitrary command twenty times a second."""
    run = HeadlessRun(load_plan(ARENA), RecordingPaths(bag, trace, overwrite=True))
    random, schema = np.random.default_rng(1), "fibril_sim/twist_command/v1"
    run.instance.enqueue_stream(
        ExternalInput(
            "base",
            schema,
            TwistCommand(random.uniform(0.4, 0.5), 0, random.uniform(0.3, 0.47)),
            due_ns,
        )
        for due_ns in range(0, round(seconds * 1e9), 50_000_000)
    )
    return run


def recorded(seconds: float, trace: str | None, bag: str | None) -> Figures:
    return _run(_commanded(seconds, trace, bag), seconds)


def replayed(trace: str) -> Figures:
    from fibril_sim_py.trace import replay

    started_s, result = time.perf_counter(), replay(trace)
    assert result.identical, result
    return _figures(started_s, result.session_time_ns / 1e9)


def sought(trace: str) -> Figures:
    """Seeks far to and fro in a served trace, and gives the slowest seek and the time to open."""
    from fibril_sim_py.trace.reader import Trace
    from fibril_sim_py.views.web.recorded_page import RecordedPage
    from fibril_sim_py.views.web.recording import SERVED, Recording
    from fibril_sim_py.views.web.server import open_server

    started_s = time.perf_counter()
    recording = Recording(Trace(trace), SERVED, lambda _: None)
    with open_server("benchmark") as (server, _):
        page = RecordedPage(server, recording)
        opening_s, slowest_s = time.perf_counter() - started_s, 0.0
        for share in (0.99, 0.01, 0.5, 0.9, 0.1, 0.7, 0.3):
            started_s = time.perf_counter()
            page.seek(share * recording.summary.length_s)
            slowest_s = max(slowest_s, time.perf_counter() - started_s)
    return {"seek_s": slowest_s, "opening_s": opening_s}


def add_commands(bag: str, seconds: float) -> Figures:
    """Writes a bag of commands at 200 Hz, each beside a scan's worth of other data."""
    from fibril_sim_py.bag import Rosbag2Recorder
    from fibril_sim_py.messages.cdr import Cdr, packed

    with Rosbag2Recorder(bag, overwrite=True) as recorder:
        recorder.add_topic("/cmd_vel", "geometry_msgs/msg/Twist")
        recorder.add_topic("/other", "std_msgs/msg/String")
        for time_ns in range(0, round(seconds * 1e9), 5_000_000):
            recorder.write(
                "/cmd_vel", Cdr().doubles(packed(0.45, 0, 0, 0, 0, 0.385)).done(), time_ns
            )
            recorder.write("/other", Cdr().string("x" * 800).done(), time_ns)
    return {}


def fed(bag: str, seconds: float) -> Figures:
    return _run(HeadlessRun(load_plan(ARENA), RecordingPaths(input_bag=bag)), seconds)


def large_map(folder: str, seconds: float) -> Figures:
    """A warehouse rover in 50 m of rooms, at 5 cm, with ragged walls as SLAM leaves them."""
    from PIL import Image

    random, cells = np.random.default_rng(2), np.zeros((1000, 1000), dtype=bool)
    for line in (*range(0, 1000, 125), 998):
        cells[line : line + 2] = cells[:, line : line + 2] = True
    for line in range(125, 1000, 125):
        for door in range(50, 1000, 125):
            cells[line : line + 2, door : door + 24] = cells[door : door + 24, line : line + 2] = (
                False
            )
    cells |= (np.roll(cells, 1, 0) | np.roll(cells, 1, 1)) & (random.random(cells.shape) < 0.05)
    Image.fromarray(np.where(cells, 0, 254).astype(np.uint8)).save(f"{folder}/map.pgm")
    Path(folder, "map.yaml").write_text(
        "{image: map.pgm, resolution: 0.05, origin: [-25, -25, 0], negate: 0, "
        "occupied_thresh: 0.65, free_thresh: 0.196}"
    )
    path = ROOT / "config/warehouse/simulation.yaml"
    manifest = YAML(typ="safe").load(path)
    overrides = {
        "model.map": f"{folder}/map.yaml",
        "robots": [manifest["robots"][0] | {"pose": {"xyz_m": [3, 2, 0]}}],
        "devices": [device for device in manifest["devices"] if device.get("robot") == "amr1"],
        "inputs": [{"at_s": 0, "device": "base1", "value": {"vx_mps": 0.45, "wz_radps": 0.385}}],
    }
    plan = load_plan(path, overrides=overrides)
    boxes = int(plan.model.body("map").geomnum[0])
    return _run(HeadlessRun(plan, RecordingPaths()), seconds) | {
        "cells": int(cells.sum()),
        "boxes": boxes,
    }
