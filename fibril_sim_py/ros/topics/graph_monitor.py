"""Monitors the other ends of our topics, in turn, however many there are.

rclpy would warn of a QoS mismatch by itself. But that takes two waitables for each publisher and
subscription, and each wake of its executor takes time with the square of their number.
"""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rclpy.node import Node
    from rclpy.publisher import Publisher
    from rclpy.qos import QoSProfile
    from rclpy.subscription import Subscription
    from rclpy.timer import Timer
    from rclpy.topic_endpoint_info import TopicEndpointInfo

    from .subscription_threads import SubscriptionThreads

LOOK_S = 0.1
_CHECK_PERIOD_NS = 90_000_000
_MAX_CHECKS_AT_ONCE = 50


def steady_timer(node: "Node", period_s: float, callback: Callable[[], None]) -> "Timer":
    """Make a timer that ticks during a pause too, whatever `use_sim_time` says."""
    from rclpy.clock import Clock, ClockType

    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def node_path(name: str, namespace: str) -> str:
    return f"{namespace.rstrip('/')}/{name}"


def owner(endpoint: "TopicEndpointInfo") -> str:
    """Give the full name of the node that has this publisher or subscription."""
    return node_path(endpoint.node_name, endpoint.node_namespace)


def owners(endpoints: Iterable["TopicEndpointInfo"]) -> str:
    return ", ".join(sorted(map(owner, endpoints)))


def peers_on(node: "Node", topics: Iterable[str]) -> set[str]:
    """Give the other nodes that send or take any of these topics."""
    finders = (node.get_publishers_info_by_topic, node.get_subscriptions_info_by_topic)
    ends = [end for topic in topics for find in finders for end in find(topic)]
    return set(map(owner, ends)) - {node.get_fully_qualified_name()}


def qos_mismatches(
    topic: str, publishers: list["TopicEndpointInfo"], subscribers: list["TopicEndpointInfo"]
) -> Iterator[str]:
    """Describe each pair of a publisher and a subscriber whose QoS is incompatible."""
    from rclpy.qos import QoSCompatibility, qos_check_compatible

    for publisher, subscriber in itertools.product(publishers, subscribers):
        verdict, reason = qos_check_compatible(publisher.qos_profile, subscriber.qos_profile)
        if verdict == QoSCompatibility.ERROR:
            cause = reason.split(";")[0].removeprefix("ERROR: ").lower()
            yield (
                f"{topic} has a QoS mismatch, so {owner(subscriber)} gets nothing "
                f"from {owner(publisher)}: {cause}"
            )


class GraphMonitor:
    """Makes publishers and subscriptions, and warns once of each peer whose QoS does not fit.

    With `threads`, those serve the subscriptions, and the owner calls `check_if_due` often. Without
    them, the node's executor does both.
    """

    def __init__(self, node: "Node", threads: "SubscriptionThreads | None" = None) -> None:
        self.node = node
        self._threads = threads
        self._checks: deque[Callable[[], None]] = deque()
        self._warned_of: set[str] = set()
        self._next_check_ns = 0
        if not threads:
            steady_timer(node, LOOK_S, self._run_checks)

    def check_if_due(self) -> None:
        if (now_ns := time.monotonic_ns()) >= self._next_check_ns:
            self._next_check_ns = now_ns + _CHECK_PERIOD_NS
            self._run_checks()

    def add_check(self, look: Callable[[], None]) -> None:
        """Add a check that is run again and again, in turn with the others."""
        self._checks.append(look)

    def publisher(self, kind: type, topic: str, qos: "QoSProfile") -> "Publisher":
        from rclpy.event_handler import PublisherEventCallbacks

        events = PublisherEventCallbacks(use_default_callbacks=False)
        publisher = self.node.create_publisher(kind, topic, qos, event_callbacks=events)
        self._watch(
            publisher.topic_name, self.node.count_subscribers, publisher.get_subscription_count
        )
        return publisher

    def subscription(
        self,
        kind: type,
        topic: str,
        callback: Callable[[Any, dict[str, Any]], None],
        qos: "QoSProfile",
        raw: bool = False,
    ) -> "Subscription":
        from rclpy.event_handler import SubscriptionEventCallbacks

        events = SubscriptionEventCallbacks(use_default_callbacks=False)
        group = self._threads.group if self._threads else None
        subscription = self.node.create_subscription(
            kind, topic, callback, qos, callback_group=group, event_callbacks=events, raw=raw
        )
        if self._threads:
            self._threads.add(subscription)
        self._watch(
            subscription.topic_name, self.node.count_publishers, subscription.get_publisher_count
        )
        return subscription

    def destroy(self, subscription: "Subscription") -> None:
        if self._threads:
            self._threads.remove(subscription)
        self.node.destroy_subscription(subscription)

    def _watch(self, topic: str, known: Callable[[str], int], matched: Callable[[], int]) -> None:
        """Check for QoS mismatches whenever a topic has more known peers than matched ones."""
        from rclpy.exceptions import InvalidHandle

        def check() -> None:
            try:
                count = known(topic)
                if count and count > matched():
                    self._warn_of_mismatches(topic)
            except InvalidHandle:  # The publisher or subscription has been replaced.
                self._checks.remove(check)

        self.add_check(check)

    def _warn_of_mismatches(self, topic: str) -> None:
        publishers = self.node.get_publishers_info_by_topic(topic)
        subscribers = self.node.get_subscriptions_info_by_topic(topic)
        for warning in set(qos_mismatches(topic, publishers, subscribers)) - self._warned_of:
            if "_NODE_NAME_UNKNOWN_" in warning:
                continue  # DDS finds an endpoint before its node, so a later check has the name.
            self._warned_of.add(warning)
            self.node.get_logger().warning(warning)

    def _run_checks(self) -> None:
        for _ in range(min(len(self._checks), _MAX_CHECKS_AT_ONCE)):
            check = self._checks[0]
            self._checks.rotate(-1)
            check()
