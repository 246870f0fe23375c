"""Asks nodes whether they still serve their callbacks."""

from collections.abc import Iterable
from typing import Any

from rcl_interfaces.srv import ListParameters


class NodePinger:
    """Calls `list_parameters`, which nearly every node offers, and answers only while it spins."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._clients: dict[str, Any] = {}
        self._answers: dict[str, list[Any]] = {}

    def can_be_asked(self, names: Iterable[str]) -> list[str]:
        services = {name for name, _ in self._node.get_service_names_and_types()}
        return [name for name in names if f"{name}/list_parameters" in services]

    def ask(self, name: str) -> None:
        """A question that is asked before the other side knows us is lost, so ask again."""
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
        """A client that is still owed an answer stays: DDS blocks a node that answers nobody."""
        for name, client in self._clients.items():
            if all(answer.done() for answer in self._answers[name]):
                self._node.destroy_client(client)
        self._clients.clear()
