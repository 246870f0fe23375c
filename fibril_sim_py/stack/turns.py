"""Orders the processes of a stack for a message that several of them take.

If all got it at once, what one sends on would race the others' own callbacks. So they are held, and
let go one at a time: each before those that feed it, so that none finds two things waiting.
"""

import graphlib
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING

from ..ros.topics.graph_monitor import owner
from .process.holding import Hold

if TYPE_CHECKING:
    from rclpy.node import Node
    from rclpy.topic_endpoint_info import TopicEndpointInfo

_FAST_DDS = b"\x01\x0f"  # Its ids start so. Their third pair of bytes is of the process's id.
_FEED_NOBODY = ("/clock", "/rosout", "/parameter_events", "/diagnostics", "/tf_static", "/bond")
# It checks a peer each second, and the last sign of life may be a third of a second old.
_LONGEST_STOP_S = 0.6


class Turns:
    """Delivers a message to one process at a time. `doubt` says why that may not be enough."""

    def __init__(
        self, node: "Node", pids: Collection[int], threads_of: Callable[[int], list[int]]
    ) -> None:
        """`threads_of` gives those of a process that are not its middleware's."""
        self._threads_of = threads_of
        self._by_low_half, self._names = {pid & 0xFFFF: pid for pid in pids}, dict[int, str]()
        takers, fed = dict[str, set[int]](), defaultdict[int, set[int]](set)
        for topic, _ in node.get_topic_names_and_types():
            takers[topic] = self._owners(node.get_subscriptions_info_by_topic(topic))
            for pid in self._owners(node.get_publishers_info_by_topic(topic)):
                fed[pid] |= set() if topic.endswith(_FEED_NOBODY) else takers[topic] - {pid}
        self.doubt, order = "", sorted(self._names, key=self._names.__getitem__)
        try:
            graph = {pid: sorted(fed[pid], key=order.index) for pid in order}
            order = list(graphlib.TopologicalSorter(graph).static_order())
        except graphlib.CycleError as error:
            names = " and ".join(sorted({self._names[pid] for pid in error.args[1]}))
            self.doubt = f"{names} feed each other, so their callbacks may race"
        if len(pids) > 1 and not self._names:
            self.doubt = "only under Fast DDS can several processes be made to take turns"
        self.order = order
        self._later = {topic: sorted(some, key=order.index)[1:] for topic, some in takers.items()}

    def deliver(self, topic: str, publish: Callable[[], None], wait: Callable[[], None]) -> None:
        holds, start_s = list[Hold](), time.monotonic()
        try:
            holds += (Hold(pid, self._threads_of(pid)) for pid in self._later.get(topic, ()))
            if any(hold.is_whole for hold in holds):  # A signal takes a while to stop them all.
                wait()
            publish()
            wait()
            while holds:
                (hold := holds.pop(0)).release()
                if hold.is_whole and time.monotonic() - start_s > _LONGEST_STOP_S:
                    self.doubt = self.doubt or (
                        f"{self._names[hold.pid]} was stopped for so long that DDS may have "
                        "dropped a message; start the stack with --launch, or allow ptrace"
                    )
                wait()
        finally:
            for hold in holds:
                hold.release()

    def _owners(self, endpoints: Iterable["TopicEndpointInfo"]) -> set[int]:
        found = set()
        for end in endpoints:
            gid, name = bytes(end.endpoint_gid), owner(end)
            pid = self._by_low_half.get(int.from_bytes(gid[4:6], "little"))
            if pid and gid.startswith(_FAST_DDS):
                self._names[pid] = min(name, self._names.get(pid, name))
                found.add(pid)
        return found
