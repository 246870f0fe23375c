"""Works out the pose, frame and topics of a `<sensor>`, for new Gazebo and for Classic."""

from ..core.math.rotations import Transform
from ..model.sdf.attachments import Sensor
from .draft import Keys, Lost, pose_keys
from .item import Item, Topic, topic_pattern
from .tags import Tags

FRAME_TAGS = ("frame_id", "gz_frame_id", "ignition_frame_id")


class Mounted:
    """Gives a sensor's converter the keys that all sensors have in common.

    `tags` are those of Classic's ROS plugin, if the sensor has one.
    """

    def __init__(self, item: Item, sensor: Sensor, tags: Tags | None) -> None:
        self.item = item
        self.sensor = sensor
        self.node = sensor.node
        self.tags = tags
        self.name = sensor.node.name
        self.given_topic = sensor.node.text("topic").rstrip("/")
        if item.named(sensor.link) not in item.holder.links:
            raise Lost(f'the robot has no link "{sensor.link}"')

    def config(self, usual_hz: float, pose: Transform | None = None) -> Keys:
        """Give the device's frame, pose and rate. `pose` replaces the sensor's own."""
        given_hz = self.node.number("update_rate")
        if self.tags:
            plugin_hz = self.tags.number("update_rate", "update_rate_hz")
            if plugin_hz > 0 and self.tags.is_ros1:
                given_hz = min(given_hz or plugin_hz, plugin_hz)
        return {
            "frame": self.item.named(self.sensor.link),
            "pose": pose_keys(pose or self.sensor.pose),
            "rate_hz": self.item.rate(given_hz, usual_hz),
        }

    def frame_id(self) -> str:
        """Give the frame id of the sensor's messages, and note it if we must make one up."""
        link = self.sensor.link.rpartition("::")[2]
        if self.tags:
            return self.tags.text("frame_name", "frame_id").lstrip("/") or link
        if given := self.node.text(*FRAME_TAGS):
            return given
        if self.sensor.pose.is_near(Transform()):
            ours = link
        else:
            ours = f"{self.item.holder.name or self.item.holder.id}/{link}/{self.name}"
        self.item.note(f'it names no frame, so Gazebo makes one up; here it is "{ours}"')
        return ours

    def gz_topic(self, usual: str, ours: str | None, below: str = "") -> Topic:
        """Find the ROS topic of the sensor's Gazebo topic, with the suffix `below` added.

        `usual` ends the topic of a sensor that names none. `ours` is the type of message that we
        send.
        """
        given = self.given_topic and self.given_topic + below
        return self.item.gz_topic(given, self.scoped(usual + below), ours)

    def scoped(self, ending: str) -> str:
        """Give the pattern of the default topic that Gazebo makes from the sensor's scoped name."""
        model = f"world/[^/]+/model/{self.item.model_pattern}"
        parent = f"{model}/(?:model/[^/]+/)*(?:link|joint)/[^/]+"
        return f"{parent}/sensor/{topic_pattern(self.name)}{ending}"

    def bridge(self, usual: str, ours: str, classic: str = "~/out") -> Keys:
        """Give the bridge keys of a sensor that has one topic."""
        if self.tags:
            topic = Topic(self.item.classic_topic(self.tags, classic, "topic_name"))
        else:
            topic = self.gz_topic(usual, ours)
        return self.keys_for(topic)

    def keys_for(self, topic: Topic) -> Keys:
        """Give the bridge keys that publish the sensor on `topic`."""
        return {"topic": topic.name, "frame_id": topic.frame_id or self.frame_id()}
