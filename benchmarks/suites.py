"""Each suite runs its workloads, and gives rows that hold a ratio against its target."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ruamel.yaml import YAML

from . import gazebo
from .fleets import fleets
from .gazebo import NO_GAZEBO
from .harness import (
    ARENA,
    ARENA_ROS,
    DEMO,
    FLAT,
    ROOT,
    Figures,
    Row,
    job,
    measure,
    medians,
    node_command,
    python,
    run_for_cpu,
    started,
)
from .projects import projects
from .scenarios import scenarios
from .sensors import sensors
from .stack import stack

NOISE = 1.05  # What is meant to be equal may measure this much more.


def _speeds(name: str, cost: float, other_cost: float, target: float) -> Row:
    detail = f"{1 / cost:.1f} against {1 / other_cost:.1f} times real time"
    return Row(name, detail, other_cost / cost, target)


def unpaced(folder: Path, repeats: int) -> Iterator[Row]:
    for name, manifest, target in (("arena", ARENA, 0.85), ("demo", DEMO, 0.6)):
        (cost,) = medians(repeats, job("headless.unpaced", manifest))
        yield _speeds(f"the {name}, unpaced / bare MuJoCo", cost["ours"], cost["bare"], target)


def start_up(folder: Path, repeats: int) -> Iterator[Row]:
    def cpu_of(*arguments: object) -> Figures:
        return {"cpu_s": run_for_cpu([sys.executable, *arguments])[0]}

    demo = partial(cpu_of, "-m", "fibril_sim_py.cli.main", "run", DEMO, "--duration", 0.002)
    ours, bare = medians(5 * repeats, demo, partial(cpu_of, "-c", "import mujoco"))
    detail = f"{ours['cpu_s']:.2f} against {bare['cpu_s']:.2f} s"
    ratio = ours["cpu_s"] / bare["cpu_s"]
    yield Row("CPU to start the demo / `import mujoco`", detail, ratio, 1.7, False)


def flat_out(folder: Path, repeats: int) -> Iterator[Row]:
    def with_subscriber(command: list[str], seconds: float, is_ours: bool) -> Figures:
        with started(command):
            return measure("live.flat_out", seconds, is_ours)

    node = node_command(
        manifest_path=ARENA,
        ros_config_path=ARENA_ROS,
        realtime_factor=".inf",
        start_paused=True,
        duration_s=60,
    )
    workloads = [
        partial(with_subscriber, node, 60, True),
        partial(with_subscriber, python("timer_loop.main", 1e-6, True, 10), 10, False),
    ]
    if gazebo.is_installed():
        workloads += [
            partial(gazebo.measure_gazebo, gazebo.arena(folder), 5, "/scan"),
            partial(gazebo.measure_gazebo, gazebo.arena(folder, ""), 15, "/odom"),
        ]
    ours, by_hand, *peers = medians(repeats, *workloads)
    yield gazebo.beside("full speed over DDS / Gazebo with lidar", ours, peers[:1], 28)
    yield gazebo.beside("full speed over DDS / Gazebo without lidar", ours, peers[1:], 7)
    yield gazebo.beside("full speed over DDS / rclpy timer loop", ours, [by_hand], None)
    yield Row(
        "messages lost at full speed, in the worst round",
        "of 20,399, at a subscriber in another process",
        ours["worst_lost"],
        0,
        False,
    )


def paced(folder: Path, repeats: int) -> Iterator[Row]:
    commands = (
        node_command(manifest_path=ARENA, ros_config_path=ARENA_ROS),
        python("timer_loop.main", 1e-3, False, 1e6),
    )
    workloads = [job("live.paced", command, 5) for command in commands]
    if gazebo.is_installed():
        workloads.append(
            partial(gazebo.measure_gazebo, gazebo.arena(folder, paced=True), 5, "/scan")
        )
    ours, by_hand, *peer = medians(repeats, *workloads)
    for key, name, unit in (
        ("cpu", "CPU", "s per simulated s"),
        ("mib", "peak memory", "MiB"),
        ("first_scan_s", "time to first scan", "s"),
    ):
        detail = (
            f"{ours[key]:.3g} against {peer[0][key]:.3g} {unit}"
            if peer
            else f"{ours[key]:.3g} {unit}; {NO_GAZEBO}"
        )
        yield Row(
            f"paced {name} / Gazebo",
            detail,
            ours[key] / peer[0][key] if peer else None,
            1 / 3,
            False,
        )
    detail = f"{ours['cpu']:.3g} against {by_hand['cpu']:.3g} s per simulated s"
    yield Row("paced CPU / rclpy timer loop", detail, ours["cpu"] / by_hand["cpu"])


def steadiness(folder: Path, repeats: int) -> Iterator[Row]:
    senders = (
        node_command(manifest_path=ARENA, ros_config_path=ARENA_ROS),
        python("live.sleep_loop"),
    )
    ours, loop = medians(repeats + 2, *(job("live.lateness", sender, 4) for sender in senders))
    detail = f"{ours['p99_s'] * 1e6:.0f} against {loop['p99_s'] * 1e6:.0f} µs"
    yield Row(
        "lateness at a subscriber, 99th percentile / sleep loop",
        detail,
        ours["p99_s"] / loop["p99_s"],
        2,
        False,
    )
    (busy,) = medians(repeats, job("live.beside_a_busy_thread", 5))
    yield Row(
        "real-time factor beside a busy thread",
        "a Python thread in the node's process",
        busy["speed"],
        0.99,
    )


def scaling(folder: Path, repeats: int) -> Iterator[Row]:
    (cost,) = medians(repeats, job("headless.scaling"))
    for name, key, work in (("beams", "dense", 1), ("duration", "long", 10)):
        detail = f"{cost[key] * 1e3:.1f} against {cost['short'] * 1e3:.1f} ms per simulated s"
        yield Row(
            f"time for ten times the {name}",
            detail,
            work * cost[key] / cost["short"],
            10 * NOISE,
            False,
        )
    short, long = (measure("headless.recorded", seconds, None, None) for seconds in (30, 300))
    yield _memory("memory for ten times the duration", long, short)
    (large,) = medians(repeats, job("headless.large_map", folder, 10))
    yield Row(
        "real-time factor on a 50 m map",
        f"{large['cells']:.0f} wall cells in {large['boxes']:.0f} boxes",
        large["speed"],
        5,
    )


def _memory(name: str, long: Figures, short: Figures) -> Row:
    return Row(
        name,
        f"{long['mib']:.0f} against {short['mib']:.0f} MiB",
        long["mib"] / short["mib"],
        FLAT,
        False,
    )


def recording(folder: Path, repeats: int) -> Iterator[Row]:
    trace, bag, commands = folder / "run.mcap", folder / "bag", folder / "commands"
    (cost,) = medians(repeats, job("headless.tracing", trace))
    yield _speeds("speed with a trace / without", cost["traced"], cost["plain"], 0.9)
    runs = []
    for seconds in (60, 600):
        measure("headless.add_commands", commands, seconds)
        written = measure("headless.recorded", seconds, trace, bag)
        runs.append(
            (
                written,
                measure("headless.replayed", trace),
                measure("headless.fed", commands, seconds),
            )
        )
    sizes = trace.stat().st_size, sum(file.stat().st_size for file in bag.iterdir())
    yield Row(
        "size of a trace / its bag",
        f"{sizes[0] / 1e6:.2f} against {sizes[1] / 1e6:.0f} MB, for ten minutes",
        sizes[0] / sizes[1],
        0.02,
        False,
    )
    view = measure("headless.sought", trace)
    yield Row(
        "slowest seek in a view of ten minutes / a second",
        f"{view['seek_s'] * 1e3:.1f} ms in the server, after {view['opening_s']:.0f} s to open",
        view["seek_s"],
        1,
        False,
    )
    for name, short, long in zip(("recording", "replaying", "feeding a bag"), *runs, strict=True):
        yield _memory(f"memory {name} ten times as long", long, short)


def large_samples(folder: Path, repeats: int) -> Iterator[Row]:
    from fibril_sim_py.ros.dispatcher import MAX_HELD_BYTES
    from fibril_sim_py.ros.topics.publishers import MAX_HISTORY_BYTES
    from fibril_sim_py.runtime.frame_queue import MAX_BYTES

    small, large = (measure("large.stalled", folder, size, 60) for size in (100, 2_000_000))
    limits_mib = (MAX_BYTES + MAX_HELD_BYTES + MAX_HISTORY_BYTES) / 2**20
    yield Row(
        "extra memory for 2 MB samples / the byte limits",
        f"{large['mib']:.0f} against {small['mib']:.0f} MiB, with limits of {limits_mib:.0f} MiB",
        (large["mib"] - small["mib"]) / limits_mib,
        FLAT,
        False,
    )


def latency(folder: Path, repeats: int) -> Iterator[Row]:
    server = f"bench-{os.getpid()}"
    manifest = {
        "version": 1,
        "robots": [
            {
                "id": "r",
                "path": str(ROOT / "config/joints/cart.urdf"),
                "base": "fixed",
                "pose": {"xyz_m": [0, 0, 1]},
            }
        ],
        "runtime": {"timestep_s": 0.001, "server_name": server},
        "devices": [
            {
                "id": "drive",
                "type": "fibril_sim/joint_drive",
                "config": {"joints": ["wheel_joint"], "mode": "effort"},
            },
            {"id": "joints", "type": "fibril_sim/joint_state", "config": {"rate_hz": 1000}},
        ],
    }
    YAML(typ="safe").dump(manifest, folder / "latency.yaml")
    with started(node_command(manifest_path=folder / "latency.yaml")):
        ipc, dds = medians(
            repeats, job("live.ipc_latency", server, 600), job("live.dds_latency", 600)
        )
    for key, name in (("median_s", "median"), ("p99_s", "99th percentile")):
        detail = f"{ipc[key] * 1e3:.2f} against {dds[key] * 1e3:.2f} ms"
        yield Row(
            f"command-to-output latency, {name}, IPC / DDS",
            detail,
            ipc[key] / dds[key],
            1 if name == "median" else None,
            False,
        )
    yield Row("median IPC latency, in physics steps", "of 1 ms", ipc["median_s"] / 0.001, 2, False)


SUITES = {
    f.__name__: f
    for f in (
        unpaced,
        start_up,
        flat_out,
        paced,
        steadiness,
        fleets,
        scaling,
        recording,
        large_samples,
        sensors,
        scenarios,
        projects,
        stack,
        latency,
    )
}
