"""Finds out when a stack has come up, as far as it can while the clock stands still."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..ros.discovery import DiscoveryProbe
from .process.node_reports import is_a_tool

if TYPE_CHECKING:
    from rclpy.node import Node

_STILL_S = 1.0
_MAX_WAIT_S = 20.0  # It ends the wait for a stack that keeps changing.


class StartupMonitor:
    """Waits until the graph has not changed for a second, and its nodes know our topics.

    Call `is_done` until it returns True. `reported` gives the nodes that the stack has made. In
    virtual time discovery takes no time, so no node is asked whether it knows us.
    """

    def __init__(
        self,
        node: "Node",
        topics: Callable[[], list[str]],
        reported: Callable[[], list[str]],
        is_virtual: bool,
    ) -> None:
        self._node = node
        self._topics = topics
        self._reported = reported
        self._is_virtual = is_virtual
        self._probe: DiscoveryProbe | None = None
        self._graph: object = None
        self._unchanged_since_s = 0.0
        self._give_up_s = math.inf
        self.is_alone = True

    def is_done(self) -> bool:
        now_s = time.monotonic()
        names = self._node.get_node_names()
        nodes = [name for name in names if not is_a_tool(name) and name != self._node.get_name()]
        self.is_alone = not nodes
        if self.is_alone:
            return False
        if self._probe:
            if is_done := self._probe.is_done():
                self._probe.close()
            return is_done
        self._give_up_s = min(self._give_up_s, now_s + _MAX_WAIT_S)
        graph = self._describe_graph(nodes)
        if graph != self._graph:
            self._graph = graph
            self._unchanged_since_s = now_s
        if now_s > min(self._give_up_s, self._unchanged_since_s + _STILL_S):
            if self._is_virtual:
                return True
            self._probe = DiscoveryProbe(self._node, self._topics())
        return False

    def _describe_graph(self, nodes: list[str]) -> object:
        """Give a value that changes whenever the stack's nodes, topics or services do."""
        node = self._node
        topics = [name for name, _ in node.get_topic_names_and_types()]
        counts = [(t, node.count_publishers(t), node.count_subscribers(t)) for t in sorted(topics)]
        return self._reported(), sorted(nodes), counts, len(node.get_service_names_and_types())
