"""Finds out when other nodes know our topics. We see a peer before it sees us, and what it sends
in between, or what we do, is lost."""

import time
from collections.abc import Iterable
from typing import Any

from .node_pinger import NodePinger
from .topics.graph_monitor import peers_on

_ASK_AGAIN_S = 0.25
_GUESS_S = 0.5  # For a peer that cannot be asked.
_LONGEST_S = 10.0
_NAME_NOT_YET_KNOWN = "_NODE_NAME_UNKNOWN_"


class DiscoveryProbe:
    """Make it once the topics have their peers, and ask `is_done` until it is.

    DDS announces our readers in order, and our writers too. So a node that answers a service client
    which was made after them knows them all. Nearly every node answers `list_parameters`.
    """

    def __init__(self, node: Any, topics: Iterable[str]) -> None:
        self._node, self._topics = node, list(topics)
        self._pinger = NodePinger(node)
        self._start_s, self._ask_s = time.monotonic(), 0.0

    def is_done(self) -> bool:
        now_s = time.monotonic()
        waited_s = now_s - self._start_s
        peers = peers_on(self._node, self._topics)
        silent = [name for name in peers if not self._pinger.has_answered(name)]
        awaited = self._pinger.can_be_asked(silent)
        is_unnamed = any(name.endswith(_NAME_NOT_YET_KNOWN) for name in silent)
        if not silent or waited_s > (_LONGEST_S if awaited or is_unnamed else _GUESS_S):
            return True
        if now_s >= self._ask_s:
            self._ask_s = now_s + max(_ASK_AGAIN_S, waited_s / 2)
            for name in awaited:
                self._pinger.ask(name)
        return False

    def close(self) -> None:
        self._pinger.close()
