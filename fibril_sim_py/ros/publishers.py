"""rclpy publishers for channels."""

from collections.abc import Iterable
from typing import Any

from ..core.errors import BadInputError
from ..messages.channel import Channel
from ..messages.definitions import message_class
from ..messages.transforms import TF_TYPE

NO_TF = (
    "tf is not published, because tf2_msgs is missing. With the ROS wheels, run "
    "`fibril-sim setup-tf` once; with a ROS install, add its tf2_msgs package"
)


def qos_profile(channel: Channel) -> Any:
    from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

    return QoSProfile(
        depth=channel.depth,
        reliability=ReliabilityPolicy.RELIABLE
        if channel.reliable
        else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL
        if channel.transient_local
        else DurabilityPolicy.VOLATILE,
    )


def ros_class(name: str) -> Any:
    try:
        return message_class(name)
    except (ModuleNotFoundError, AttributeError, ValueError):
        raise BadInputError(
            f'the message type "{name}" is not installed; source its workspace'
        ) from None


class Publishers:
    """One publisher for each channel. Without tf2_msgs it goes on without tf, and says so once."""

    def __init__(self, node: Any, channels: Iterable[Channel]) -> None:
        self.by_channel: dict[Channel, Any] = {}
        lacks_tf = False
        for channel in channels:
            try:
                kind = ros_class(channel.type)
            except BadInputError:
                if channel.type != TF_TYPE:
                    raise
                lacks_tf = True
            else:
                self.by_channel[channel] = node.create_publisher(
                    kind, channel.topic, qos_profile(channel)
                )
        if lacks_tf:
            node.get_logger().warning(NO_TF)

    def publish(self, messages: Iterable[tuple[Channel, bytes]]) -> None:
        for channel, data in messages:
            if publisher := self.by_channel.get(channel):
                publisher.publish(data)
