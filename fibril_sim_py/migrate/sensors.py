"""Chooses the converter for each type of `<sensor>`, and converts the simple ones."""

import math
import re
from collections.abc import Callable

from ..core.data.geodesy import Geodetic
from ..core.math.rotations import Transform
from ..model.sdf.attachments import Sensor, label
from ..model.sdf.nodes import Node
from .cameras import convert_camera
from .draft import Lost
from .item import Item
from .lidars import convert_lidar, convert_sonar
from .mounted import Mounted
from .noise import deviation, of_axes, three_axes
from .tags import Tags

_USUAL_HZ = 100
_M_PER_DEGREE = 111_320
# Gazebo takes horizontal GNSS noise as degrees. Above this it would be 100 m, which nobody means.
_MAX_NOISE_DEG = 1e-3


def convert_sensor(item: Item, sensor: Sensor, world: Node, geodetic: Geodetic | None) -> None:
    """Add the devices for a sensor, or raise `Lost` if it has no counterpart.

    In Gazebo Classic each of a sensor's ROS plugins has topics of its own, so each gives a device.
    """
    senders: list[Tags | None] = []
    for tags in map(Tags, sensor.node.children("plugin")):
        if tags.kind.startswith("classic/") or tags.text("topic_name"):
            senders.append(tags)
        else:
            item.draft.entry(label(tags.node), "a plugin in C++ cannot run here")
    kind = sensor.node.attribute("type")
    for mounted in (Mounted(item, sensor, sender) for sender in senders or [None]):
        if kind in ("gps", "navsat"):
            _convert_gnss(mounted, geodetic)
        elif kind == "magnetometer":
            _convert_magnetometer(mounted, world)
        elif kind == "imu":
            _convert_imu(mounted, geodetic)
        elif kind in _CONVERTERS:
            _CONVERTERS[kind](mounted)
        else:
            raise Lost("we have no such sensor")
        if mounted.tags:
            item.note_unread(mounted.tags.node)
    sensor.node.ignore("always_on", "visualize", "enable_metrics", "pose", "*/range/resolution")
    if all(senders) and senders:  # Classic's plugins name their own topics and frames.
        sensor.node.ignore("topic", "contact/topic")
    item.note_unread(sensor.node, ["plugin"])


def _convert_imu(mounted: Mounted, geodetic: Geodetic | None) -> None:
    item = mounted.item
    imu = mounted.node.part("imu")
    config = mounted.config(_USUAL_HZ)
    for name, unit, tag, old_tag in (
        ("gyro", "radps", "angular_velocity", "rate"),
        ("accel", "mps2", "linear_acceleration", "accel"),
    ):
        old = imu.child(f"noise/{old_tag}")
        keys = (f"{name}_{error}_{unit}" for error in ("noise", "bias", "bias_walk"))
        config |= of_axes(item, [old] * 3 if old else three_axes(imu.part(tag)), *keys)
        if mounted.tags and (noise := mounted.tags.number("gaussian_noise")):
            config.setdefault(f"{name}_noise_{unit}", noise)
    reference = _reference(mounted, imu.child("orientation_reference_frame"))
    kind = "ahrs" if imu.flag("enable_orientation", True) else "imu"
    if kind == "ahrs" and reference != "enu":
        config["reference"] = reference
    if reference in ("enu", "nwu", "ned") and geodetic and round(math.sin(geodetic.heading_rad), 9):
        item.note(
            "its yaw agrees with the GNSS; Gazebo's own IMU takes <heading_deg> the other way"
        )
    item.add(mounted.name, kind, config, **mounted.bridge("/imu", "Imu"))


def _reference(mounted: Mounted, frame: Node | None) -> str:
    """Give the axes in which an IMU gives its orientation."""
    if mounted.tags and mounted.tags.flag("initial_orientation_as_reference"):
        return "start"
    if not frame:
        return "world" if mounted.tags else "start"
    localization = frame.text("localization").lower() or "custom"
    if localization in ("enu", "nwu", "ned"):
        return localization
    if localization != "custom":
        mounted.item.note(
            f"its orientation is in the world's axes, and not in {localization.upper()}"
        )
    return "world"


