"""Converts Gazebo's ray sensors into a planar lidar, a 3D lidar or a range finder."""

import math
from typing import NamedTuple

from ..core.math import rotations
from ..core.math.rotations import Transform
from ..model.sdf.nodes import Node
from .draft import Keys
from .item import Item, Topic
from .mounted import Mounted
from .noise import deviation

_USUAL_HZ = 10
_ALL_BITS = 0xFFFFFFFF
_ROS1_TYPES = {"classic/range": "Range", "classic/blocklaser": "PointCloud2"}


class _Fan(NamedTuple):
    """Describes the beams along one axis of a scan: their number, and the first and last angle."""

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

    @property
    def fov_rad(self) -> float:
        """Give the width of a range finder's cone along this axis, which is 0 for one beam."""
        return min(abs(self.span_rad), 3.14159) if self.beams > 1 else 0.0


def convert_lidar(mounted: Mounted) -> None:
    """Add a scan, a point cloud or both, according to what the sensor sent to ROS."""
    lidar = _Lidar(mounted)
    if tags := mounted.tags:
        is_flat = tags.kind in ("classic/laser", "classic/gpulaser")
        default_kind = _ROS1_TYPES.get(tags.kind, "LaserScan" if is_flat else "")
        kind = tags.text("output_type") or default_kind
        topic = Topic(mounted.item.classic_topic(tags, "~/out", "topic_name"), kind)
        if kind.endswith("PointCloud"):
            mounted.item.note("its PointCloud is a PointCloud2 here")
        if kind.endswith(("LaserScan", "Range")):
            lidar.add_scan(topic)
        else:
            lidar.add_cloud(topic)
        return
    # A route belongs to the next device that is added, so the scan comes before the next lookup.
    scan = mounted.gz_topic("/scan", "LaserScan|Range")
    if scan.is_bridged:
        lidar.add_scan(scan)
    points = mounted.gz_topic("/scan", "PointCloud2", "/points")
    if points.is_bridged:
        lidar.add_cloud(points)
    if scan.is_bridged or points.is_bridged:
        return
    if lidar.rings.beams == 1:
        lidar.add_scan(scan)
    else:
        lidar.add_cloud(points)


def convert_sonar(mounted: Mounted) -> None:
    sonar = mounted.node.part("sonar")
    range_max_m = sonar.number("max", 1.0)
    down = Transform(quat_wxyz=rotations.from_rpy((0, math.pi / 2, 0)))  # It looks along -Z.
    config = mounted.config(_USUAL_HZ, mounted.sensor.pose @ down) | {
        "fov_rad": 2 * math.atan2(sonar.number("radius", 0.5), range_max_m),
        "range_min_m": sonar.number("min") or None,
        "range_max_m": range_max_m,
    }
    mounted.item.add(mounted.name, "range", config, **mounted.bridge("/sonar", "Range"))


def _masked_links(item: Item, ray: Node) -> list[str] | None:
    """Give the links whose visuals a sensor's `<visibility_mask>` hides from it."""

    def bits(node: Node, path: str) -> int:
        try:
            return int(node.text(path) or str(_ALL_BITS), 0)
        except ValueError:
            raise node.error(f"<{path}> must be a whole number") from None

    mask = bits(ray, "visibility_mask")
    hidden = []
    for holder in item.draft.holders:
        for name, nodes in holder.links.items():
            flagged = [v for node in nodes for v in node.children("visual")]
            if len(nodes) > 1:  # In a URDF, <gazebo> gives the flags of all the link's visuals.
                flagged = [v for v in flagged if v.child("visibility_flags")]
            are_seen = {bool(bits(visual, "visibility_flags") & mask) for visual in flagged}
            if are_seen == {False}:
                hidden.append(holder.full_name(name))
            elif False in are_seen:
                item.note(f'it sees all of "{name}", though its <visibility_mask> hides a part')
    return hidden or None


class _Lidar:
    """Reads the geometry of a ray sensor, and adds the devices that stand for it."""

    def __init__(self, mounted: Mounted) -> None:
        self._mounted = mounted
        self._item = mounted.item
        ray = mounted.node.part("lidar", "ray")
        self._columns = _Fan.of(ray.part("scan/horizontal"), 640)
        self.rings = _Fan.of(ray.part("scan/vertical"), 1)
        noise_m = mounted.tags.number("gaussian_noise") if mounted.tags else 0.0
        self._range_keys: Keys = {
            "range_min_m": ray.number("range/min") or None,
            "range_max_m": ray.number("range/max"),
            "range_noise_m": deviation(self._item, ray.part("noise")) or noise_m or None,
        }

        # Classic's ray meets collisions. Every other type is rendered, and meets visuals.
        is_physical = bool(mounted.tags) and mounted.node.attribute("type") in ("ray", "lidar")
        self._range_keys["sees_collisions"] = is_physical or None
        self._range_keys["see_through"] = None if is_physical else _masked_links(self._item, ray)

        # Gazebo's beams start at the minimum range, and so pass through what is nearer.
        range_min_m = ray.number("range/min")
        self._beam_keys: Keys = {
            "rolling": False,
            "housing_m": range_min_m if range_min_m > 0.01 else None,
        }

    def add_scan(self, topic: Topic) -> None:
        """Add a planar lidar, or a range finder if the topic is a Range or there is one beam."""
        columns = self._columns
        beams, first_rad, last_rad = columns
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
        self._add("planar_lidar", angles | self._range_keys | self._beam_keys, topic)

    def add_cloud(self, topic: Topic) -> None:
        columns = self._columns
        rings = self.rings
        is_whole = columns.span_rad >= math.tau - 1e-6
        if is_whole:
            self._item.note("it spans a whole turn, so its columns are spread with none twice")
        # A single ring is level. Multiplying by 0 keeps the sign of the angle.
        elevation_scale = 1 if rings.beams > 1 else 0
        layout = {
            "columns": columns.beams,
            "rings": rings.beams,
            "azimuth_min_rad": columns.first_rad or None,
            "azimuth_max_rad": None if is_whole else columns.last_rad,
            "elevation_min_rad": max(rings.first_rad, -1.5707963) * elevation_scale,
            "elevation_max_rad": min(rings.last_rad, 1.5707963) * elevation_scale,
        }
        self._add("lidar_3d", layout | self._range_keys | self._beam_keys, topic)

    def _add_range(self, topic: Topic) -> None:
        tags = self._mounted.tags
        if not topic.ros_type.endswith("Range"):
            self._item.note("it has one beam, so its topic is a sensor_msgs/Range here")
        radiation = tags.text("radiation_type", "radiation").lower() if tags else ""
        horizontal_rad = self._columns.fov_rad
        vertical_rad = self.rings.fov_rad
        keys = {
            "fov_rad": horizontal_rad,
            "fov_vertical_rad": None if vertical_rad == horizontal_rad else vertical_rad,
            "radiation": None if radiation == "ultrasound" else "infrared",
        }
        self._add("range", keys | self._range_keys, topic)

    def _add(self, kind: str, keys: Keys, topic: Topic) -> None:
        mounted = self._mounted
        self._item.add(
            mounted.name, kind, mounted.config(_USUAL_HZ) | keys, **mounted.keys_for(topic)
        )
