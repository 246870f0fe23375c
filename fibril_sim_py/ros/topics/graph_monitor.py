"""Keeps an eye on the other ends of our topics, with one timer however many there are.

rclpy would warn of a QoS mismatch by itself. But that takes two waitables for each publisher and
subscription, and each wake of its executor takes time with the square of their number.
"""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

LOOK_S = 0.1
_MAX_LOOKS_AT_ONCE = 50


def steady_timer(node: Any, period_s: float, callback: Callable[[], None]) -> Any:
    """A timer that ticks during a pause too, whatever `use_sim_time` says."""
    from rclpy.clock import Clock, ClockType

    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def node_path(name: str, namespace: str) -> str:
    return f"{namespace.rstrip('/')}/{name}"


def owner(endpoint: Any) -> str:
    return node_path(endpoint.node_name, endpoint.node_namespace)


def owners(endpoints: Iterable[Any]) -> str:
    return ", ".join(sorted(map(owner, endpoints)))


def peers_on(node: Any, topics: Iterable[str]) -> set[str]:
    """Give the other nodes that send or take any of these topics."""
    finders = (node.get_publishers_info_by_topic, node.get_subscriptions_info_by_topic)
    ends = [end for topic in topics for find in finders for end in find(topic)]
    return set(map(owner, ends)) - {node.get_fully_qualified_name()}


def qos_mismatches(topic: str, publishers: list[Any], subscribers: list[Any]) -> Iterator[str]:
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
    """Makes publishers and subscriptions, and warns once of each peer whose QoS does not fit."""

    def __init__(self, node: Any) -> None:
        self.node = node
        self._looks: deque[Callable[[], None]] = deque()
        self._warned_of: set[str] = set()
        steady_timer(node, LOOK_S, self._look)

    def keep_looking(self, look: Callable[[], None]) -> None:
        self._looks.append(look)

    def publisher(self, kind: type, topic: str, qos: Any) -> Any:
        from rclpy.event_handler import PublisherEventCallbacks

        events = PublisherEventCallbacks(use_default_callbacks=False)
        made = self.node.create_publisher(kind, topic, qos, event_callbacks=events)
        self._watch(made.topic_name, self.node.count_subscribers, made.get_subscription_count)
        return made

    def subscription(
        self, kind: type, topic: str, callback: Callable[..., None], qos: Any, raw: bool = False
    ) -> Any:
        from rclpy.event_handler import SubscriptionEventCallbacks

        events = SubscriptionEventCallbacks(use_default_callbacks=False)
        made = self.node.create_subscription(
            kind, topic, callback, qos, event_callbacks=events, raw=raw
        )
        self._watch(made.topic_name, self.node.count_publishers, made.get_publisher_count)
        return made

    def _watch(self, topic: str, known: Callable[[str], int], matched: Callable[[], int]) -> None:
        from rclpy.exceptions import InvalidHandle

        def look() -> None:
            try:
                if (count := known(topic)) and count > matched():
                    self._warn_of_mismatches(topic)
            except InvalidHandle:  # It has been replaced.
                self._looks.remove(look)

        self.keep_looking(look)

    def _warn_of_mismatches(self, topic: str) -> None:
        publishers = self.node.get_publishers_info_by_topic(topic)
        subscribers = self.node.get_subscriptions_info_by_topic(topic)
        for warning in set(qos_mismatches(topic, publishers, subscribers)) - self._warned_of:
            self._warned_of.add(warning)
            self.node.get_logger().warning(warning)

    def _look(self) -> None:
        for _ in range(min(len(self._looks), _MAX_LOOKS_AT_ONCE)):
            look = self._looks[0]
            self._looks.rotate(-1)
            look()
