"""Subscribes to command topics. The callbacks do nothing but enqueue inputs."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ...core.data.contracts import ExternalInputContract
from ...core.instance import SimulationBase, session_of
from ...core.session import Session
from ...errors import InputRefusedError, counted
from ...messages.channel import Channel
from ...messages.wiring import CommandRoute
from .graph_monitor import GraphMonitor
from .lost_messages import LostMessageCounter
from .publishers import qos_profile, ros_class

if TYPE_CHECKING:
    from rclpy.node import Node
    from rclpy.qos import QoSProfile
    from rclpy.subscription import Subscription

_MAX_AT_ONCE = 1000


class Throttle:
    """Logs up to `most` different messages every two seconds, and counts the others."""

    def __init__(self, log: Callable[[str], object], most: int = 1) -> None:
        self._log = log
        self._max_messages = most
        self._window_end_s = -math.inf
        self._suppressed = 0
        self._logged: set[str] = set()

    def __call__(self, message: str) -> None:
        now_s = time.monotonic()
        if now_s >= self._window_end_s:
            self._window_end_s = now_s + 2
            self._logged = set()
        if message in self._logged or len(self._logged) >= self._max_messages:
            self._suppressed += 1
            return
        self._logged.add(message)
        if self._suppressed:
            message += f" (and {self._suppressed} more since the last report)"
        self._log(message)
        self._suppressed = 0


def _make_enqueue_callback(
    node: "Node",
    session: Session,
    topic: str,
    device: str,
    schema: str | ExternalInputContract[Any],
    convert: Callable[[Any], object],
) -> Callable[[Any, Any], None]:
    """Make a callback that converts and enqueues messages, and reports lost and refused ones."""
    report = Throttle(lambda text: node.get_logger().warning(text))
    report_loss = Throttle(lambda text: node.get_logger().warning(text))
    name = node.resolve_topic_name(topic)
    gaps = LostMessageCounter(
        lambda: {bytes(p.endpoint_gid) for p in node.get_publishers_info_by_topic(name)}
    )

    def enqueue(message: Any, info: dict[str, Any]) -> None:
        number = info.get("publication_sequence_number")  # Some middleware gives none.
        lost = gaps.lost_before(number) if number else 0
        if lost:
            session.validator.count_lost(lost)
            report_loss(
                f"DDS lost {counted(lost, 'command')} on {topic}; send them more slowly, or give "
                "the bridge qos: {reliability: reliable}"
            )
        try:
            try:
                payload = convert(message)
            except InputRefusedError as error:
                session.validator.count_refusal(str(error))
                raise
            session.validator.enqueue(device, payload, schema)
        except InputRefusedError as error:
            report(f"refused a command on {topic}: {error}")

    return enqueue


def create_external_input_subscription(
    node: "Node",
    target: SimulationBase,
    message_type: type,
    topic: str,
    device: str,
    schema: str | ExternalInputContract[Any],
    convert: Callable[[Any], object],
    qos: "QoSProfile | int | None" = None,
) -> "Subscription":
    """Make a subscription that enqueues `convert(message)` on an instance or a runtime.

    It is best effort unless `qos` is given. A refused command is counted and logged.
    """
    session = session_of(target)
    session.validator.check_route(device, schema)
    if qos is None:
        qos = qos_profile(Channel(topic, "", reliable=False))
    callback = _make_enqueue_callback(node, session, topic, device, schema, convert)
    return node.create_subscription(message_type, topic, callback, qos)


class CommandSubscription:
    """Subscribes to the command topic of one bridge, and optionally records its messages.

    A process can hold only one type for each topic. So if the bridge takes several types, the
    subscription follows the one that is published.
    """

    def __init__(
        self,
        peers: GraphMonitor,
        session: Session,
        ingress: CommandRoute,
        record: Callable[[Channel, bytes, int], None] | None = None,
    ) -> None:
        self._graph = peers
        self._node = peers.node
        self._session = session
        self._route = ingress
        self._record = record
        self._warned_of: set[str] = set()
        self._subscribe(ingress.channel.type)
        if len(ingress.bridge.message_types) > 1:
            peers.add_check(self._follow_publishers)

    def has_peer(self) -> bool:
        """Tell whether the topic has a publisher of the type that is subscribed to."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        return any(info.topic_type == self._type for info in publishers)

    def _subscribe(self, type_name: str) -> None:
        from rclpy.serialization import deserialize_message

        device, bridge, channel = self._route
        kind = ros_class(type_name)
        channel = channel._replace(type=type_name)
        record = self._record

        def convert_and_record(data: bytes) -> object:
            assert record
            record(channel, data, self._session.time_ns)
            return bridge.convert(deserialize_message(data, kind))

        convert = convert_and_record if record else bridge.convert
        callback = _make_enqueue_callback(
            self._node, self._session, channel.topic, device, bridge.contract, convert
        )

        made: list[Subscription] = []

        def take_all(message: Any, info: dict[str, Any]) -> None:
            """Handle a message, and then those that wait behind it.

            An executor takes ten times as long for each, and a backlog would go stale.
            """
            callback(message, info)
            if not made:  # The first message may come before the subscription is stored.
                return
            with (handle := made[0].handle):
                for _ in range(_MAX_AT_ONCE):
                    taken = handle.take_message(kind, bool(record))
                    if taken is None:
                        break
                    callback(*taken)

        self._subscription = self._graph.subscription(
            kind, channel.topic, take_all, qos_profile(channel), raw=bool(record)
        )
        made.append(self._subscription)
        self._type = type_name
        self.topic = self._subscription.topic_name

    def _follow_publishers(self) -> None:
        """Switch to the type that is published, or warn if two types are."""
        if self._node.count_publishers(self.topic) <= self._subscription.get_publisher_count():
            return  # Each of them is matched, and so has our type.
        published = {i.topic_type for i in self._node.get_publishers_info_by_topic(self.topic)}
        others = [t for t in self._route.bridge.message_types if t in published - {self._type}]
        if others and self._type not in published:
            self._graph.destroy(self._subscription)
            self._subscribe(others[0])
            self._node.get_logger().info(f"{self.topic} now takes {self._type}")
        elif others and others[0] not in self._warned_of:
            self._warned_of.add(others[0])
            self._node.get_logger().warning(
                f"{self.topic} has publishers of two types; {self._type} is obeyed and "
                f"{others[0]} is not"
            )
