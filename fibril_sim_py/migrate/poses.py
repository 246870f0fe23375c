"""Converts Gazebo's `PosePublisher`, which sends the true poses of a model and of its parts."""

from .draft import Keys, Lost, pose_keys
from .item import Item
from .tags import Tags

_STATIC_HZ = 1


def convert_pose_publisher(item: Item, tags: Tags) -> None:
    holder = item.holder
    model = holder.name or holder.id
    origin = pose_keys(holder.origin)
    moving: list[Keys] = []
    fixed: list[Keys] = []
    has_nested = tags.flag("publish_nested_model_pose")  # Gazebo's later releases default to this.
    if tags.flag("publish_model_pose", default=has_nested):
        names = {"frame_id": model, "parent_id": item.draft.world_name}
        moving.append({"frame": holder.root, "pose": origin, **names})
    if tags.flag("publish_link_pose", default=True):
        parent = {"parent": holder.root, "parent_pose": origin, "parent_id": model}
        for link in holder.links:
            moving.append({"frame": link, "frame_id": _scoped(model, link), **parent})
    if tags.flag("publish_sensor_pose"):
        for sensor in holder.sensors:
            link_id = _scoped(model, sensor.link)
            own = {"pose": pose_keys(sensor.pose), "frame_id": f"{link_id}/{sensor.node.name}"}
            fixed.append({"frame": sensor.link, **own, "parent": sensor.link, "parent_id": link_id})
    tags.ignore("use_pose_vector_msg", "static_update_frequency")
    if not tags.flag("static_publisher"):
        moving += fixed
        fixed = []
    rate_hz = tags.number("update_frequency")
    if not (moving or fixed):
        raise Lost("it sends nothing but the poses of shapes")
    if moving:
        _add(item, "pose", tags.text("topic"), moving, item.rate(rate_hz, 50))
    if fixed:
        _add(item, "pose_static", "", fixed, _STATIC_HZ)


def _scoped(model: str | None, link: str) -> str:
    return f"{model}/{link}".replace("::", "/")


def _add(item: Item, name: str, given_topic: str, poses: list[Keys], rate_hz: float) -> None:
    pattern = f"model/{item.model_pattern}/{name}"
    topic = item.gz_topic(given_topic, pattern, "TFMessage|PoseStamped|Pose")
    kind = topic.ros_type.rpartition("/")[2]
    message = kind if kind in ("PoseStamped", "Pose") else None
    if message and len(poses) > 1:
        item.note(f"its {message} is that of {poses[0]['frame_id']} alone")
    given = [{key: value for key, value in pose.items() if value} for pose in poses]
    config = {"rate_hz": rate_hz, "poses": given}
    item.add(name, "poses", config, topic=topic.name or item.usual_topic(name, ""), message=message)
