"""A depth camera and a 3D lidar, each in place of the arena's lidar, beside Gazebo's."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from . import gazebo
from .harness import (
    ARENA,
    FLAT,
    Figures,
    Row,
    job,
    measure,
    medians,
    memory_mib,
    node_command,
    started,
)

_GZ_SENSOR = """<sensor name="s" type="{}"><pose>0 0 0.15 0 0 0</pose><topic>s</topic>
  <update_rate>{}</update_rate><always_on>1</always_on>{}</sensor>"""


class _Sensor(NamedTuple):
    name: str
    kind: str
    config: dict[str, Any]
    topics: dict[str, str]
    in_gazebo: str
    gazebo_topics: tuple[str, ...]
    target: float


_SENSORS = (
    _Sensor(
        "640 by 480 RGB-D",
        "camera",
        {"rate_hz": 15, "width": 640, "height": 480, "fov_horizontal_rad": 1.2}
        | {"images": ["color", "depth"], "range_max_m": 30},
        {"s/image_raw": "Image", "s/depth/image_raw": "Image"},
        _GZ_SENSOR.format(
            "rgbd_camera",
            15,
            "<camera><horizontal_fov>1.2</horizontal_fov><clip><near>0.05</near><far>30</far></clip>"
            "<image><width>640</width><height>480</height></image></camera>",
        ),
        ("/s/image", "/s/depth_image"),
        1.5,
    ),
    _Sensor(
        "32 by 1024 lidar",
        "lidar_3d",
        {"rate_hz": 10, "preset": "os1_32", "range_min_m": 0.05, "range_max_m": 30},
        {"points": "PointCloud2"},
        _GZ_SENSOR.format(
            "gpu_lidar",
            10,
            "<lidar><range><min>0.05</min><max>30</max></range><scan><horizontal><samples>1024"
            "</samples><min_angle>-3.1416</min_angle><max_angle>3.1355</max_angle></horizontal>"
            "<vertical><samples>32</samples><min_angle>-0.3927</min_angle><max_angle>0.3927"
            "</max_angle></vertical></scan></lidar>",
        ),
        ("/s/points",),
        5,
    ),
)


def take_all(
    command: list[str],
    topics: dict[str, str],
    rate_hz: float,
    seconds: float,
    also: dict[str, str] | None = None,
) -> Figures:
    """The node's speed after its first second, and its memory after a tenth of the time and all.

    `topics` come at `rate_hz`. `also` gives further topics to take, with their full types.
    """
    from rclpy.experimental import EventsExecutor

    from fibril_sim_py.messages.definitions import message_class
    from fibril_sim_py.ros.env.context import private_node

    counts = dict.fromkeys(topics, 0)

    def count(topic: str, _: bytes) -> None:
        counts[topic] += 1

    with private_node("subscriber", []) as node, started(command) as simulation:
        for topic, kind in topics.items():
            message = message_class(f"sensor_msgs/msg/{kind}")
            node.create_subscription(message, topic, partial(count, topic), 1000, raw=True)
        for topic, kind in (also or {}).items():
            node.create_subscription(message_class(kind), topic, lambda _: None, 1000, raw=True)
        (executor := EventsExecutor(context=node.context)).add_node(node)
        marks = []
        for time_s in (1, 1 + seconds / 10, 1 + seconds):
            while min(counts.values()) < time_s * rate_hz:
                assert simulation.poll() is None
                executor.spin_once(1)
            marks.append((time.monotonic(), memory_mib(simulation.pid)))
    speed = seconds / (marks[2][0] - marks[0][0])
    return {"speed": speed, "early_mib": marks[1][1], "mib": marks[2][1]}


def sensors(folder: Path, repeats: int) -> Iterator[Row]:
    for sensor in _SENSORS:
        manifest = YAML(typ="safe").load(ARENA) | {
            "model": {"path": str(ARENA.with_suffix(".xml"))}
        }
        config = {"frame": "laser", **sensor.config}
        manifest["devices"][-1] = {"id": "s", "type": f"fibril_sim/{sensor.kind}", "config": config}
        YAML(typ="safe").dump(manifest, folder / "sensor.yaml")
        command = node_command(manifest_path=folder / "sensor.yaml", realtime_factor=".inf")
        arguments = "sensors.take_all", command, sensor.topics, config["rate_hz"]
        workloads = [job(*arguments, 10)]
        if gazebo.is_installed():
            world = gazebo.arena(folder, sensor.in_gazebo)
            workloads.append(partial(gazebo.measure_gazebo, world, 4, *sensor.gazebo_topics))
        ours, *peer = medians(repeats, *workloads)
        yield gazebo.beside(f"{sensor.name}, over DDS / Gazebo", ours, peer, sensor.target)
        yield Row(f"real-time factor with {sensor.name}", "at full speed", ours["speed"], 1)
        long = measure(*arguments, 60)
        detail = f"{long['mib']:.0f} against {long['early_mib']:.0f} MiB"
        ratio = long["mib"] / long["early_mib"]
        yield Row(f"memory with {sensor.name}, ten times as long", detail, ratio, FLAT, False)
