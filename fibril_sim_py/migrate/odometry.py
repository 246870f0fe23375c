"""Converts the odometry that a plugin sends, with its transform."""

from ..core.math import rotations
from ..core.math.rotations import Transform
from .draft import Keys, Lost, Part, pose_keys
from .item import Item, Topic
from .tags import Tags

_UNMEASURED_VARIANCE = 1e12


def add_odometry(
    item: Item,
    base: Part | None,
    rate_hz: float,
    bridge: Keys,
    tf: str,
    offset: Transform | None = None,
) -> Part:
    """Add odometry from the wheels of `base`, or else from the body's true motion.

    `tf` is the topic of its transform, and is empty if it sends none.
    """
    child = bridge["child_frame_id"]
    holder = item.holder
    link = item.link_called(child) or holder.root
    origin = Transform() if item.link_called(child) else holder.origin
    pose = origin @ (offset or Transform())
    namespace, _, last = tf.rpartition("/")
    senders = (p for p in item.draft.parts if p.bridge.get("publish_tf") and p.holder is holder)
    if tf and (last != "tf" or not holder.id):
        bridge["tf_topic"] = f"/{tf}"
    elif tf and any(senders):
        item.note("it sends no transform, since another plugin of this robot does")
    elif tf:
        bridge["publish_tf"] = True
        holder.namespace = namespace
    config: Keys = {"rate_hz": item.rate(rate_hz, 50)}
    if base:
        if link != holder.root:
            base.config["frame"] = link
        return item.add("odom", "wheel_odometry", {"base": base.id} | config, **bridge)
    config = {"frame": link, "pose": pose_keys(pose)} | config
    return item.add("odom", "body_odometry", config, **bridge)


def _gz_tf(item: Item, tags: Tags, usual: str) -> str:
    """Give the ROS topic of a new Gazebo plugin's transform, or "" if that did not reach ROS."""
    topic = item.gz_topic(tags.text("tf_topic"), f"model/{item.model_pattern}/{usual}", "TFMessage")
    if topic.is_bridged:
        return topic.name
    if item.bridges.is_given:
        return ""
    if topic.name.rpartition("/")[2] == "tf":
        return topic.name
    return "" if item.holder.names_its_tf else "tf"


def _gz_bridge(item: Item, topic: Topic, frame_id: str, child: str) -> Keys:
    """Give the bridge keys of odometry, with new Gazebo's defaults for the topic and frames."""
    model = f"{item.holder.name}/" if item.holder.name else ""
    if not (model or (frame_id and child)):
        item.note("its default frames lack the model's name, which only a launch file gives")
    is_unbridged = item.bridges.is_complete and not topic.is_bridged  # Its transform may be.
    return {
        "topic": ("" if is_unbridged else topic.name) or item.usual_topic("odometry", "odom"),
        "frame_id": topic.frame_id or frame_id or f"{model}odom",
        "child_frame_id": child or model + item.holder.root.removeprefix(item.holder.prefix),
    }


def add_gz_wheel_odometry(item: Item, tags: Tags, base: Part) -> None:
    usual = f"model/{item.model_pattern}/odometry"
    topic = item.gz_topic(tags.text("odom_topic"), usual, "Odometry")
    bridge = _gz_bridge(item, topic, tags.text("frame_id"), tags.text("child_frame_id"))
    rate_hz = tags.number("odom_publish_frequency", default=50)
    add_odometry(item, base, rate_hz, bridge, _gz_tf(item, tags, "tf"))


def convert_odometry_publisher(item: Item, tags: Tags) -> None:
    usual = f"model/{item.model_pattern}/odometry"
    topic = item.gz_topic(tags.text("odom_topic"), usual, "Odometry")
    if not topic.is_bridged:
        other = item.gz_topic(tags.text("odom_covariance_topic"), f"{usual}_with_covariance")
        if other.is_bridged:
            topic = other
    child = tags.text("robot_base_frame") or f"{item.holder.name}/base_footprint".lstrip("/")
    bridge = _gz_bridge(item, topic, tags.text("odom_frame"), child)
    rate_hz = tags.number("odom_publish_frequency", default=50)
    part = add_odometry(item, None, rate_hz, bridge, _gz_tf(item, tags, "pose"), _offset(tags))
    if tags.number("dimensions", default=2) == 2:
        part.config["planar"] = True


def _offset(tags: Tags) -> Transform:
    rpy_rad = tags.vector("rpy_offset", "rpy_offsets")
    return Transform(tags.vector("xyz_offset", "xyz_offsets"), rotations.from_rpy(rpy_rad))


def add_classic_odometry(item: Item, tags: Tags, base: Part | None) -> None:
    """Add the odometry of a Gazebo Classic drive, if it publishes any."""
    is_planar = tags.kind.endswith("planarmove")
    is_a_tricycle = tags.kind.endswith("tricycledrive")
    sends = is_planar or tags.is_ros1
    has_topic = tags.flag("publish_odom", default=sends)
    has_tf = (
        has_topic if is_a_tricycle else tags.flag("publish_odom_tf", "broadcast_tf", default=sends)
    )
    usual_child = "base_link" if is_a_tricycle else "base_footprint"
    tags.ignore("publish_tf")
    x = tags.number("covariance_x") or 1e-5
    y = tags.number("covariance_y") or 1e-5
    yaw = tags.number("covariance_yaw") or 1e-3
    bridge = {
        "topic": item.classic_topic(tags, "odom", "odometry_topic"),
        "frame_id": tags.text("odometry_frame") or "odom",
        "child_frame_id": tags.text("robot_base_frame") or usual_child,
        "variance": [x, y, _UNMEASURED_VARIANCE, _UNMEASURED_VARIANCE, _UNMEASURED_VARIANCE, yaw],
    }
    rate_hz = tags.number("publish_rate", "odometry_rate", "update_rate", default=100)
    if is_planar:
        rate_hz = tags.number("publish_rate", "odometry_rate", default=20)
    if tags.flag("publish_wheel_tf"):
        item.note("it sends no transforms of the wheels; robot_state_publisher does")
    if has_topic or has_tf:
        tf = item.classic_topic(tags, "/tf") if has_tf else ""
        add_odometry(item, base, rate_hz, bridge, tf)


def convert_p3d(item: Item, tags: Tags) -> None:
    """Convert Gazebo Classic's ground-truth plugin into body odometry."""
    name = tags.text("body_name")
    frame_id = tags.text("frame_name").lstrip("/") or "world"
    if not (link := item.link_called(name)):
        raise Lost(f'the robot has no link "{name}"')
    if frame_id not in ("world", "map"):
        raise Lost(f'it is relative to "{frame_id}", and true odometry is in the world')
    item.note("its twist is in the link's axes here, as nav_msgs/Odometry says")
    config = {"frame": link, "rate_hz": item.rate(tags.number("update_rate"), 100)}
    topic = item.classic_topic(tags, "odom", "topic_name")
    bridge = {"topic": topic, "frame_id": frame_id, "child_frame_id": name}
    item.add(tags.node.name, "body_odometry", config, **bridge)
