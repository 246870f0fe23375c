"""Finds the nodes that a step is for, and keeps the clients and publishers that reach them."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ...errors import unknown
from ...messages.channel import Channel
from ...ros.topics.graph_monitor import node_path, owner
from ...ros.topics.publishers import qos_profile
from .requests import Request

if TYPE_CHECKING:
    from rclpy.node import Node

SEND_GOAL = "/_action/send_goal"
_ASK_AGAIN_S = 1.0
# An inactive node serves these, and a step may use them to configure or to activate it.
_SERVED_WHILE_INACTIVE = ("lifecycle_msgs/", "rcl_interfaces/")


class WrongTypeError(Exception):
    """Raised if the far end has another type than the step gives."""


class Peers:
    """Says what still keeps a step from being sent. `commands` gives the simulator's own topics."""

    def __init__(self, node: "Node", commands: Callable[[], list[str]]) -> None:
        self._node = node
        self._commands = commands
        self._clients: dict[str, Any] = {}
        self._publishers: dict[str, Any] = {}
        self._states: dict[str, tuple[Any, float]] = {}  # Each is a future, and when it was asked.

    def client(self, kind: type, name: str) -> Any:
        """Give a service's client. It is kept, since DDS blocks a reply to one that is gone."""
        if name not in self._clients:
            self._clients[name] = self._node.create_client(kind, name)
        return self._clients[name]

    def publisher(self, request: Request) -> Any:
        """Give a publisher whose QoS suits every subscriber."""
        if request.name not in self._publishers:
            qos = qos_profile(Channel(request.name, "", transient_local=True, depth=1))
            publisher = self._node.create_publisher(request.interface, request.name, qos)
            self._publishers[request.name] = publisher
        return self._publishers[request.name]

    def forget_states(self) -> None:
        """Ask lifecycle nodes anew, since an earlier step may have changed their state."""
        self._states.clear()

    def obstacle(self, request: Request) -> str:
        """Say why a step cannot be sent yet, or give "" if it can."""
        if request.entry.publish:
            return self._topic_obstacle(request)
        suffix = "" if request.entry.call else SEND_GOAL
        services = {name: (path, types) for path, name, types in self._services()}
        if request.name + suffix not in services:
            alike = (name for name in services if name.endswith(SEND_GOAL) == bool(suffix))
            names = [name.removesuffix(suffix) for name in alike]
            return unknown("action" if suffix else "service", request.name, names)
        path, types = services[request.name + suffix]
        _check_type(request, [name.removesuffix("_SendGoal") for name in types])
        if not all(client.service_is_ready() for client in self._clients_for(request)):
            return f"{path} has not been reached"
        if request.type_name.startswith(_SERVED_WHILE_INACTIVE):
            return ""
        return self._inactivity(path) if f"{path}/get_state" in services else ""

    def _clients_for(self, request: Request) -> list[Any]:
        if request.entry.call:
            return [self.client(request.interface, request.name)]
        return list(self.action_clients(request))

    def action_clients(self, request: Request) -> tuple[Any, Any, Any]:
        """Give the clients that send a goal, get its result and cancel it.

        rclpy's own action client would also take all feedback, and draw its goal ids at random.
        """
        kinds = request.interface.Impl
        return (
            self.client(kinds.SendGoalService, request.name + SEND_GOAL),
            self.client(kinds.GetResultService, f"{request.name}/_action/get_result"),
            self.client(kinds.CancelGoalService, f"{request.name}/_action/cancel_goal"),
        )

    def _topic_obstacle(self, request: Request) -> str:
        node = self._node

        def takers(topic: str) -> list[Any]:
            """Give a topic's subscriptions, without the one that only records it."""
            ends = node.get_subscriptions_info_by_topic(topic)
            us = None if topic in self._commands() else node.get_fully_qualified_name()
            return [end for end in ends if owner(end) != us]

        if not (ends := takers(request.name)):
            topics = [name for name, _ in node.get_topic_names_and_types() if takers(name)]
            return f"it has no subscriber: {unknown('topic', request.name, topics)}"
        _check_type(request, [end.topic_type for end in ends])
        alike = [end for end in ends if end.topic_type == request.type_name]
        if self.publisher(request).get_subscription_count() < len(alike):
            return f"not every subscriber of {request.name} has been reached"
        services = {name for _, name, _ in self._services()}
        managed = sorted(owner(end) for end in alike if f"{owner(end)}/get_state" in services)
        return "; ".join(filter(None, map(self._inactivity, managed)))

    def _services(self) -> Iterator[tuple[str, str, list[str]]]:
        """Yield each service that a node offers, as the node, the name and the types."""
        from rclpy.node import NodeNameNonExistentError

        node = self._node
        for pair in sorted(node.get_node_names_and_namespaces()):
            with contextlib.suppress(NodeNameNonExistentError):
                for name, types in node.get_service_names_and_types_by_node(*pair):
                    if not name.endswith("/get_state") or "lifecycle_msgs/srv/GetState" in types:
                        yield node_path(*pair), name, types

    def _inactivity(self, path: str) -> str:
        """Say that a lifecycle node is not known to be active, and ask it again if that is due."""
        from lifecycle_msgs.msg import State
        from lifecycle_msgs.srv import GetState

        future, asked_s = self._states.get(path, (None, 0.0))
        state = future.result().current_state if future and future.done() else None
        if state and state.id == State.PRIMARY_STATE_ACTIVE:
            return ""
        client = self.client(GetState, f"{path}/get_state")
        is_due = state or not future or time.monotonic() > asked_s + _ASK_AGAIN_S
        if is_due and client.service_is_ready():
            self._states[path] = client.call_async(GetState.Request()), time.monotonic()
        return f"the lifecycle node {path} is not active"


def _check_type(request: Request, types: list[str]) -> None:
    if request.type_name not in types:
        raise WrongTypeError(f"{request.name} has the type {types[0]}, not {request.type_name}")
