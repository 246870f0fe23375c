"""Captures what the nodes log and print, for the trace."""

import re
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..messages.channel import Channel
from ..ros.topics.graph_monitor import GraphMonitor
from ..ros.topics.publishers import qos_profile, ros_class

if TYPE_CHECKING:
    from rcl_interfaces.msg import Log

_ROSOUT = Channel("/rosout", "rcl_interfaces/msg/Log", transient_local=True, depth=1000)
_LEVELS = {10: "debug", 20: "info", 30: "warning", 40: "error", 50: "fatal"}
_CONSOLE_LEVELS = dict(
    zip(("DEBUG", "INFO", "WARN", "ERROR", "FATAL"), _LEVELS.values(), strict=True)
)
_LOGGED = re.compile(r"\[(DEBUG|INFO|WARN|ERROR|FATAL)\] \[(\d+)\.(\d{9})\] \[([^\]]*)\]: ?(.*)")
# This finds an error in any other RCUTILS_CONSOLE_OUTPUT_FORMAT.
_SERIOUS = re.compile(
    r"^(?:\[[^\]]*\] ?|[\d.]+ ){0,3}\[?(ERROR|FATAL)\b(?!\] \[[\w.-]+-\d+\]: process)"
)
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_FROM_A_LAUNCHER = re.compile(r"\[([\w.-]+-\d+)\] (.*)")
_MAX_REMEMBERED = 20_000


class LogCapture:
    """Passes each line on once to `keep`, which takes a level, a name and a text, from any thread.

    A node's line is both printed and sent on /rosout, and either may come first or be missing. A
    logger that is no node's only prints.
    """

    def __init__(self, graph: GraphMonitor, keep: Callable[[str, str, str], None]) -> None:
        self._keep = keep
        self._lock = threading.Lock()
        self._awaited: OrderedDict[object, None] = OrderedDict()  # These may come a second time.
        graph.subscription(
            ros_class(_ROSOUT.type), _ROSOUT.topic, self._note_sent, qos_profile(_ROSOUT)
        )

    def note_printed(self, line: str) -> None:
        """Take a line that a launched program has printed."""
        line = _COLOURS.sub("", line).rstrip()
        named = _FROM_A_LAUNCHER.match(line)
        name, text = named.groups() if named else ("", line)
        if logged := _LOGGED.search(text):
            level, seconds, nanoseconds, logger, message = logged.groups()
            if self._is_new((logger, int(seconds), int(nanoseconds))):
                self._keep(_CONSOLE_LEVELS[level], logger, message)
        elif text and not self._was_awaited(text):
            serious = _SERIOUS.search(text)
            self._keep(_CONSOLE_LEVELS[serious[1]] if serious else "printed", name, text)

    def _note_sent(self, log: "Log", _: object) -> None:
        """Take a message from /rosout."""
        if self._is_new((log.name, log.stamp.sec, log.stamp.nanosec)):
            message = _COLOURS.sub("", log.msg)
            for further_line in message.split("\n")[1:]:  # It is printed with no name or stamp.
                self._await(further_line.rstrip())
            self._keep(_LEVELS.get(log.level, "info"), log.name, message)

    def _is_new(self, key: object) -> bool:
        """Tell whether a line comes for the first time, and if so expect its duplicate."""
        with self._lock:
            is_new = not self._was_awaited(key)
            if is_new:
                self._await(key)
            return is_new

    def _was_awaited(self, key: object) -> bool:
        """Tell whether a line was expected as a duplicate, and stop expecting it."""
        return self._awaited.pop(key, False) is None

    def _await(self, key: object) -> None:
        self._awaited[key] = None
        if len(self._awaited) > _MAX_REMEMBERED:
            self._awaited.popitem(last=False)
