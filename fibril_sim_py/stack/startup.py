"""Finds out when a stack has come up, as far as it can while the clock stands."""

import math
import time
from collections.abc import Callable
from typing import Any

from ..ros.discovery import DiscoveryProbe
from .acquaintance import have_all_met
from .process.node_reports import is_a_tool
from .process.tree import ProcessTree, has_a_node
from .sleepers import Sleepers

_LONGEST_S = 20.0  # For a stack that keeps changing, or keeps busy.
_LOOK_S = 0.05


def nodes_beside(node: Any) -> list[str]:
    names = [name for name in node.get_node_names() if not is_a_tool(name)]
    return [name for name in names if name != node.get_name()]


class StartupMonitor:
    """Ask `is_done` until it is: the graph has stood for `still_s`, and all know each other."""

    def __init__(
        self, node: Any, process_tree: ProcessTree, topics: Callable[[], list[str]], still_s: float
    ) -> None:
        self._node, self._topics, self._still_s = node, topics, still_s
        self._sleepers = Sleepers(process_tree)
        self._probe: DiscoveryProbe | None = None
        self._census: object = None
        self._acquainted: object = None
        self._since_s, self._give_up_s, self._look_s = 0.0, math.inf, 0.0
        self.gave_up = self.is_alone = False

    def is_done(self) -> bool:
        if (now_s := time.monotonic()) < self._look_s:
            return False
        self._look_s = now_s + _LOOK_S / 5
        nodes = nodes_beside(self._node)
        self.is_alone = not nodes
        if self.is_alone:
            return False
        self._give_up_s = min(self._give_up_s, now_s + _LONGEST_S)
        self.gave_up = now_s > self._give_up_s
        if self._probe:
            if is_done := self._probe.is_done():
                self._probe.close()
            return is_done
        if (census := self._take_census(nodes)) != self._census or census is None:
            self._census, self._since_s = census, now_s
        if self.gave_up or now_s - self._since_s >= self._still_s:
            self._probe = DiscoveryProbe(self._node, self._topics())
        return False

    def _take_census(self, nodes: list[str]) -> object:
        """None while a process is at work with no node yet, or has one that is not known to all."""
        node, awake = self._node, self._sleepers.wait(_LOOK_S)
        with_nodes = list(filter(has_a_node, self._sleepers.pids))
        if len(nodes) < len(with_nodes) or (
            awake and awake.pid not in with_nodes and awake.is_users
        ):
            return None
        if (with_nodes, len(nodes)) != self._acquainted and not have_all_met(with_nodes):
            return None
        self._acquainted = with_nodes, len(nodes)
        topics = [name for name, _ in node.get_topic_names_and_types()]
        counts = [(t, node.count_publishers(t), node.count_subscribers(t)) for t in sorted(topics)]
        return self._sleepers.pids, sorted(nodes), counts, len(node.get_service_names_and_types())
