"""The order in which the processes of a stack get a message that several of them take.

If all got it at once, what one sends on would race the others' own callbacks. So they are stopped,
and let go one at a time: each before those that feed it, so that none finds two things waiting.
"""

import contextlib
import graphlib
import os
import signal
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

_FAST_DDS = b"\x01\x0f"  # Its ids start so. Their third pair of bytes is of the process's id.
_FEED_NOBODY = ("/clock", "/rosout", "/parameter_events", "/diagnostics", "/tf_static", "/bond")


class Turns:
    """`doubt` says why the order may not be enough."""

    def __init__(self, node: Any, pids: Collection[int]) -> None:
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
        stopped = list(self._later.get(topic, ()))
        try:
            if stopped:
                _signal(stopped, signal.SIGSTOP)
                wait()
            publish()
            wait()
            while stopped:
                _signal([stopped.pop(0)], signal.SIGCONT)
                wait()
        finally:
            _signal(stopped, signal.SIGCONT)

    def _owners(self, endpoints: Iterable[Any]) -> set[int]:
        found = set()
        for end in endpoints:
            gid, name = bytes(end.endpoint_gid), f"{end.node_namespace.rstrip('/')}/{end.node_name}"
            pid = self._by_low_half.get(int.from_bytes(gid[4:6], "little"))
            if pid and gid.startswith(_FAST_DDS):
                self._names[pid] = min(name, self._names.get(pid, name))
                found.add(pid)
        return found


def _signal(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)
