"""rclpy publishers for channels."""

import math
import time
from collections.abc import Iterable
from typing import Any

from ...errors import BadInputError
from ...messages.channel import DEFAULT_DEPTH, Channel, Message
from ...messages.definitions import message_class
from ...messages.transforms import TF_TYPE
from .graph_monitor import GraphMonitor

MAX_HISTORY_BYTES = 64 << 20
_ALWAYS_FITS = MAX_HISTORY_BYTES // DEFAULT_DEPTH
_HANDOVER_S = 1.0
NO_TF = (
    "tf is not published, because tf2_msgs is missing. With the ROS wheels, run "
    "`fibril-sim setup-tf` once; with a ROS install, `sudo apt install ros-$ROS_DISTRO-tf2-msgs`"
)


def qos_profile(channel: Channel) -> Any:
    from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

    return QoSProfile(
        depth=channel.depth or DEFAULT_DEPTH,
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

    def __init__(self, peers: GraphMonitor, channels: Iterable[Channel]) -> None:
        self.by_channel: dict[Channel, Any] = {}
        self._peers, self._node = peers, peers.node
        self._largest_fit: dict[Channel, float] = {}  # The largest message that its history takes.
        lacks_tf = False
        for channel in channels:
            try:
                self._open(channel, channel.depth or DEFAULT_DEPTH)
            except BadInputError:
                if channel.type != TF_TYPE:
                    raise
                lacks_tf = True
        if lacks_tf:
            self._node.get_logger().warning(NO_TF)

    @property
    def topics(self) -> list[str]:
        return [publisher.topic_name for publisher in self.by_channel.values()]

    def publish(self, messages: Iterable[Message]) -> None:
        for channel, data in messages:
            if publisher := self.by_channel.get(channel):
                if len(data) > _ALWAYS_FITS and len(data) > self._largest_fit[channel]:
                    publisher = self._shorten_history(channel, len(data))
                publisher.publish(data)

    def subscribers(self, channel: Channel) -> int:
        return int(self.by_channel[channel].get_subscription_count())

    def has_subscriber(self, channel: Channel) -> bool:
        """From any thread. A topic that keeps its history has subscribers to come."""
        from rclpy.exceptions import InvalidHandle

        if channel not in self.by_channel:  # tf, without its package.
            return False
        try:
            return channel.transient_local or bool(self.subscribers(channel))
        except InvalidHandle:  # It is being replaced, for the sake of a subscriber.
            return True

    def wait_until_received(self, longest_s: float) -> None:
        """The last messages of a run are lost if their publisher goes before they are received."""
        deadline_s = time.monotonic() + longest_s
        for publisher in self.by_channel.values():
            _wait_for_acks(publisher, deadline_s)

    def _open(self, channel: Channel, depth: int) -> Any:
        qos = qos_profile(channel._replace(depth=depth))
        publisher = self._peers.publisher(ros_class(channel.type), channel.topic, qos)
        self.by_channel[channel] = publisher
        is_settled = channel.depth or depth == 1
        self._largest_fit[channel] = math.inf if is_settled else MAX_HISTORY_BYTES / depth
        return publisher

    def _shorten_history(self, channel: Channel, size: int) -> Any:
        """DDS counts a history in messages, and fixes it with the publisher; so make another.

        The old one goes once its subscribers have all that it sent, and know the new one. A quarter
        of the room is left spare, so that messages of varying size seldom bring us here again.
        """
        old, deadline_s = self.by_channel[channel], time.monotonic() + _HANDOVER_S
        new = self._open(channel, max(1, MAX_HISTORY_BYTES * 3 // 4 // size))
        while (
            new.get_subscription_count() < old.get_subscription_count()
            and time.monotonic() < deadline_s
        ):
            time.sleep(0.002)
        _wait_for_acks(old, deadline_s)
        if executor := self._node.executor:  # In its thread, `GraphMonitor` looks at the old one.
            executor.create_task(self._node.destroy_publisher, old)
        else:
            self._node.destroy_publisher(old)
        return new


def _wait_for_acks(publisher: Any, deadline_s: float) -> None:
    from rclpy.duration import Duration

    publisher.wait_for_all_acked(Duration(seconds=max(deadline_s - time.monotonic(), 0.001)))
