"""Workloads with no ROS graph. Each gives its own time, with start-up left out."""

import threading
import time
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from ruamel.yaml import YAML

from fibril_sim_py import ExternalInput, SimulationPlan, TwistCommand, load_plan
from fibril_sim_py.batch.run import BatchRun, run_to_end
from fibril_sim_py.ros.recording import Paths

from .harness import ARENA, ROOT, Figures, memory_mib

SCAN_STEPS, WHEEL_SPEEDS_RADPS = 25, (7.999, 10.001)


def fleet_plan(folder: str, robots: int, beams: int = 1081) -> SimulationPlan:
    """The arena, with its robot copied to places along the circle that it drives."""
    if robots == 1:
        return load_plan(ARENA, overrides={"devices.lidar.config.beams": beams})
    world = ET.parse(ARENA.with_name("arena.xml")).getroot()
    robot, scene = ET.Element("mujoco"), world.findall("worldbody")[0]
    ET.SubElement(robot, "worldbody").append(body := scene.findall("body")[0])
    robot.append(actuators := world.findall("actuator")[0])
    scene.remove(body)
    world.remove(actuators)
    for name, root in (("world", world), ("robot", robot)):
        ET.ElementTree(root).write(Path(folder, f"{name}.xml"))
    obstacles = np.array([g.get("pos", "").split()[:2] for g in scene.findall("geom")[5:]], float)
    grid = np.mgrid[-5.2:5.3:0.8, -5.2:5.3:0.8].reshape(2, -1).T
    places = [p.tolist() for p in grid if np.linalg.norm(obstacles - p, axis=1).min() > 0.75]
    manifest, names = YAML(typ="safe").load(ARENA), [f"r{index}" for index in range(robots)]
    # They turn on the spot, so that a crowd does not turn into a pile-up.
    overrides: dict[str, Any] = {
        "model.path": f"{folder}/world.xml",
        "robots": [
            {
                "id": name,
                "path": f"{folder}/robot.xml",
                "pose": {"xyz_m": [*places[i * len(places) // robots], 0]},
            }
            for i, name in enumerate(names)
        ],
        "devices": [
            d | {"id": f"{n}_{d['id']}", "robot": n} for n in names for d in manifest["devices"]
        ],
        "inputs": [{"at_s": 0, "device": f"{n}_base", "value": {"wz_radps": 0.385}} for n in names],
    }
    return load_plan(ARENA, overrides=overrides)


def bare(folder: str, seconds: float, robots: int = 1) -> Figures:
    """The limit: the same steps, and one `mj_multiRay` for each scan."""
    model = fleet_plan(folder, robots).model
    data, beams = mujoco.MjData(model), 1081
    data.ctrl[:] = np.tile(WHEEL_SPEEDS_RADPS if robots == 1 else (-1.001, 1.001), robots)
    sites = [i for i in range(model.nsite) if model.site(i).name.endswith("laser")]
    angles = np.radians(np.linspace(-135, 135, beams))
    local = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(beams)])
    geoms, distances = np.empty(beams, np.int32), np.empty(beams)
    started_s = time.perf_counter()
    for _ in range(round(seconds * 1000 / SCAN_STEPS)):
        for _ in range(SCAN_STEPS):
            mujoco.mj_step(model, data)
        for site in sites:
            rays, origin = (
                (local @ data.site_xmat[site].reshape(3, 3).T).ravel(),
                data.site_xpos[site],
            )
            mujoco.mj_multiRay(
                model, data, origin, rays, None, True, -1, geoms, distances, None, beams, 30
            )
    return _figures(started_s, seconds)


def _figures(started_s: float, seconds: float) -> Figures:
    wall_s = time.perf_counter() - started_s
    return {
        "wall_s": wall_s,
        "speed": seconds / wall_s,
        "cost": wall_s / seconds,
        "mib": memory_mib(),
    }


def _run(run: BatchRun, seconds: float) -> Figures:
    started_s = time.perf_counter()
    result = run_to_end(run, round(seconds * 1e9), threading.Event())
    assert result.outcome == "completed", result
    return _figures(started_s, seconds)


def ours(folder: str, seconds: float, robots: int = 1, beams: int = 1081) -> Figures:
    """The loop of `fibril-sim run`."""
    return _run(BatchRun(fleet_plan(folder, robots, beams), Paths()), seconds)


def recorded(seconds: float, trace: str | None, bag: str | None) -> Figures:
    """The arena with a new, arbitrary command twenty times a second."""
    run = BatchRun(load_plan(ARENA), Paths(bag, trace, overwrite=True))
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
    return _run(run, seconds)


def replayed(trace: str) -> Figures:
    from fibril_sim_py.trace import replay

    started_s, result = time.perf_counter(), replay(trace)
    assert result.identical, result
    return _figures(started_s, result.session_time_ns / 1e9)


def add_commands(bag: str, seconds: float) -> Figures:
    """Writes a bag of commands at 200 Hz, each beside a scan's worth of other data."""
    from fibril_sim_py.bag import Rosbag2Recorder
    from fibril_sim_py.ros.cdr import Cdr, packed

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
    return _run(BatchRun(load_plan(ARENA), Paths(input_bag=bag)), seconds)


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
    return _run(BatchRun(plan, Paths()), seconds) | {"cells": int(cells.sum()), "boxes": boxes}
