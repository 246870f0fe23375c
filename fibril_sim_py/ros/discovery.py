"""Finds out when other nodes have discovered our topics.

We see a peer before it sees us, and whatever either side sends in between is lost.
"""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .node_pinger import NodePinger
from .topics.graph_monitor import peers_on

if TYPE_CHECKING:
    from rclpy.node import Node

_ASK_AGAIN_S = 0.25
_BLIND_WAIT_S = 0.5  # This is the wait for a peer that cannot be asked.
_MAX_WAIT_S = 10.0
_NAME_NOT_YET_KNOWN = "_NODE_NAME_UNKNOWN_"


class DiscoveryProbe:
    """Waits until the peers on some topics know our publishers and subscriptions.

    Make it once the topics have their peers, and poll `is_done`.

    DDS announces our readers in order, and our writers too. So a node that answers a service client
    which was made after them knows them all. Nearly every node answers `list_parameters`.
    """

    def __init__(self, node: "Node", topics: Iterable[str]) -> None:
        self._node = node
        self._topics = list(topics)
        self._pinger = NodePinger(node)
        self._start_s = time.monotonic()
        self._next_ask_s = 0.0

    def is_done(self) -> bool:
        """Tell whether every peer has answered or the wait is over. Ask again if that is due."""
        now_s = time.monotonic()
        waited_s = now_s - self._start_s
        peers = peers_on(self._node, self._topics)
        silent = [name for name in peers if not self._pinger.has_answered(name)]
        awaited = self._pinger.can_be_asked(silent)
        is_unnamed = any(name.endswith(_NAME_NOT_YET_KNOWN) for name in silent)
        timeout_s = _MAX_WAIT_S if awaited or is_unnamed else _BLIND_WAIT_S
        if not silent or waited_s > timeout_s:
            return True
        if now_s >= self._next_ask_s:
            self._next_ask_s = now_s + max(_ASK_AGAIN_S, waited_s / 2)
            for name in awaited:
                self._pinger.ask(name)
        return False

    def close(self) -> None:
        self._pinger.close()
