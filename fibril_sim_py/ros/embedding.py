"""Offers the pieces of the node to a user's own node, around an instance or a runtime."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ..core.data.contracts import DeviceOutput, DeviceOutputContract, schema_of
from ..core.data.time import NS_PER_S
from ..core.frames import SNAPSHOT_RATE_HZ, SimulationHostFrame
from ..core.instance import SimulationBase, session_of
from ..core.physics.snapshot import Snapshot
from ..core.session import Session
from ..messages.bridge import InputBridge as InputBridge
from ..messages.bridge import OutputBridge as OutputBridge
from ..messages.cdr import clock_message
from ..messages.config import read_ros_config
from ..messages.wiring import CLOCK, Wiring
from ..runtime.runtime import SimulationRuntime, loop_of
from .topics.actions import Actions
from .topics.graph_monitor import GraphMonitor
from .topics.publishers import Publishers
from .topics.subscriptions import CommandSubscription

if TYPE_CHECKING:
    from rclpy.node import Node
    from rclpy.qos import QoSProfile


class SessionClockPublisher:
    """Publishes SessionTime on `/clock`, so that ROS time runs on through a reset."""

    def __init__(self, node: "Node", source: SimulationBase) -> None:
        self._session = session_of(source)
        self._publishers = Publishers(GraphMonitor(node), [CLOCK])

    def publish(self, session_time_ns: int | None = None) -> None:
        """Publish the present time; when dispatching a runtime's frames, pass the frame's."""
        time_ns = self._session.time_ns if session_time_ns is None else session_time_ns
        self._publishers.publish([(CLOCK, clock_message(time_ns))])


class DeviceOutputPublisher:
    """Publishes one device's outputs of one schema, through `convert(sample, output)`."""

    def __init__(
        self,
        node: "Node",
        message_type: type,
        topic: str,
        device: str,
        schema: str | DeviceOutputContract[Any],
        convert: Callable[[Any, DeviceOutput], Any],
        qos: "QoSProfile | int" = 100,
    ) -> None:
        self.publisher = node.create_publisher(message_type, topic, qos)
        self._address = (device, schema_of(schema))
        self._convert = convert

    def publish(self, outputs: Iterable[DeviceOutput]) -> None:
        for output in outputs:
            if (output.device, output.schema) == self._address:
                self.publisher.publish(self._convert(output.sample, output))


class StandardBridges:
    """Holds the topics and actions that `register_standard_ros_bridges` has put on a node."""

    def __init__(self, node: "Node", session: Session, wiring: Wiring) -> None:
        self._session = session
        self._wiring = wiring
        self._snapshot_due_ns = 0
        graph = GraphMonitor(node)
        self._publishers = Publishers(graph, wiring.channels)
        self._subscriptions = [
            CommandSubscription(graph, session, route) for route in wiring.ingress
        ]
        self._actions = Actions(node, session, wiring.ingress)
        self._publishers.publish(wiring.latched)

    def publish(self, outputs: Iterable[DeviceOutput] | SimulationHostFrame) -> None:
        """Publish a runtime's frame, or publish outputs with the links' tf as it is now."""
        if isinstance(outputs, SimulationHostFrame):
            given = outputs.outputs
            snapshot = outputs.snapshot
            episode = outputs.episode
        else:
            given = tuple(outputs)
            snapshot = self._snapshot_if_due()
            episode = self._session.episode.index
        self._publishers.publish(self._wiring.messages(given, snapshot))
        self._actions.note(given, episode)
        self._actions.flush()

    def _snapshot_if_due(self) -> Snapshot | None:
        if not self._wiring.policy.for_tf or self._session.time_ns < self._snapshot_due_ns:
            return None
        snapshot: Snapshot = self._session.between_steps(self._session.snapshot)
        self._snapshot_due_ns = snapshot.time_ns + NS_PER_S // SNAPSHOT_RATE_HZ
        return snapshot


def register_standard_ros_bridges(
    node: "Node", instance: SimulationBase, ros_config_path: str | os.PathLike[str] | None = None
) -> StandardBridges:
    """Give a node the topics, tf and command subscriptions that `fibril_simulation_node` has.

    `instance` is a `SimulationInstance` or a `SimulationRuntime`.
    """
    session = session_of(instance)
    wiring = Wiring(session.plan, read_ros_config(ros_config_path))
    for warning in wiring.warnings:
        node.get_logger().warning(warning)
    if isinstance(instance, SimulationRuntime):
        session.between_steps(lambda: loop_of(instance).set_policy(wiring.policy))
    return StandardBridges(node, session, wiring)
