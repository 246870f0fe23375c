"""Gazebo's ray sensors as a planar lidar, a 3D lidar or a range finder."""

import math
from typing import NamedTuple

from ..core.math import rotations
from ..core.math.rotations import Transform
from ..model.sdf.nodes import Node
from .draft import Keys
from .item import Topic
from .mounted import Mounted
from .noise import deviation

_USUAL_HZ = 10
_ROS1_TYPES = {"classic/range": "Range", "classic/blocklaser": "PointCloud2"}


class _Fan(NamedTuple):
    beams: int
    first_rad: float
    last_rad: float

    @classmethod
    def of(cls, node: Node, usual: int) -> "_Fan":
        beams = round(node.number("samples", usual) * (node.number("resolution", 1.0) or 1.0))
        return cls(max(beams, 1), node.number("min_angle"), node.number("max_angle"))

    @property
    def span_rad(self) -> float:
        return self.last_rad - self.first_rad


def convert_lidar(mounted: Mounted) -> None:
    lidar = _Lidar(mounted)
    if tags := mounted.tags:
        is_flat = tags.kind in ("classic/laser", "classic/gpulaser")
        kind = tags.text("output_type") or _ROS1_TYPES.get(tags.kind, "LaserScan" * is_flat)
        topic = Topic(mounted.item.classic_topic(tags, "~/out", "topic_name"), kind)
        if kind.endswith("PointCloud"):
            mounted.item.note("its PointCloud is a PointCloud2 here")
        (lidar.add_scan if kind.endswith(("LaserScan", "Range")) else lidar.add_cloud)(topic)
        return
    scan = mounted.gz_topic("/scan", "LaserScan|Range")
    points = mounted.gz_topic("/scan", "PointCloud2", "/points")
    is_flat = lidar.rings.beams == 1
    if scan.is_bridged or (is_flat and not points.is_bridged):
        lidar.add_scan(scan)
    if points.is_bridged or not (is_flat or scan.is_bridged):
        lidar.add_cloud(points)


def convert_sonar(mounted: Mounted) -> None:
    sonar = mounted.node.part("sonar")
    most_m = sonar.number("max", 1.0)
    down = Transform(quat_wxyz=rotations.from_rpy((0, math.pi / 2, 0)))  # It looks along -Z.
    config = mounted.config(_USUAL_HZ, mounted.sensor.pose @ down) | {
        "fov_rad": 2 * math.atan2(sonar.number("radius", 0.5), most_m),
        "range_min_m": sonar.number("min") or None,
        "range_max_m": most_m,
    }
    mounted.item.add(mounted.name, "range", config, **mounted.bridge("/sonar", "Range"))


class _Lidar:
    def __init__(self, mounted: Mounted) -> None:
        self._mounted, self._item, ray = mounted, mounted.item, mounted.node.part("lidar", "ray")
        self._columns = _Fan.of(ray.part("scan/horizontal"), 640)
        self.rings = _Fan.of(ray.part("scan/vertical"), 1)
        noise_m = mounted.tags.number("gaussian_noise") if mounted.tags else 0.0
        self._ranges: Keys = {
            "range_min_m": ray.number("range/min") or None,
            "range_max_m": ray.number("range/max"),
            "range_noise_m": deviation(self._item, ray.part("noise")) or noise_m or None,
        }

        # Gazebo's beams start at the least range, and so pass through what is nearer.
        least_m = ray.number("range/min")
        self._instant: Keys = {"rolling": False, "housing_m": least_m if least_m > 0.01 else None}

    def add_scan(self, topic: Topic) -> None:
        beams, first_rad, last_rad = columns = self._columns
        if topic.ros_type.endswith("Range") or beams == 1:
            return self._add_range(topic)
        if columns.span_rad >= math.tau - 1e-6:
            last_rad = first_rad + math.tau * (1 - 1 / beams)
            self._item.note(
                "it spans a whole turn, which would measure one direction twice, so its last beam "
                f"is at {last_rad:.5f} rad"
            )
        if self.rings.beams > 1:
            self._item.note("its LaserScan is level, where Gazebo gives the middle ring")
        angles = {"beams": beams, "angle_min_rad": first_rad, "angle_max_rad": last_rad}
        self._add("planar_lidar", angles | self._ranges | self._instant, topic)

    def add_cloud(self, topic: Topic) -> None:
        columns, rings = self._columns, self.rings
        is_whole = columns.span_rad >= math.tau - 1e-6
        if is_whole:
            self._item.note("it spans a whole turn, so its columns are spread with none twice")
        layout = {
            "columns": columns.beams,
            "rings": rings.beams,
            "azimuth_min_rad": columns.first_rad or None,
            "azimuth_max_rad": None if is_whole else columns.last_rad,
            "elevation_min_rad": max(rings.first_rad, -1.5707963) * (rings.beams > 1),
            "elevation_max_rad": min(rings.last_rad, 1.5707963) * (rings.beams > 1),
        }
        self._add("lidar_3d", layout | self._ranges | self._instant, topic)

    def _add_range(self, topic: Topic) -> None:
        tags = self._mounted.tags
        if not topic.ros_type.endswith("Range"):
            self._item.note("it has one beam, so its topic is a sensor_msgs/Range here")
        radiation = tags.text("radiation_type", "radiation").lower() if tags else ""
        fans = self._columns, self.rings
        level_rad, upright_rad = (min(abs(f.span_rad), 3.14159) * (f.beams > 1) for f in fans)
        keys = {
            "fov_rad": level_rad,
            "fov_vertical_rad": None if upright_rad == level_rad else upright_rad,
            "radiation": None if radiation == "ultrasound" else "infrared",
        }
        self._add("range", keys | self._ranges, topic)

    def _add(self, kind: str, keys: Keys, topic: Topic) -> None:
        mounted = self._mounted
        self._item.add(
            mounted.name, kind, mounted.config(_USUAL_HZ) | keys, **mounted.keys_for(topic)
        )
