"""Holds commands and scripted events until they are due."""

import heapq
import itertools
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec import structs

from ...errors import InputRefusedError
from ..data.contracts import AdmittedInput
from ..data.time import NEVER_NS

MAX_PENDING_INPUTS = 65_536
MAX_PENDING_BYTES = 1 << 30
Feed = Iterator[AdmittedInput]


class Mailbox:
    """Holds inputs until they are due. Any thread puts; the stepping thread commits.

    A feed is a long ordered source, such as a bag or the script. Only its next input is held.
    """

    def __init__(self, on_arrival: Callable[[], None] | None = None) -> None:
        self.arrivals: Counter[str] = Counter()  # Live inputs so far, by device.
        self.last_arrival_ns = 0  # When the latest of them was due.
        self._on_arrival = on_arrival
        self._lock = threading.Lock()
        # Each entry is (due time, order of arrival, input, its feed or None if it is live).
        self._heap: list[tuple[int, int, AdmittedInput, Feed | None]] = []
        self._order = itertools.count()
        self.next_due_ns = NEVER_NS
        self._bytes = 0

    def put(self, item: AdmittedInput) -> None:
        with self._lock:
            if len(self._heap) >= MAX_PENDING_INPUTS:
                raise InputRefusedError(f"the mailbox is full, at {MAX_PENDING_INPUTS} inputs")
            if self._bytes + len(item.data) > MAX_PENDING_BYTES:
                raise InputRefusedError(f"the mailbox is full, at {MAX_PENDING_BYTES >> 20} MiB")
            self._push(item, next(self._order), None)
            self.arrivals[item.device] += 1
            self.last_arrival_ns = item.due_time_ns
        if self._on_arrival:
            self._on_arrival()

    def add_feed(self, feed: Feed) -> None:
        self._pull(feed, next(self._order))

    def restart(self, script: Sequence[AdmittedInput], start_ns: int) -> None:
        """Drop the live inputs and begin the script again. Other feeds go on."""
        self._keep(lambda item, feed: feed is not None and not item.scripted)
        self.add_feed(structs.replace(i, due_time_ns=start_ns + i.due_time_ns) for i in script)

    def drop_live(self, device: str) -> None:
        """Drop the live inputs that are waiting for one device."""
        self._keep(lambda item, feed: feed is not None or item.device != device)

    def sort_by_device(self) -> None:
        """Reorder the live inputs' arrivals by device, to undo the race between their topics."""
        with self._lock:
            live = [entry for entry in self._heap if entry[3] is None]
            if len(live) > 1:
                live.sort(key=lambda entry: (entry[2].device, entry[1]))
                orders = sorted(order for _, order, _, _ in live)
                renumbered = [
                    (due_ns, order, item, None)
                    for (due_ns, _, item, _), order in zip(live, orders, strict=True)
                ]
                from_feeds = [entry for entry in self._heap if entry[3] is not None]
                self._heap[:] = sorted([*renumbered, *from_feeds])

    def commit(self, time_ns: int) -> Sequence[AdmittedInput]:
        """Take the inputs due by `time_ns`, in order of due time, then of arrival."""
        due = []
        too_new = []
        heap = self._heap
        newest = next(self._order)  # Later arrivals wait, so a flood cannot stall the step.
        while True:
            with self._lock:
                while heap and heap[0][0] <= time_ns and heap[0][1] > newest:
                    too_new.append(heapq.heappop(heap))
                if not heap or heap[0][0] > time_ns:
                    for entry in too_new:
                        heapq.heappush(heap, entry)
                    self.next_due_ns = heap[0][0] if heap else NEVER_NS
                    break
                _, order, item, feed = heapq.heappop(heap)
                self._bytes -= len(item.data)
            due.append(item)
            if feed is not None:
                self._pull(feed, order)
        return due

    def _pull(self, feed: Feed, order: int) -> None:
        """Move a feed's next input into the heap, if it has one."""
        if (item := next(feed, None)) is not None:
            with self._lock:
                self._push(item, order, feed)

    def _push(self, item: AdmittedInput, order: int, feed: Feed | None) -> None:
        heapq.heappush(self._heap, (item.due_time_ns, order, item, feed))
        self._bytes += len(item.data)
        self.next_due_ns = min(self.next_due_ns, item.due_time_ns)

    def _keep(self, wanted: Callable[[AdmittedInput, Feed | None], bool]) -> None:
        with self._lock:
            self._heap[:] = sorted(entry for entry in self._heap if wanted(entry[2], entry[3]))
            self._bytes = sum(len(entry[2].data) for entry in self._heap)
