"""Asks nodes whether they still serve their callbacks."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rcl_interfaces.srv import ListParameters

if TYPE_CHECKING:
    from rclpy.client import Client
    from rclpy.node import Node
    from rclpy.task import Future


class NodePinger:
    """Calls `list_parameters`, which nearly every node offers and answers only while it spins."""

    def __init__(self, node: "Node") -> None:
        self._node = node
        self._clients: dict[str, Client] = {}
        self._answers: dict[str, list[Future]] = {}

    def can_be_asked(self, names: Iterable[str]) -> list[str]:
        """Give those of the named nodes that offer the service."""
        services = {name for name, _ in self._node.get_service_names_and_types()}
        return [name for name in sorted(names) if f"{name}/list_parameters" in services]

    def ask(self, name: str) -> None:
        """Send a node one request, without waiting for the answer.

        A request is lost if the node does not know us yet, so the caller should repeat it.
        """
        if name not in self._clients:
            service = f"{name}/list_parameters"
            self._clients[name] = self._node.create_client(ListParameters, service)
        answer = self._clients[name].call_async(ListParameters.Request())
        self._answers.setdefault(name, []).append(answer)

    def times_asked(self, name: str) -> int:
        return len(self._answers.get(name, ()))

    def has_answered(self, name: str) -> bool:
        return any(answer.done() for answer in self._answers.get(name, ()))

    def close(self) -> None:
        """Destroy the clients whose requests have all been answered.

        The others stay, because DDS blocks a node that answers a client which is gone.
        """
        for name, client in self._clients.items():
            if all(answer.done() for answer in self._answers[name]):
                self._node.destroy_client(client)
        self._clients.clear()
