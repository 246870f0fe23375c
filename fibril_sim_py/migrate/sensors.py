"""Chooses the converter for each type of `<sensor>`, and converts the simple ones."""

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
        elif kind in _CONVERTERS:
            _CONVERTERS[kind](mounted)
        else:
            raise Lost("we have no such sensor")
        if mounted.tags:
            item.note_unread(mounted.tags)


def _convert_imu(mounted: Mounted) -> None:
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
    if mounted.tags and mounted.tags.flag("initial_orientation_as_reference"):
        item.note("its orientation is in the world's axes, not in those that it starts with")
    if imu.text("orientation_reference_frame/localization") not in ("", "ENU"):
        item.note("its orientation is in the world's axes: east, north, up")
    kind = "ahrs" if imu.flag("enable_orientation", True) else "imu"
    item.add(mounted.name, kind, config, **mounted.bridge("/imu", "Imu"))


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
    mounted.item.note("it is a std_msgs/Bool here, for the whole link")
    if mounted.tags:
        topic = mounted.item.classic_topic(mounted.tags, "bumper_states", "bumper_topic_name")
        mounted.tags.all("frame_name")
    else:
        topic = mounted.gz_topic("/contact", None).name
    mounted.item.add(mounted.name, "contact", mounted.config(50, Transform()), topic=topic)


_CAMERAS = "camera depth depth_camera rgbd rgbd_camera segmentation segmentation_camera multicamera"
_CONVERTERS: dict[str, Callable[[Mounted], None]] = {
    **dict.fromkeys(("ray", "gpu_ray", "lidar", "gpu_lidar"), convert_lidar),
    **dict.fromkeys(_CAMERAS.split(), convert_camera),
    "sonar": convert_sonar,
    "imu": _convert_imu,
    "force_torque": _convert_force_torque,
    "contact": _convert_contact,
}
