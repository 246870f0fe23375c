"""Captures what the nodes log and print, for the trace."""

import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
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


class _Unmatched:
    """Counts the latest lines whose copies may still come. Not thread-safe."""

    def __init__(self) -> None:
        self._counts: OrderedDict[Hashable, int] = OrderedDict()

    def add(self, key: Hashable) -> None:
        self._counts[key] = self._counts.get(key, 0) + 1
        if len(self._counts) > _MAX_REMEMBERED:
            self._counts.popitem(last=False)

    def take(self, key: Hashable) -> bool:
        """Remove one such line, and tell whether there was one."""
        count = self._counts.pop(key, 0)
        if count > 1:
            self._counts[key] = count - 1
        return count > 0


class LogCapture:
    """Passes each line on once to `keep`, which takes a level, a name and a text, from any thread.

    A node's line is both printed and sent on /rosout, and either may come first or be missing. A
    logger that is no node's only prints.
    """

    def __init__(self, graph: GraphMonitor, keep: Callable[[str, str, str], None]) -> None:
        self._keep = keep
        self._lock = threading.Lock()
        self._printed = _Unmatched()
        self._sent = _Unmatched()
        self._further_lines = _Unmatched()  # A message's later lines print with no name or stamp.
        graph.subscription(
            ros_class(_ROSOUT.type), _ROSOUT.topic, self._note_sent, qos_profile(_ROSOUT)
        )

    def note_printed(self, line: str) -> None:
        """Take a line that a launched program has printed."""
        line = _COLOURS.sub("", line).rstrip()
        named = _FROM_A_LAUNCHER.match(line)
        name, text = named.groups() if named else ("", line)
        if logged := _LOGGED.search(text):
            severity, seconds, nanoseconds, logger, message = logged.groups()
            level = _CONSOLE_LEVELS[severity]
            key = level, logger, int(seconds), int(nanoseconds)
            if not self._is_copy(key, self._printed, self._sent):
                self._keep(level, logger, message)
            return
        with self._lock:
            is_further_line = self._further_lines.take(text)
        if text and not is_further_line:
            serious = _SERIOUS.search(text)
            self._keep(_CONSOLE_LEVELS[serious[1]] if serious else "printed", name, text)

    def _note_sent(self, log: "Log", _: object) -> None:
        """Take a message from /rosout."""
        level = _LEVELS.get(log.level, "info")
        key = level, log.name, log.stamp.sec, log.stamp.nanosec
        if not self._is_copy(key, self._sent, self._printed):
            message = _COLOURS.sub("", log.msg)
            with self._lock:
                for further_line in message.split("\n")[1:]:
                    self._further_lines.add(further_line.rstrip())
            self._keep(level, log.name, message)

    def _is_copy(self, key: Hashable, this_way: _Unmatched, other_way: _Unmatched) -> bool:
        """Tell whether a line has come the other way already, and remember it if it has not.

        Two lines that come the same way are never copies. In virtual time, two processes may well
        log under one name with one stamp.
        """
        with self._lock:
            is_copy = other_way.take(key)
            if not is_copy:
                this_way.add(key)
            return is_copy
