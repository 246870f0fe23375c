"""Fleets of rovers: unpaced, live, and as they grow."""

import copy
import json
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import mujoco

from fibril_sim_py.core.instance import session_of

from . import rovers
from .harness import Figures, Row, job, medians, node_command, started
from .headless import Stepper, take_turns

_TURN_S, _TURNS, _LIVE_S = 0.1, 20, 5


def overheads(manifests: dict[str, str]) -> Figures:
    """By the number of robots, the wall time of a simulated second, and of as many `mj_step`s."""
    instances = {int(n): rovers.commanded(path, int(n)) for n, path in manifests.items()}
    turns: dict[str, tuple[Stepper, float]] = {}
    for n, instance in instances.items():
        rovers.advance(instance, 5 * _TURN_S)
        physics = session_of(instance).physics
        turns[f"all{n}"] = partial(rovers.advance, instance), _TURN_S
        turns[f"step{n}"] = partial(_step, physics.model, copy.copy(physics.data)), _TURN_S
    return take_turns(_TURNS, turns)


def _step(model: mujoco.MjModel, data: mujoco.MjData, seconds: float) -> None:
    mujoco.mj_step(model, data, round(seconds / model.opt.timestep))


def live(manifest: str, robots: int) -> Figures:
    """Takes each scan and each odometry message, and answers each scan with a command."""
    from geometry_msgs.msg import Twist
    from nav_msgs.msg import Odometry
    from rclpy.experimental import EventsExecutor
    from sensor_msgs.msg import LaserScan
    from std_srvs.srv import Trigger

    from fibril_sim_py.messages.cdr import Cdr, packed
    from fibril_sim_py.ros.env.context import private_node

    scans, fixes = [0] * robots, [0] * robots

    def answer(robot: int, base: Any, _: bytes) -> None:
        scans[robot] += 1
        forwards, turning = rovers.twist(robot, scans[robot] / rovers.SCAN_HZ)
        base.publish(Cdr().doubles(packed(forwards, 0, 0, 0, 0, turning)).done())

    def count(robot: int, _: bytes) -> None:
        fixes[robot] += 1

    def until(condition: Any) -> float:
        deadline_s = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline_s, f"only {min(scans)} scans came from each robot"
            executor.spin_once(0.1)
        return time.monotonic()

    def has_heard(seconds: int) -> bool:
        last_scans, last_fixes = seconds * rovers.SCAN_HZ - 1, seconds * rovers.ODOMETRY_HZ
        return fixes[-1] >= last_fixes and min(scans) >= last_scans and min(fixes) >= last_fixes

    command = node_command(manifest_path=manifest, realtime_factor=".inf", start_paused=True)
    with private_node("subscriber", []) as node, started(command):
        for robot in range(robots):
            base = node.create_publisher(Twist, f"r{robot}/cmd_vel", 10)
            for kind, name, take in (
                (LaserScan, "scan", partial(answer, robot, base)),
                (Odometry, "odom", partial(count, robot)),
            ):
                node.create_subscription(kind, f"r{robot}/{name}", take, 1000, raw=True)
        (executor := EventsExecutor(context=node.context)).add_node(node)
        play = node.create_client(Trigger, "fibril_simulation/play")
        until(play.service_is_ready)
        until(play.call_async(Trigger.Request()).done)
        first_s, last_s = (until(partial(has_heard, seconds)) for seconds in (1, 1 + _LIVE_S))
    return {"speed": _LIVE_S / (last_s - first_s)}


def fleets(folder: Path, repeats: int) -> Iterator[Row]:
    paths = {n: rovers.write_fleet(folder, n) for n in (10, 50, 100, 500)}
    (cost,) = medians(repeats, job("fleets.overheads", {n: paths[n] for n in (10, 100)}))
    few_ms, many_ms = ((cost[f"all{n}"] - cost[f"step{n}"]) / n * 1e3 for n in (10, 100))
    detail = f"{many_ms:.1f} against {few_ms:.1f} ms per robot and simulated s"
    yield Row("overhead per rover, 100 rovers / 10", detail, many_ms / few_ms, 1.2, False)
    for n, target in ((10, 1), (100, None)):
        detail = f"MuJoCo's step alone: {1 / cost[f'step{n}']:.2f}"
        yield Row(f"real-time factor of {n} rovers", detail, 1 / cost[f"all{n}"], target)

    light = json.loads(paths[100].read_text()) | {"physics": {"contacts": "mujoco"}}
    (soft := paths[100].with_name("soft.yaml")).write_text(json.dumps(light))
    for path, name, target in ((paths[100], "", 1), (soft, ", MuJoCo's own contacts", None)):
        (ours,) = medians(repeats if target else 1, job("fleets.live", path, 100))
        detail = "every scan and odometry taken"
        yield Row(f"real-time factor of 100 rovers, live{name}", detail, ours["speed"], target)

    (load,) = medians(repeats, job("rovers.load", paths[50], paths[500]))
    detail = f"{load['many_s']:.1f} against {load['few_s']:.2f} s"
    yield Row("CPU to load 500 rovers / 50", detail, load["many_s"] / load["few_s"], 12, False)
