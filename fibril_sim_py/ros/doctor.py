"""Checks a running ROS graph for what usually goes wrong in simulation."""

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from rcl_interfaces.srv import GetParameters
from rclpy.executors import SingleThreadedExecutor

from ..core.data.stack_records import TF_TYPE
from ..errors import BadInputError
from ..messages.channel import Channel
from .topics.graph_monitor import node_path, owner, owners, peers_on, qos_mismatches
from .topics.publishers import qos_profile, ros_class

if TYPE_CHECKING:
    from rclpy.node import Node

_NEED_NO_CLOCK = ("_", "launch_ros_", "transform_listener_impl_", "ros2cli", "rqt_")
_LOADS_COMPONENTS = "/_container/load_node"  # A container itself keeps no time.
_UNCHECKED_TOPICS = ("/parameter_events", "/rosout")


class GraphCheck:
    """Finds mismatched types and QoS, clock problems, tf conflicts and runs that cannot repeat.

    `notes` collects remarks that are not problems, such as a check that could not be made.
    """

    def __init__(self, node: "Node", wait_s: float) -> None:
        self._node = node
        self._wait_s = wait_s
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)
        self.notes: list[str] = []

    def problems(self) -> list[str]:
        """Listen to the graph for a while, and describe each problem that is found."""
        # A node that misses our first announcement announces itself again within three seconds.
        self._spin(self._wait_s, lambda: False)
        topics = dict(self._node.get_topic_names_and_types())
        found = list(self._endpoint_mismatches(topics))
        clocks = self._node.get_publishers_info_by_topic("/clock")
        if len(clocks) > 1:
            found.append(
                f"/clock has {len(clocks)} publishers ({owners(clocks)}), so time jumps back and "
                "forth; stop all but one, or give each simulation its own ROS_DOMAIN_ID"
            )
        if clocks:
            found += self._wall_clock_nodes(set(map(owner, clocks)))
        else:
            self.notes.append("nothing publishes /clock: no simulation runs in this ROS_DOMAIN_ID")
        tf_topics = [topic for topic, kinds in topics.items() if TF_TYPE in kinds]
        return found + list(self._tf_faults(tf_topics))

    def _spin(self, timeout_s: float, done: Callable[[], bool]) -> None:
        deadline_s = time.monotonic() + timeout_s
        while time.monotonic() < deadline_s and not done():
            self._executor.spin_once(0.02)

    def _endpoint_mismatches(self, topics: dict[str, list[str]]) -> Iterator[str]:
        for topic in sorted(topics.keys() - set(_UNCHECKED_TOPICS)):
            publishers = self._node.get_publishers_info_by_topic(topic)
            subscribers = self._node.get_subscriptions_info_by_topic(topic)
            by_type = defaultdict(list)
            for endpoint in publishers + subscribers:
                by_type[endpoint.topic_type].append(endpoint)
            if len(by_type) > 1:
                uses = " and ".join(f"{kind} ({owners(e)})" for kind, e in sorted(by_type.items()))
                yield f"{topic} has a type mismatch: {uses}; nothing passes between the two"
            yield from qos_mismatches(topic, publishers, subscribers)

    def _wall_clock_nodes(self, simulators: set[str]) -> Iterator[str]:
        """Describe each node that should use simulated time and does not."""
        names = {
            node_path(name, namespace)
            for name, namespace in self._node.get_node_names_and_namespaces()
            if not name.startswith(_NEED_NO_CLOCK)
        }
        services = [name for name, _ in self._node.get_service_names_and_types()]
        containers = {name.removesuffix(_LOADS_COMPONENTS) for name in services}
        names -= simulators | containers | self._static_publishers()
        clients = {
            name: self._node.create_client(GetParameters, f"{name}/get_parameters")
            for name in names
        }
        self._spin(self._wait_s, lambda: all(c.service_is_ready() for c in clients.values()))
        request = GetParameters.Request(names=["use_sim_time"])
        calls = {
            name: client.call_async(request)
            for name, client in clients.items()
            if client.service_is_ready()
        }
        self._spin(self._wait_s, lambda: all(call.done() for call in calls.values()))
        # A node that does not answer can still be judged: with use_sim_time it takes /clock.
        clock_subscribers = self._node.get_subscriptions_info_by_topic("/clock")
        on_clock = set(map(owner, clock_subscribers))
        for name in sorted(names):
            values = calls[name].result().values if name in calls and calls[name].done() else []
            uses_sim_time = values[0].bool_value if values else name in on_clock
            if not uses_sim_time:
                yield f"{name} runs on the wall clock; start it with -p use_sim_time:=true"

    def _static_publishers(self) -> set[str]:
        """Give the nodes whose only topic is `/tf_static`.

        They need no clock, since a static transform holds for all time.
        """
        static: set[str] = set()
        others: set[str] = set()
        for topic, _ in self._node.get_topic_names_and_types():
            if topic not in _UNCHECKED_TOPICS:
                peers = peers_on(self._node, [topic])
                if topic.endswith("/tf_static"):
                    static.update(peers)
                else:
                    others.update(peers)
        return static - others

    def _tf_faults(self, topics: list[str]) -> Iterator[str]:
        """Listen to tf, and describe each frame that has two parents or is sent twice."""
        parents: dict[tuple[str, str], set[str]] = defaultdict(set)
        numbers: dict[tuple[str, str], list[int]] = defaultdict(list)

        def listen(topic: str) -> None:
            tree = topic.removesuffix("_static")
            is_static = topic.endswith("_static")

            def note(message: Any, info: dict[str, Any]) -> None:
                for edge in message.transforms:
                    key = tree, edge.child_frame_id.lstrip("/")
                    parents[key].add(edge.header.frame_id.lstrip("/"))
                    if not is_static and (number := info.get("publication_sequence_number")):
                        numbers[key].append(number)

            qos = qos_profile(
                Channel(topic, TF_TYPE, reliable=is_static, transient_local=is_static)
            )
            self._node.create_subscription(ros_class(TF_TYPE), topic, note, qos)

        try:
            for topic in topics:
                listen(topic)
        except BadInputError:
            self.notes.append("tf is not checked, because tf2_msgs is missing here")
            return
        if topics:
            self._spin(self._wait_s / 3, lambda: False)
        for (tree, child), names in sorted(parents.items()):
            if len(names) > 1:
                yield (
                    f'frame "{child}" has two parents on {tree}: {" and ".join(sorted(names))}; '
                    "turn one source off, for ours with publish_tf: false"
                )
            # One publisher's numbers only rise. rclpy does not say whose a message is.
            elif sum(b < a for a, b in itertools.pairwise(numbers[tree, child])) > 1:
                yield (
                    f'the transform from "{min(names)}" to "{child}" is sent twice on {tree}, by '
                    f"{self._senders(tree, min(names))}; turn one off, ours with publish_tf: false"
                )

    def _senders(self, topic: str, parent: str) -> str:
        """Name the nodes that probably send a duplicated transform.

        A node that sends the transform from `odom` nearly always sends odometry too.
        """
        publishers = self._node.get_publishers_info_by_topic(topic)
        nodes = {(publisher.node_name, publisher.node_namespace) for publisher in publishers}
        with_odometry = {
            node
            for node in nodes
            for _, kinds in self._node.get_publisher_names_and_types_by_node(*node)
            if "nav_msgs/msg/Odometry" in kinds and parent.endswith("odom")
        }
        likely_senders = with_odometry if len(with_odometry) > 1 else nodes
        names = sorted(node_path(*node) for node in likely_senders)
        return " and ".join(names) if len(names) <= 2 else f"two of {', '.join(names)}"
