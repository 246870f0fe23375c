"""Finds out whether a launched stack took part in the whole run."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from ..core.data.time import NS_PER_S
from ..core.session import Session
from ..messages.cdr import clock_message
from ..messages.wiring import CLOCK
from ..ros.node_pinger import NodePinger
from ..ros.topics.graph_monitor import node_path, owners, peers_on
from ..ros.topics.publishers import Publishers
from .process.launcher import ManagedProcess
from .process.node_reports import is_a_tool

if TYPE_CHECKING:
    from rclpy.node import Node

ANSWER_S = 5.0  # The time that a node has to show that it does not hang.
_QUIET_NS = 200_000_000  # A stack that has sent a command this lately is at work.
_CHECK_PERIOD_S = 0.1
_ASK_AGAIN_S = 1.0
_MAX_PINGS = 5
_MAX_NAMED = 5


class PresenceMonitor:
    """Watches whether the launched nodes appear, send commands and keep answering.

    Call `watch` now and then, and `absences` at the end. `programs` is the growing list of what has
    been launched, and `commands` gives the topics on which the simulator takes commands.
    """

    def __init__(
        self,
        node: "Node",
        session: Session,
        publishers: Publishers,
        programs: Sequence[ManagedProcess],
        commands: Callable[[], list[str]],
    ) -> None:
        self._node = node
        self._session = session
        self._publishers = publishers
        self._programs = programs
        self._commands = commands
        self._pinger = NodePinger(node)
        self._seen_nodes: set[str] = set()  # These are the stack's nodes that have been seen.
        self._next_check_s = 0.0

    @property
    def has_seen_a_node(self) -> bool:
        return bool(self._seen_nodes or self._living_nodes() or self._reported(have_ended=True))

    def watch(self) -> None:
        """Learn which nodes there are, and which of them answer, so that a hang can be told."""
        now_s = time.monotonic()
        if now_s < self._next_check_s:
            return
        self._next_check_s = now_s + _CHECK_PERIOD_S
        if not self._programs:
            return
        living = self._living_nodes()
        pinger = self._pinger
        self._seen_nodes |= living
        unheard = {
            name
            for name in living
            if not pinger.has_answered(name) and pinger.times_asked(name) < _MAX_PINGS
        }
        if unheard:
            for name in pinger.can_be_asked(unheard & peers_on(self._node, self._topics())):
                pinger.ask(name)

    def second_clock(self) -> str:
        """Name another simulator that the stack has brought, if it has."""
        if self._node.count_publishers(CLOCK.topic) < 2:
            return ""
        senders = owners(self._node.get_publishers_info_by_topic(CLOCK.topic))
        return f"the stack has started a second simulator: /clock comes from {senders}"

    def departure(self) -> str:
        """Say that the whole stack has gone, if it has."""
        if self._living_nodes() or not self.has_seen_a_node:
            return ""
        names = sorted({*self._seen_nodes, *self._reported(have_ended=True)})
        return f"the whole stack ended before the run did: {', '.join(names[:_MAX_NAMED])}"

    def absences(self) -> list[str]:
        """Give the ways in which a stack that is still there has taken no part. This may wait."""
        session = self._session
        takes_commands = any(device.kind.inputs for device in session.plan.devices)
        has_commanded = bool(session.mailbox.arrivals.total())
        if not (self.has_seen_a_node or has_commanded):
            return [f"no node of {self._programs[0].name} appeared"]
        # A mission that did not get through is the better reason.
        met = session.episode.evaluator.met_ns
        is_mission_done = all(step.label in met for step in session.plan.mission)
        expects_commands = takes_commands and session.plan.stack.expect_commands
        if expects_commands and is_mission_done and not has_commanded:
            return ["; ".join(self._explain_silence())]
        return [
            f"node {name} hangs: it answered before, and now does not within {ANSWER_S:g} s; "
            "a node that has finished should spin on, or exit"
            for name in self._hung_nodes()[:_MAX_NAMED]
        ]

    def warning(self) -> str:
        """Say what looks wrong about a stack, and does not fail it."""
        if self._living_nodes() and not self._node.count_subscribers(CLOCK.topic):
            return "no node of the stack has use_sim_time"
        return ""

    def _topics(self) -> list[str]:
        return [*self._commands(), *self._publishers.topics]

    def _reported(self, have_ended: bool) -> list[str]:
        return [name for program in self._programs for name in program.node_names(have_ended)]

    def _living_nodes(self) -> set[str]:
        """Give the stack's nodes in the graph, except those whose process has ended.

        A node whose process has ended without a clean shutdown stays in the graph for a while.
        """
        names = Counter(node_path(*pair) for pair in self._node.get_node_names_and_namespaces())
        names[self._node.get_fully_qualified_name()] -= 1
        gone = set(self._reported(have_ended=True)) - set(self._reported(have_ended=False))
        present = (name for name, count in names.items() if count > 0)
        return {name for name in present if name not in gone and not is_a_tool(name)}

    def _explain_silence(self) -> Iterator[str]:
        """Yield the parts of a message that says that no command came, and the likely causes."""
        node = self._node
        validator = self._session.validator
        topics = self._topics()
        yield f"the stack sent no command on {', '.join(self._commands()[:_MAX_NAMED]) or 'IPC'}"
        if validator.refused:
            yield f"{validator.refused} were refused, the last because {validator.last_refusal}"
        kinds = dict(sorted(node.get_topic_names_and_types()))
        ours = {kind for topic in topics for kind in kinds.get(topic, ())}
        # Only a topic with the type of one of ours can have been meant for it.
        alike = [topic for topic in kinds if ours & {*kinds[topic]} and topic not in topics]
        unmatched = []
        for topic in alike:
            if not node.count_publishers(topic) and peers_on(node, [topic]):
                unmatched.append(f"it waits for {topic}, which nobody sends")
            elif not node.count_subscribers(topic):
                unmatched.append(f"it sends {topic}, which nobody takes")
        yield from unmatched[:_MAX_NAMED]
        if not validator.refused:
            yield "if it only listens, set stack: {expect_commands: false}"

    def _hung_nodes(self) -> list[str]:
        """Give the nodes that answered before and now do not, if the commands have stopped.

        A robot that gets no more commands may have arrived, or its nodes may hang.
        """
        mailbox = self._session.mailbox
        end_ns = self._session.time_ns
        arrivals = mailbox.arrivals.total()
        if arrivals and end_ns - mailbox.last_arrival_ns < _QUIET_NS:
            return []
        silent = sorted(filter(self._pinger.has_answered, self._living_nodes()))
        pinger = NodePinger(self._node)
        start_s = time.monotonic()
        while silent and (waited_s := time.monotonic() - start_s) < ANSWER_S:
            for name in silent:
                if pinger.times_asked(name) <= waited_s / _ASK_AGAIN_S:
                    pinger.ask(name)
            if waited_s > _ASK_AGAIN_S:  # It may only be asleep until the clock moves on.
                time_ns = end_ns + round(waited_s * NS_PER_S)
                self._publishers.publish([(CLOCK, clock_message(time_ns))])
            time.sleep(0.005)
            living = self._living_nodes() if mailbox.arrivals.total() == arrivals else ()
            silent = [name for name in silent if name in living and not pinger.has_answered(name)]
        return silent
