"""A fleet as users run it: the demo's URDF rovers in a map, each commanded all the time."""

import json
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from ruamel.yaml import YAML

from fibril_sim_py import ExternalInput, SimulationInstance, TwistCommand, load_plan

from .harness import ROOT, Figures

COMMAND_HZ, SCAN_HZ, ODOMETRY_HZ = 10, 10, 50
_DEMO = ROOT / "config/demo"
_CELL_M, _BAY_M, _BAYS_IN_A_ROOM = 0.05, 2.0, 5


def _write_map(folder: Path, rooms: int) -> None:
    """Rooms of 10 m, with a door in each inner wall."""
    side = round(_BAYS_IN_A_ROOM * _BAY_M / _CELL_M)
    wall = np.arange(rooms * side + 2) % side < 2
    door = (np.arange(len(wall)) - side // 2) % side < 24
    cells = wall[:, np.newaxis] & ~door
    cells[:2] = cells[-2:] = True
    Image.fromarray(np.where(cells | cells.T, 0, 254).astype(np.uint8)).save(folder / "map.pgm")
    settings = {"image": "map.pgm", "resolution": _CELL_M, "origin": [0, 0, 0], "negate": 0}
    settings |= {"occupied_thresh": 0.65, "free_thresh": 0.196}
    (folder / "map.yaml").write_text(json.dumps(settings))


def write_fleet(folder: Path, robots: int) -> Path:
    """Each rover has a bay of its own to circle in, and the demo's lidar, IMU and odometry."""
    (folder := folder / f"fleet{robots}").mkdir(exist_ok=True)
    across = math.ceil(math.sqrt(robots))
    _write_map(folder, math.ceil(across / _BAYS_IN_A_ROOM))
    demo = YAML(typ="safe").load(_DEMO / "simulation.yaml")
    devices = [device for device in demo["devices"] if device["id"] != "joints"]
    manifest: dict[str, Any] = {"version": 1, "model": {"map": "map.yaml"}}
    manifest |= {"robots": [], "devices": []}
    for index in range(robots):
        name, (row, column) = f"r{index}", divmod(index, across)
        pose = {"xyz_m": [(column + 0.5) * _BAY_M, (row + 0.3) * _BAY_M, 0]}
        robot = {"id": name, "namespace": name, "path": str(_DEMO / "rover.urdf"), "pose": pose}
        manifest["robots"].append(robot)
        manifest["devices"] += [d | {"id": f"{name}_{d['id']}", "robot": name} for d in devices]
    (path := folder / "simulation.yaml").write_text(json.dumps(manifest))
    return path


def twist(robot: int, time_s: float) -> tuple[float, float]:
    """Forwards and turning, on a circle of 0.45 m, at a speed that never stops changing."""
    speed_mps = 0.3 + 0.1 * math.sin(time_s + robot)
    return speed_mps, speed_mps / 0.45


def commands(robots: int) -> Iterator[ExternalInput]:
    """The robots take turns, as their own controllers would."""
    for count in range(sys.maxsize):
        robot, due_ns = count % robots, count * 10**9 // (robots * COMMAND_HZ)
        forwards, turning = twist(robot, due_ns / 1e9)
        payload = TwistCommand(forwards, 0, turning)
        yield ExternalInput(f"r{robot}_base", "fibril_sim/twist_command/v1", payload, due_ns)


def commanded(manifest: str | Path, robots: int) -> SimulationInstance:
    instance = SimulationInstance(load_plan(manifest))
    instance.enqueue_stream(commands(robots))
    return instance


def advance(instance: SimulationInstance, seconds: float) -> None:
    for _ in range(round(seconds * 1e9 / instance.plan.timestep_ns)):
        instance.step()
        instance.drain_device_outputs()


def load(few: str, many: str) -> Figures:
    """The CPU time of one load of each. The small fleet is loaded five times on either side."""

    def cpu_s(manifest: str, times: int) -> float:
        started_s = time.process_time()
        for _ in range(times):
            SimulationInstance(load_plan(manifest))
        return (time.process_time() - started_s) / times

    cpu_s(few, 1)  # This leaves the time of imports out.
    before_s, many_s, after_s = cpu_s(few, 5), cpu_s(many, 1), cpu_s(few, 5)
    return {"few_s": (before_s + after_s) / 2, "many_s": many_s}
