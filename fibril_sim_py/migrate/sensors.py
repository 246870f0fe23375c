"""Each type of `<sensor>`, and the small ones among them."""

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
_SURELY_METRES = 1e-3  # Gazebo takes this noise as degrees. More is 100 m, which nobody means.


def convert_sensor(item: Item, sensor: Sensor, world: Node, geodetic: Geodetic | None) -> None:
    """In Classic each of its ROS plugins has topics of its own, so each gives a device."""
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
    item, imu, config = mounted.item, mounted.node.part("imu"), mounted.config(_USUAL_HZ)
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
    item, sensing = (
        mounted.item,
        mounted.node.part("navsat/position_sensing", "gps/position_sensing"),
    )
    level, upright = (
        deviation(item, sensing.part(f"{t}/noise")) for t in ("horizontal", "vertical")
    )
    if level and not mounted.tags:
        is_degrees = level < _SURELY_METRES
        item.note(f"its horizontal noise is taken as {'degrees' if is_degrees else 'metres'}")
        level *= _M_PER_DEGREE if is_degrees else 1
    if not geodetic:
        item.note("the world has no <spherical_coordinates>, so its origin is at 0 N, 0 E")
        item.draft.model["geodetic"] = {"latitude_deg": 0, "longitude_deg": 0, "altitude_m": 0}
    if mounted.tags:
        item.note("left out: its topic of velocities")
    config = mounted.config(10) | {"horizontal_noise_m": level, "vertical_noise_m": upright}
    item.add(mounted.name, "gnss", config, **mounted.bridge("/navsat", "NavSatFix"))


def _convert_magnetometer(mounted: Mounted, world: Node) -> None:
    axes, config = three_axes(mounted.node.part("magnetometer")), mounted.config(_USUAL_HZ)
    config |= of_axes(mounted.item, axes, "noise_t", "bias_t")
    if not world.child("spherical_coordinates"):  # With those, Gazebo too goes by the place.
        config["field_t"] = world.numbers("magnetic_field", 5.5645e-6, 22.8758e-6, -42.3884e-6)
    bridge = mounted.bridge("/magnetometer", "MagneticField")
    mounted.item.add(mounted.name, "magnetometer", config, **bridge)


def _convert_force_torque(mounted: Mounted) -> None:
    item, own, pose = mounted.item, mounted.node.part("force_torque"), mounted.sensor.pose
    if (frame := own.text("frame")) == "parent":
        item.note("it is in the axes of the child link here, not of the parent")
    config = mounted.config(_USUAL_HZ, pose if frame == "sensor" else Transform(pose.xyz_m))
    config |= of_axes(item, three_axes(own.part("force")), "force_noise_n")
    config |= of_axes(item, three_axes(own.part("torque")), "torque_noise_nm")
    config["reaction"] = own.text("measure_direction") != "parent_to_child" or None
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
