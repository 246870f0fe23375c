"""Finds out when other nodes know our topics. We see a peer before it sees us, and what it sends
in between, or what we do, is lost."""

import time
from collections.abc import Iterable
from typing import Any

from rcl_interfaces.srv import ListParameters

from .peers import owner

_ASK_AGAIN_S = 0.25
_GUESS_S = 0.5  # For a peer that cannot be asked.
_LONGEST_S = 10.0
_NAME_NOT_YET_KNOWN = "_NODE_NAME_UNKNOWN_"


class Handshake:
    """Make it once the topics have their peers, and ask `is_done` until it is.

    DDS announces our readers in order, and our writers too. So a node that answers a service client
    which was made after them knows them all. Nearly every node answers `list_parameters`.
    """

    def __init__(self, node: Any, topics: Iterable[str]) -> None:
        self._node, self._topics = node, list(topics)
        self._clients: dict[str, Any] = {}
        self._answers: dict[str, list[Any]] = {}
        self._start_s, self._ask_s = time.monotonic(), 0.0

    def is_done(self) -> bool:
        now_s, peers = time.monotonic(), self._peers()
        waited_s = now_s - self._start_s
        silent = [name for name in peers if not any(f.done() for f in self._answers.get(name, ()))]
        services = {name for name, _ in self._node.get_service_names_and_types()}
        awaited = [name for name in silent if f"{name}/list_parameters" in services]
        is_unnamed = any(name.endswith(_NAME_NOT_YET_KNOWN) for name in silent)
        if not silent or waited_s > (_LONGEST_S if awaited or is_unnamed else _GUESS_S):
            return True
        if now_s >= self._ask_s:
            self._ask_s = now_s + max(_ASK_AGAIN_S, waited_s / 2)
            for name in awaited:
                self._ask(name)
        return False

    def close(self) -> None:
        """A client that is still owed an answer stays: DDS blocks a node that answers nobody."""
        for name, client in self._clients.items():
            if all(answer.done() for answer in self._answers[name]):
                self._node.destroy_client(client)
        self._clients.clear()

    def _peers(self) -> set[str]:
        node = self._node
        ends = [
            end
            for topic in self._topics
            for find in (node.get_publishers_info_by_topic, node.get_subscriptions_info_by_topic)
            for end in find(topic)
        ]
        return set(map(owner, ends)) - {node.get_fully_qualified_name()}

    def _ask(self, name: str) -> None:
        if name not in self._clients:
            self._clients[name] = self._node.create_client(
                ListParameters, f"{name}/list_parameters"
            )
        answer = self._clients[name].call_async(ListParameters.Request())
        self._answers.setdefault(name, []).append(answer)
