"""Publishes serialized messages with a bounded history for each channel."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from ...core.data.stack_records import TF_TYPE
from ...errors import BadInputError
from ...messages.channel import DEFAULT_DEPTH, Channel, Message
from ...messages.definitions import message_class
from .graph_monitor import GraphMonitor
from .serialized import sender

if TYPE_CHECKING:
    from rclpy.publisher import Publisher
    from rclpy.qos import QoSProfile

MAX_HISTORY_BYTES = 64 << 20
_HANDOVER_S = 1.0
_MAX_REMEMBERED = 1000
NO_TF = (
    "tf is not published, because tf2_msgs is missing. With the ROS wheels, run "
    "`fibril-sim setup-tf` once; with a ROS install, `sudo apt install ros-$ROS_DISTRO-tf2-msgs`"
)


def qos_profile(channel: Channel) -> "QoSProfile":
    from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

    reliability = ReliabilityPolicy.RELIABLE if channel.reliable else ReliabilityPolicy.BEST_EFFORT
    if channel.transient_local:
        durability = DurabilityPolicy.TRANSIENT_LOCAL
    else:
        durability = DurabilityPolicy.VOLATILE
    return QoSProfile(
        depth=channel.depth or DEFAULT_DEPTH, reliability=reliability, durability=durability
    )


def ros_class(name: str) -> Any:
    """Give the class of a ROS type, or raise `BadInputError` if it is not installed."""
    try:
        return message_class(name)
    except (ModuleNotFoundError, AttributeError, ValueError):
        raise BadInputError(
            f'the message type "{name}" is not installed; source its workspace'
        ) from None


class _Outlet(NamedTuple):
    """Holds a channel's publisher, and the function that sends bytes through it."""

    publisher: "Publisher"
    send: Callable[[bytes], None]
    max_bytes: float  # A larger message needs a publisher with a shorter history.
    sent: deque[bytes] | None  # The last messages, on a topic that the stack often sends on too.


class Publishers:
    """Keeps one publisher for each channel. Without tf2_msgs it warns once, and leaves out tf."""

    def __init__(self, peers: GraphMonitor, channels: Iterable[Channel]) -> None:
        from rclpy.exceptions import InvalidHandle

        self._destroyed_error = InvalidHandle
        self._outlets: dict[Channel, _Outlet] = {}
        self._graph = peers
        self._node = peers.node
        self._sent_by_name: dict[str, deque[bytes]] = {}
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
    def by_channel(self) -> dict[Channel, "Publisher"]:
        return {channel: outlet.publisher for channel, outlet in self._outlets.items()}

    @property
    def topics(self) -> list[str]:
        return [outlet.publisher.topic_name for outlet in self._outlets.values()]

    def publish(self, messages: Iterable[Message]) -> None:
        for channel, data in messages:
            if outlet := self._outlets.get(channel):
                if len(data) > outlet.max_bytes:
                    outlet = self._shorten_history(channel, len(data))
                if outlet.sent is not None:
                    outlet.sent.appendleft(data)
                outlet.send(data)

    def has_sent(self, topic: str, data: bytes, is_alone: bool) -> bool:
        """Tell whether a message that has been heard is our own.

        rclpy does not name a message's publisher. So we know that of tf and of a latched topic by
        its bytes, and else only if our node `is_alone` in publishing the topic.
        """
        if topic not in self._sent_by_name:
            return is_alone and topic in self.topics
        # DDS may pad a message to a multiple of four bytes.
        sent = tuple(self._sent_by_name[topic])
        return any(0 <= len(data) - len(ours) < 4 and data.startswith(ours) for ours in sent)

    def subscribers(self, channel: Channel) -> int:
        return int(self._outlets[channel].publisher.get_subscription_count())

    def has_subscriber(self, channel: Channel) -> bool:
        """Tell whether a channel has a subscriber. Thread-safe.

        A topic that keeps its history always counts as having one, since one may come later.
        """
        if channel not in self._outlets:  # This is tf, when tf2_msgs is missing.
            return False
        try:
            return channel.transient_local or bool(self.subscribers(channel))
        except self._destroyed_error:  # It is being replaced, for the sake of a subscriber.
            return True

    def wait_until_received(self, longest_s: float) -> None:
        """Wait until subscribers have acknowledged all messages, for at most `longest_s`.

        The last messages of a run are lost if their publisher goes before they are received.
        """
        deadline_s = time.monotonic() + longest_s
        for publisher in self.by_channel.values():
            _wait_for_acks(publisher, deadline_s)

    def _open(self, channel: Channel, depth: int) -> _Outlet:
        qos = qos_profile(channel._replace(depth=depth))
        publisher = self._graph.publisher(ros_class(channel.type), channel.topic, qos)
        sent = None
        if channel.type == TF_TYPE or channel.transient_local:
            fresh = deque[bytes](maxlen=min(depth, _MAX_REMEMBERED))
            sent = self._sent_by_name.setdefault(publisher.topic_name, fresh)
        max_bytes = math.inf if channel.depth or depth == 1 else MAX_HISTORY_BYTES / depth
        outlet = self._outlets[channel] = _Outlet(publisher, sender(publisher), max_bytes, sent)
        return outlet

    def _shorten_history(self, channel: Channel, size: int) -> _Outlet:
        """Replace a publisher with one whose history has room for messages of this size.

        DDS counts a history in messages, and fixes its depth when the publisher is made. The old
        publisher goes once its subscribers have all that it sent, and know the new one. A quarter
        of the room is left spare, so that messages of varying size seldom cause another
        replacement.
        """
        old = self._outlets[channel].publisher
        deadline_s = time.monotonic() + _HANDOVER_S
        new = self._open(channel, max(1, MAX_HISTORY_BYTES * 3 // 4 // size))
        while (
            new.publisher.get_subscription_count() < old.get_subscription_count()
            and time.monotonic() < deadline_s
        ):
            time.sleep(0.002)
        _wait_for_acks(old, deadline_s)
        self._node.destroy_publisher(old)
        return new


def _wait_for_acks(publisher: "Publisher", deadline_s: float) -> None:
    from rclpy.duration import Duration

    publisher.wait_for_all_acked(Duration(seconds=max(deadline_s - time.monotonic(), 0.001)))
