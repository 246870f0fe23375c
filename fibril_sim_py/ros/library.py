"""The pieces of the node, for a user's own node and an instance that is stepped by hand."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from ..core.contracts import DeviceOutput, DeviceOutputContract, schema_of
from ..core.errors import BadInputError
from ..core.frames import STATE_RATE_HZ
from ..core.handles import InputTarget, instance_of, state_of
from ..core.instance import SimulationInstance
from ..core.time import NS_PER_S
from ..messages.cdr import clock_message
from ..messages.config import read_ros_config
from ..messages.wiring import CLOCK, Wiring
from .ingress import CommandSubscription
from .publishers import Publishers


class SessionClockPublisher:
    """Publishes SessionTime on `/clock`, so that ROS time runs on through a reset."""

    def __init__(self, node: Any, source: InputTarget) -> None:
        self._instance, self._publishers = instance_of(source), Publishers(node, [CLOCK])

    def publish(self, session_time_ns: int | None = None) -> None:
        """Publish the present time; when dispatching a runtime's frames, pass the frame's."""
        time_ns = self._instance.session_time_ns if session_time_ns is None else session_time_ns
        self._publishers.publish([(CLOCK, clock_message(time_ns))])


class DeviceOutputPublisher:
    """Publishes one device's outputs of one schema, through `convert(sample, output)`."""

    def __init__(
        self,
        node: Any,
        message_type: type,
        topic: str,
        device: str,
        schema: str | DeviceOutputContract[Any],
        convert: Callable[[Any, DeviceOutput], Any],
        qos: Any = 100,
    ) -> None:
        self.publisher = node.create_publisher(message_type, topic, qos)
        self._address, self._convert = (device, schema_of(schema)), convert

    def publish(self, outputs: Iterable[DeviceOutput]) -> None:
        for output in outputs:
            if (output.device, output.schema) == self._address:
                self.publisher.publish(self._convert(output.sample, output))


class StandardBridges:
    """What `register_standard_ros_bridges` has put on a node."""

    def __init__(self, node: Any, instance: SimulationInstance, wiring: Wiring) -> None:
        self._instance, self._wiring, self._state_due_ns = instance, wiring, 0
        self._publishers = Publishers(node, wiring.channels)
        self._subscriptions = [CommandSubscription(node, instance, i) for i in wiring.ingress]
        self._publishers.publish(wiring.latched)

    def publish(self, outputs: Iterable[DeviceOutput]) -> None:
        """Publish tf and these outputs. Call it from the thread that steps."""
        time_ns, state = self._instance.session_time_ns, None
        if self._wiring.policy.with_state and time_ns >= self._state_due_ns:
            state, self._state_due_ns = (
                state_of(self._instance),
                time_ns + NS_PER_S // STATE_RATE_HZ,
            )
        self._publishers.publish(self._wiring.messages(tuple(outputs), state, time_ns))


def register_standard_ros_bridges(
    node: Any, instance: SimulationInstance, ros_config_path: str | os.PathLike[str] | None = None
) -> StandardBridges:
    """Give a node the topics, tf and command subscriptions that `fibril_simulation_node` has."""
    if not isinstance(instance, SimulationInstance):
        raise BadInputError(
            "register_standard_ros_bridges takes an instance that you step yourself"
        )
    wiring = Wiring(instance.plan, read_ros_config(ros_config_path))
    for warning in wiring.warnings:
        node.get_logger().warning(warning)
    return StandardBridges(node, instance, wiring)
