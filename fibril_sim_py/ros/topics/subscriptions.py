"""ROS subscriptions that do nothing but enqueue."""

import math
import time
from collections.abc import Callable
from typing import Any

from ...core.data.contracts import ExternalInputContract
from ...core.instance import SimulationBase, session_of
from ...core.session import Session
from ...errors import InputRefusedError, counted
from ...messages.channel import Channel
from ...messages.wiring import CommandRoute
from .graph_monitor import GraphMonitor
from .lost_messages import LostMessageCounter
from .publishers import qos_profile, ros_class

_MAX_AT_ONCE = 1000


class Throttle:
    """Lets a few different messages through every two seconds, and counts the others."""

    def __init__(self, log: Callable[[str], object], most: int = 1) -> None:
        self._log, self._most, self._next_s, self._held = log, most, -math.inf, 0
        self._logged: set[str] = set()

    def __call__(self, message: str) -> None:
        if (now_s := time.monotonic()) >= self._next_s:
            self._next_s, self._logged = now_s + 2, set()
        if message in self._logged or len(self._logged) >= self._most:
            self._held += 1
            return
        self._logged.add(message)
        if self._held:
            message += f" (and {self._held} more since the last report)"
        self._log(message)
        self._held = 0


def _enqueuer(
    node: Any,
    session: Session,
    topic: str,
    device: str,
    schema: str | ExternalInputContract[Any],
    convert: Callable[[Any], object],
) -> Callable[[Any, Any], None]:
    report = Throttle(lambda text: node.get_logger().warning(text))
    report_loss = Throttle(lambda text: node.get_logger().warning(text))
    name = node.resolve_topic_name(topic)
    gaps = LostMessageCounter(
        lambda: {bytes(p.endpoint_gid) for p in node.get_publishers_info_by_topic(name)}
    )

    def enqueue(message: Any, info: Any) -> None:
        number = info.get("publication_sequence_number")  # Some middleware gives none.
        if lost := gaps.lost_before(number) if number else 0:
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
    node: Any,
    target: SimulationBase,
    message_type: type,
    topic: str,
    device: str,
    schema: str | ExternalInputContract[Any],
    convert: Callable[[Any], object],
    qos: Any = None,
) -> Any:
    """A subscription that enqueues `convert(message)` on an instance or a runtime.

    It is best effort unless `qos` is given. A refused command is counted and logged.
    """
    session = session_of(target)
    session.validator.check_route(device, schema)
    qos = qos_profile(Channel(topic, "", reliable=False)) if qos is None else qos
    callback = _enqueuer(node, session, topic, device, schema, convert)
    return node.create_subscription(message_type, topic, callback, qos)


class CommandSubscription:
    """A process can hold one type for each topic, so this follows the type that is published."""

    def __init__(
        self,
        peers: GraphMonitor,
        session: Session,
        ingress: CommandRoute,
        record: Callable[[Channel, bytes, int], None] | None = None,
    ) -> None:
        self._peers, self._node = peers, peers.node
        self._session, self._ingress, self._record = session, ingress, record
        self._warned_of: set[str] = set()
        self._subscribe(ingress.channel.type)
        if len(ingress.bridge.message_types) > 1:
            peers.keep_looking(self._follow_publishers)

    def has_peer(self) -> bool:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        return any(info.topic_type == self._type for info in publishers)

    def _subscribe(self, type_name: str) -> None:
        from rclpy.serialization import deserialize_message

        device, bridge, channel = self._ingress
        kind, channel, record = ros_class(type_name), channel._replace(type=type_name), self._record

        def convert_and_record(data: bytes) -> object:
            assert record
            record(channel, data, self._session.time_ns)
            return bridge.convert(deserialize_message(data, kind))

        convert = convert_and_record if record else bridge.convert
        callback = _enqueuer(
            self._node, self._session, channel.topic, device, bridge.contract, convert
        )

        def take_all(message: Any, info: Any) -> None:
            """The executor takes ten times as long for each, and a backlog would go stale."""
            callback(message, info)
            with (handle := self._subscription.handle):
                for _ in range(_MAX_AT_ONCE):
                    if (taken := handle.take_message(kind, bool(record))) is None:
                        break
                    callback(*taken)

        self._subscription = self._peers.subscription(
            kind, channel.topic, take_all, qos_profile(channel), raw=bool(record)
        )
        self._type, self.topic = type_name, self._subscription.topic_name

    def _follow_publishers(self) -> None:
        if self._node.count_publishers(self.topic) <= self._subscription.get_publisher_count():
            return  # Each of them is matched, and so has our type.
        published = {i.topic_type for i in self._node.get_publishers_info_by_topic(self.topic)}
        others = [t for t in self._ingress.bridge.message_types if t in published - {self._type}]
        if others and self._type not in published:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(others[0])
            self._node.get_logger().info(f"{self.topic} now takes {self._type}")
        elif others and others[0] not in self._warned_of:
            self._warned_of.add(others[0])
            self._node.get_logger().warning(
                f"{self.topic} has publishers of two types; {self._type} is obeyed and "
                f"{others[0]} is not"
            )
