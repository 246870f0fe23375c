"""Finds out when a stack has come up, as far as it can while the clock stands still."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..ros.discovery import DiscoveryProbe
from .acquaintance import have_all_met
from .process.node_reports import is_a_tool
from .process.tree import ProcessTree, has_a_node
from .sleepers import Sleepers

if TYPE_CHECKING:
    from rclpy.node import Node

_MAX_WAIT_S = 20.0  # It ends the wait for a stack that keeps changing, or keeps busy.
_CHECK_S = 0.05


def nodes_beside(node: "Node") -> list[str]:
    """Give the names of the other nodes in the graph, without those of ROS's own tools."""
    names = [name for name in node.get_node_names() if not is_a_tool(name)]
    return [name for name in names if name != node.get_name()]


class StartupMonitor:
    """Waits until the graph has not changed for `still_s`, and all nodes have found each other.

    Call `is_done` until it returns True.
    """

    def __init__(
        self,
        node: "Node",
        process_tree: ProcessTree,
        topics: Callable[[], list[str]],
        still_s: float,
    ) -> None:
        self._node = node
        self._topics = topics
        self._still_s = still_s
        self._sleepers = Sleepers(process_tree)
        self._probe: DiscoveryProbe | None = None
        self._graph: object = None
        self._discovered: object = None
        self._unchanged_since_s = 0.0
        self._give_up_s = math.inf
        self._next_check_s = 0.0
        self.gave_up = self.is_alone = False

    def is_done(self) -> bool:
        now_s = time.monotonic()
        if now_s < self._next_check_s:
            return False
        self._next_check_s = now_s + _CHECK_S / 5
        nodes = nodes_beside(self._node)
        self.is_alone = not nodes
        if self.is_alone:
            return False
        self._give_up_s = min(self._give_up_s, now_s + _MAX_WAIT_S)
        self.gave_up = now_s > self._give_up_s
        if self._probe:
            if is_done := self._probe.is_done():
                self._probe.close()
            return is_done
        graph = self._describe_graph(nodes)
        if graph != self._graph or graph is None:
            self._graph = graph
            self._unchanged_since_s = now_s
        if self.gave_up or now_s - self._unchanged_since_s >= self._still_s:
            self._probe = DiscoveryProbe(self._node, self._topics())
        return False

    def _describe_graph(self, nodes: list[str]) -> object:
        """Give a value that changes whenever the stack's processes or its graph do.

        It is None while a process is at work with no node yet, or has one that is not known to all.
        """
        node = self._node
        awake = self._sleepers.wait(_CHECK_S)
        with_nodes = list(filter(has_a_node, self._sleepers.pids))
        if len(nodes) < len(with_nodes) or (
            awake and awake.pid not in with_nodes and awake.is_users
        ):
            return None
        if (with_nodes, len(nodes)) != self._discovered and not have_all_met(with_nodes):
            return None
        self._discovered = with_nodes, len(nodes)
        topics = [name for name, _ in node.get_topic_names_and_types()]
        counts = [(t, node.count_publishers(t), node.count_subscribers(t)) for t in sorted(topics)]
        return self._sleepers.pids, sorted(nodes), counts, len(node.get_service_names_and_types())
