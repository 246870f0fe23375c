"""Implements `runtime.settle`: the stack gets one message at a time, and all the time it needs."""

import functools
import math
import time
from collections import Counter
from collections.abc import Sequence

from ..core.data.time import format_s
from ..core.frames import SimulationHostFrame
from ..errors import counted
from ..messages.channel import Message
from ..ros.supervision import NodeParts
from ..ros.topics.graph_monitor import owner
from .process.tree import ProcessTree, has_a_node, name_of
from .sleepers import OURSELVES, Sleepers, Thread
from .startup import StartupMonitor
from .turns import Turns

_SHORTEST_LIMIT_S = 0.001
_GOOD_WAITS = 200  # In a row, after which the limit is whole again.
_MIN_WAKINGS = 3  # Fewer may be somebody's call to a service.
_CHORE_GAP_S = 4.0  # In every node, a thread of ROS's own flushes the log each 5 s.
_LAST_LOOK_S, _REGROUP_S = 0.4, 0.3
_MAX_REASONS = 3


class Settler:
    """Sends the frames in the dispatcher's place, and waits for the stack after each message."""

    def __init__(self, parts: NodeParts, process_tree: ProcessTree) -> None:
        self._node, self._host, self._publishers = parts.node, parts.host, parts.publishers
        self._commands, self._is_stopping = parts.command_topics, parts.stop.is_set
        self._session, self._process_tree = parts.host.session, process_tree
        self._flush_actions = parts.actions.flush
        self._sleepers = Sleepers(process_tree)
        self._limit_s = self._whole_limit_s = self._session.plan.runtime.settle_timeout_s
        self._held: list[Message] = []
        self._clock: Message | None = None
        self._peers: object = None
        self._nodes: set[int] = set()
        self._turns: Turns | None = None
        self._arrivals: int | None = None  # When the stack was last at rest, if nothing woke it.
        self._good_waits = 0
        self._overruns, self._wakings = Counter[str](), Counter[tuple[int, str]]()
        self._woke_s: dict[int, float] = {}  # When each thread last woke out of turn.
        self._others: dict[str, None] = {}

    @property
    def reasons(self) -> list[str]:
        """Why the run may not repeat."""
        found, most = [], max(self._wakings.values(), default=0)
        if most >= _MIN_WAKINGS:
            # What a timer sends wakes others too, so it is the one furthest upstream.
            order = self._turns.order if self._turns and not self._turns.doubt else []
            often = [key for key, count in self._wakings.most_common() if 2 * count >= most]
            key = max(often, key=lambda key: order.index(key[0]) if key[0] in order else -1)
            found.append(
                f"{key[1]} runs on the wall clock: it woke {self._wakings[key]} times while "
                "/clock stood still, so it may lack use_sim_time"
            )
        if overruns := self._overruns.most_common():
            name = next((name for name, _ in overruns if name != OURSELVES), OURSELVES)
            waits = counted(self._overruns.total(), "wait")
            found.append(f"{name} was still at work at the limit, which {waits} reached")
        return [*found, *self._others]

    def note(self, reason: str) -> None:
        if len(self._others) < _MAX_REASONS:
            self._others[reason] = None

    def send(self, frame: SimulationHostFrame, messages: Sequence[Message]) -> None:
        """`messages` start with /clock."""
        barrier, time_ns = self._host.barrier, frame.session_time_ns
        if frame.is_scheduled or frame.outputs:  # The others, and their tf, come by the wall clock.
            self._held += messages[1:]
        self._clock = self._clock or messages[0]
        if barrier and barrier.is_closed(time_ns) and not self._is_stopping():
            self._clock = messages[0]
            self._take_a_turn(time_ns)
            barrier.open(time_ns)
        elif not frame.is_scheduled and (self._host.paused or not self._host.is_started):
            self._arrivals = None
            self._publishers.publish([self._clock])
            self._flush_actions()

    def finish(self) -> None:
        """A short run may have passed between two turns of a timer."""
        if not self._is_stopping() and self._arrivals is not None:
            end_s = time.monotonic() + _LAST_LOOK_S
            while time.monotonic() < end_s and not self.reasons:
                time.sleep(0.01)
                self._look_for_stirrings()
        self._publishers.publish(self._held)

    def _take_a_turn(self, time_ns: int) -> None:
        if self._peers is None:
            self._begin()
        self._look_for_stirrings()
        assert self._clock
        held, self._held = [*self._held, self._clock], []
        for message in held:
            self._deliver(message)
        if self._flush_actions():
            self._wait()
        self._await_newcomers(time_ns)
        self._session.mailbox.sort_by_device()
        self._arrivals = self._session.mailbox.arrivals.total()

    def _deliver(self, message: Message) -> None:
        publish = functools.partial(self._publishers.publish, [message])
        publisher = self._publishers.by_channel.get(message[0])
        if not (publisher and publisher.get_subscription_count()):
            publish()
        elif self._turns and not (self._overruns or self._is_on_the_wall_clock):
            self._turns.deliver(publisher.topic_name, publish, self._wait)
            self._note_doubt()
        else:
            publish()
            self._wait()

    @property
    def _is_on_the_wall_clock(self) -> bool:
        return max(self._wakings.values(), default=0) >= _MIN_WAKINGS

    def _take_stock(self) -> None:
        self._peers, self._nodes = self._count_peers(), set(filter(has_a_node, self._sleepers.pids))
        self._turns = Turns(self._node, self._nodes, self._sleepers.users_threads)
        self._note_doubt()

    def _note_doubt(self) -> None:
        if self._turns and self._turns.doubt:
            self.note(self._turns.doubt)

    def _begin(self) -> None:
        if self._process_tree.is_empty:
            self.note("no process is watched; start the stack with --launch, or in one launch file")
        self._wait()
        self._take_stock()

    def _wait(self) -> None:
        """Each wait that reaches its limit shortens the next, so that a busy stack keeps moving."""
        if awake := self._sleepers.wait(self._limit_s):
            self._overruns[self._sleepers.name_of(awake)] += 1
            self._limit_s, self._good_waits = max(self._limit_s / 4, _SHORTEST_LIMIT_S), 0
        elif (good_waits := self._good_waits + 1) < _GOOD_WAITS:
            self._good_waits = good_waits
        else:
            self._limit_s = self._whole_limit_s

    def _look_for_stirrings(self) -> None:
        woken, arrivals = self._sleepers.woken(), self._session.mailbox.arrivals.total()
        if self._arrivals is None:
            return
        now_s = time.monotonic()
        timers = [thread for thread in woken if not self._is_at_a_chore(thread, now_s)]
        self._woke_s |= {thread.tid: now_s for thread in woken}
        self._wakings.update({(thread.pid, self._sleepers.name_of(thread)) for thread in timers})
        if arrivals != self._arrivals:
            ends = (e for t in self._commands() for e in self._node.get_publishers_info_by_topic(t))
            senders = sorted(set(map(owner, ends)))
            self.note(f"a command came out of turn, from {' or '.join(senders) or 'a driver'}")
            self._arrivals = arrivals

    def _is_at_a_chore(self, thread: Thread, now_s: float) -> bool:
        """A side thread that wakes seldom. If it sends a command, that is still out of turn."""
        if thread.tid == thread.pid or thread.tid in self._process_tree.own_threads:
            return False
        return now_s - self._woke_s.get(thread.tid, math.inf) > _CHORE_GAP_S

    def _count_peers(self) -> object:
        publishers = self._publishers
        taken = [self._node.count_publishers(topic) for topic in self._commands()]
        return taken, list(map(publishers.subscribers, publishers.by_channel)), self._sleepers.pids

    def _await_newcomers(self, time_ns: int) -> None:
        """A node may make its topics only once the clock runs. Time stands until they are found."""
        if self._count_peers() == self._peers:
            return
        if not self.reasons:
            startup = StartupMonitor(self._node, self._process_tree, self._topics, _REGROUP_S)
            while not (startup.is_done() or startup.is_alone or self._is_stopping()):
                time.sleep(0.005)
            self._wait()
        before = self._nodes
        self._take_stock()
        for pid in self._nodes - before:
            self.note(f"{name_of(pid)} started late, at {format_s(time_ns)}")

    def _topics(self) -> list[str]:
        return [*self._commands(), *self._publishers.topics]
