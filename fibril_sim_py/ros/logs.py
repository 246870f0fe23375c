"""What the nodes log and print, for the trace."""

import re
from collections.abc import Callable
from typing import Any

from ..messages.channel import Channel
from .publishers import qos_profile, ros_class

_ROSOUT = Channel("/rosout", "rcl_interfaces/msg/Log", transient_local=True, depth=1000)
_LEVELS = {10: "debug", 20: "info", 30: "warning", 40: "error", 50: "fatal"}
_ALSO_ON_ROSOUT = re.compile(r"\[(DEBUG|INFO|WARN|ERROR|FATAL)\] \[\d+\.\d+\] \[")
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_FROM_A_LAUNCHER = re.compile(r"\[([\w.-]+-\d+)\] (.*)")


class Logs:
    """`keep` takes a level, a name and a text, from any thread."""

    def __init__(self, node: Any, keep: Callable[[str, str, str], None]) -> None:
        self._keep = keep
        node.create_subscription(
            ros_class(_ROSOUT.type), _ROSOUT.topic, self._note, qos_profile(_ROSOUT)
        )

    def note_printed(self, line: str) -> None:
        if (line := _COLOURS.sub("", line).rstrip()) and not _ALSO_ON_ROSOUT.search(line):
            named = _FROM_A_LAUNCHER.match(line)
            self._keep("printed", named[1] if named else "", named[2] if named else line)

    def _note(self, message: Any) -> None:
        self._keep(_LEVELS.get(message.level, "info"), message.name, message.msg)
