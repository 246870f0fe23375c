"""A `<sensor>` while it is converted: where it is, and its frame and topics in either Gazebo."""

from ..core.math.rotations import Transform
from ..model.sdf.attachments import Sensor
from .draft import Keys, Lost, pose_keys
from .item import Item, Topic, exact
from .tags import Tags

FRAME_TAGS = ("frame_id", "gz_frame_id", "ignition_frame_id")


class Mounted:
    """`tags` are those of Classic's ROS plugin, if the sensor has one."""

    def __init__(self, item: Item, sensor: Sensor, tags: Tags | None) -> None:
        self.item, self.sensor, self.node, self.tags = item, sensor, sensor.node, tags
        self.name, self.given_topic = sensor.node.name, sensor.node.text("topic").rstrip("/")
        if item.named(sensor.link) not in item.holder.links:
            raise Lost(f'the robot has no link "{sensor.link}"')

    def config(self, usual_hz: float, pose: Transform | None = None) -> Keys:
        given_hz = self.node.number("update_rate")
        if self.tags and (own_hz := self.tags.number("update_rate", "update_rate_hz")) > 0:
            given_hz = min(given_hz or own_hz, own_hz) if self.tags.is_ros1 else given_hz
        return {
            "frame": self.item.named(self.sensor.link),
            "pose": pose_keys(pose or self.sensor.pose),
            "rate_hz": self.item.rate(given_hz, usual_hz),
        }

    def frame_id(self) -> str:
        link = self.sensor.link.rpartition("::")[2]
        if self.tags:
            return self.tags.text("frame_name", "frame_id").lstrip("/") or link
        if given := self.node.text(*FRAME_TAGS):
            return given
        is_at_its_link = self.sensor.pose.is_near(Transform())
        ours = (
            link
            if is_at_its_link
            else f"{self.item.holder.name or self.item.holder.id}/{link}/{self.name}"
        )
        self.item.note(f'it names no frame, so Gazebo makes one up; here it is "{ours}"')
        return ours

    def gz_topic(self, usual: str, ours: str | None, below: str = "") -> Topic:
        """`usual` ends the topic of a sensor that names none."""
        given = self.given_topic and self.given_topic + below
        return self.item.gz_topic(given, self.scoped(usual + below), ours)

    def scoped(self, ending: str) -> str:
        model = f"world/[^/]+/model/{self.item.model_pattern}"
        return f"{model}/(?:model/[^/]+/)*(?:link|joint)/[^/]+/sensor/{exact(self.name)}{ending}"

    def bridge(self, usual: str, ours: str, classic: str = "~/out") -> Keys:
        """The keys of the bridge of a sensor that has one topic."""
        if self.tags:
            topic = Topic(self.item.classic_topic(self.tags, classic, "topic_name"))
        else:
            topic = self.gz_topic(usual, ours)
        return self.keys_for(topic)

    def keys_for(self, topic: Topic) -> Keys:
        return {"topic": topic.name, "frame_id": topic.frame_id or self.frame_id()}
