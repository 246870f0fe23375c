"""Defines the interface through which the node watches and waits for the user's own nodes."""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..core.data.stack_records import StackRecord

if TYPE_CHECKING:
    from rclpy.node import Node

    from ..messages.channel import Channel
    from ..recording.recorder import RunRecorder
    from ..runtime.host import HostThread
    from .topics.actions import Actions
    from .topics.graph_monitor import GraphMonitor
    from .topics.publishers import Publishers


class NodeParts(NamedTuple):
    """Holds the parts of the node that a supervisor uses."""

    node: "Node"
    host: "HostThread"
    graph: "GraphMonitor"
    publishers: "Publishers"
    actions: "Actions"
    command_topics: Callable[[], list[str]]
    recorder: "RunRecorder"
    stop: threading.Event
    show_heard: Callable[[StackRecord], None] | None  # It gives a display what the stack says.


class Supervisor:
    """Watches the user's stack. This base class does nothing; see `stack.supervisor`."""

    is_in_virtual_time = False
    has_launched = False
    is_a_test = False  # Whether the run's verdict is about a stack that it starts.
    answers_for_managers = False  # Whether it offers the services of the controller managers.

    def __init__(self, parts: NodeParts) -> None:
        """Make the supervisor. The node does so once it has its topics, and before it runs."""

    def may_start(self) -> bool:
        """Tell whether time may begin to run."""
        return True

    def watch(self) -> None:
        """Check on the stack.

        The dispatcher calls this periodically. Raise `SimulationError` to end the run.
        """

    def note_command(self, channel: "Channel", data: bytes) -> None:
        """Take a message of a command topic, on a subscription's thread."""

    def finish(self, is_stopped: bool) -> Sequence[str]:
        """Give the ways in which the stack took no part, once the last step is made."""
        return ()

    def not_repeatable(self) -> list[str] | None:
        """Give the reasons why the run may not repeat, or None if that is not watched."""
        return None

    def close(self) -> None:
        """End whatever has been started."""


def describe_repeatability(reasons: str) -> str:
    """Put the joined reasons of `not_repeatable` into a sentence."""
    return f"the run may not repeat: {reasons}" if reasons else "the run is repeatable"