def _convert_gnss(mounted: Mounted, geodetic: Geodetic | None) -> None:
    item = mounted.item
    sensing = mounted.node.part("navsat/position_sensing", "gps/position_sensing")
    horizontal = deviation(item, sensing.part("horizontal/noise"))
    vertical = deviation(item, sensing.part("vertical/noise"))
    if horizontal and not mounted.tags:
        is_degrees = horizontal < _MAX_NOISE_DEG
        item.note(f"its horizontal noise is taken as {'degrees' if is_degrees else 'metres'}")
        if is_degrees:
            horizontal *= _M_PER_DEGREE
    if not geodetic:
        item.note("the world has no <spherical_coordinates>, so its origin is at 0 N, 0 E")
        item.draft.model["geodetic"] = {"latitude_deg": 0, "longitude_deg": 0, "altitude_m": 0}
    if mounted.tags:
        item.note("left out: its topic of velocities")
        # At a heading of 0, Classic's X points west, and a heading turns it the other way.
        place = geodetic or Geodetic(latitude_deg=0, longitude_deg=0)
        item.draft.model["geodetic"] = {
            "latitude_deg": place.latitude_deg,
            "longitude_deg": place.longitude_deg,
            "altitude_m": place.altitude_m,
            "heading_deg": math.remainder(180 - math.degrees(place.heading_rad), 360),
        }
    config = mounted.config(10) | {"horizontal_noise_m": horizontal, "vertical_noise_m": vertical}
    item.add(mounted.name, "gnss", config, **mounted.bridge("/navsat", "NavSatFix"))


def _convert_magnetometer(mounted: Mounted, world: Node) -> None:
    axes = three_axes(mounted.node.part("magnetometer"))
    config = mounted.config(_USUAL_HZ)
    config |= of_axes(mounted.item, axes, "noise_t", "bias_t")
    if not world.child("spherical_coordinates"):  # With them, Gazebo also uses the location.
        config["field_t"] = world.numbers("magnetic_field", 5.5645e-6, 22.8758e-6, -42.3884e-6)
    bridge = mounted.bridge("/magnetometer", "MagneticField")
    mounted.item.add(mounted.name, "magnetometer", config, **bridge)


def _convert_force_torque(mounted: Mounted) -> None:
    item = mounted.item
    settings = mounted.node.part("force_torque")
    pose = mounted.sensor.pose
    frame = settings.text("frame")
    if frame == "parent":
        item.note("it is in the axes of the child link here, not of the parent")
    config = mounted.config(_USUAL_HZ, pose if frame == "sensor" else Transform(pose.xyz_m))
    config |= of_axes(item, three_axes(settings.part("force")), "force_noise_n")
    config |= of_axes(item, three_axes(settings.part("torque")), "torque_noise_nm")
    config["reaction"] = None if settings.text("measure_direction") == "parent_to_child" else True
    bridge = mounted.bridge("/forcetorque", "WrenchStamped", "wrench")
    item.add(mounted.name, "force_torque", config, **bridge)


def _convert_contact(mounted: Mounted) -> None:
    mounted.given_topic = mounted.node.text("contact/topic") or mounted.given_topic
    mounted.item.note("it is a std_msgs/Bool here")
    if mounted.tags:
        topic = mounted.item.classic_topic(mounted.tags, "bumper_states", "bumper_topic_name")
        mounted.tags.ignore("frame_name")
    else:
        topic = mounted.gz_topic("/contact", None).name
    config = mounted.config(50, Transform()) | {"collisions": _sensed_collisions(mounted)}
    mounted.item.add(mounted.name, "contact", config, topic=topic)


def _sensed_collisions(mounted: Mounted) -> list[int] | None:
    """Give the numbers of the collisions that a contact sensor names, or None for all of them.

    Gazebo names those of a URDF after the link or after their own names, with a suffix.
    """
    link = mounted.sensor.link
    names = [
        c.name for c in mounted.item.holder.links[mounted.item.named(link)][0].children("collision")
    ]
    wanted = [node.text(".") for node in mounted.node.children("contact/collision")]
    numbers = set()
    for name in wanted:
        stem = re.sub(r"^.*_lump__|_collision(_\d+)?$", "", name)
        counted = re.fullmatch(rf"{re.escape(link)}_collision(?:_(\d+))?", name)
        if name in names or stem in names:
            numbers.add(names.index(name if name in names else stem) + 1)
        elif counted and int(counted[1] or 0) < len(names):
            numbers.add(int(counted[1] or 0) + 1)
        elif len(names) > 1:
            mounted.item.note(f'its link has no collision "{name}", so it senses the whole link')
            return None
    return sorted(numbers) if 0 < len(numbers) < len(names) else None


_CAMERAS = "camera depth depth_camera rgbd rgbd_camera segmentation segmentation_camera multicamera"
_CONVERTERS: dict[str, Callable[[Mounted], None]] = {
    **dict.fromkeys(("ray", "gpu_ray", "lidar", "gpu_lidar"), convert_lidar),
    **dict.fromkeys(_CAMERAS.split(), convert_camera),
    "sonar": convert_sonar,
    "force_torque": _convert_force_torque,
    "contact": _convert_contact,
}
