"""Reads what a user's command prints, for signs that something under it has died."""

import re
import time
from collections.abc import Callable

# `ros2 launch` outlives a node that dies, and ends with status 0. Only its log tells.
_DEATH = re.compile(
    r"(\[(?P<name>[^\]]+)\]: )?"  # The log's format may leave the name out.
    r"(process has died \[pid|exception occurred while executing process:|Failed to load node ')"
)
_ASKED_TO_END = re.compile(r"sending signal 'SIG\w+' to process\[(?P<name>[^\]]+)\]")
# A shell script does the same. These are from the shell, Python, C++ and `ros2 run`.
_FATAL = re.compile(
    r"\S+: (line )?\d+: (.*: (command not found|not found|Permission denied)$"
    r"| *\d+ (Segmentation fault|Aborted|Bus error|Floating point exception|Illegal instruction))"
    r"|\S*python[\d.]*: can't open file |(ModuleNotFound|Import|Syntax|Indentation)Error: "
    r"|Package '\S+' not found|No executable found$"
    r"|terminate called |\[ros2run\]: (Process exited with failure|Segmentation fault|Aborted)"
)
_EXCEPTION = re.compile(r"\w+Error: ")
_TRACEBACK = "Traceback (most recent call last):"
_ONE_LINER = 'File "<string>"'  # A script asks with `python -c` whether a library is there.
_MAX_LINE_LENGTH = 300
_CHECK_PERIOD_S = 0.04
_EXIT_WAIT_S = 5.0


class CrashDetector:
    """Finds signs of a crash in the lines that a command prints.

    `living` gives the ids of the command's processes. Tracebacks and fatal messages count only if
    it `is_script`, because any other command shows a failure in its own exit status.
    """

    def __init__(self, living: Callable[[], list[int]], is_script: Callable[[], bool]) -> None:
        self.last_line = ""
        self.cause = ""  # The last line that names an exception.
        self.fatal_line = ""  # The last line in which a program of a script said why it must end.
        self._living = living
        self._is_script = is_script
        self._death = ""
        self._asked_to_end: set[str] = set()
        self.exception: str | None = None  # It is empty while its traceback is being printed.
        self._first_frame = ""
        self._pids_at_traceback: set[int] = set()
        self._next_check_s = self._give_up_s = 0.0

    @property
    def is_shutting_down(self) -> bool:
        """Tell whether `ros2 launch` has asked a process to end. Its log then tells which died."""
        return bool(self._asked_to_end)

    def death(self) -> str:
        """Give the line that shows that a process has died, or an empty string.

        A traceback may only have been logged, so it counts only if a process then ends.
        """
        if self.exception and self._next_check_s < min(time.monotonic(), self._give_up_s):
            self._next_check_s = time.monotonic() + _CHECK_PERIOD_S
            if self._pids_at_traceback - set(self._living()):
                self._death = self._death or self.exception
        return self._death

    def note(self, line: str) -> None:
        """Take one line of the command's output."""
        line = line.rstrip()
        self.last_line = line.strip()[:_MAX_LINE_LENGTH] or self.last_line
        if _EXCEPTION.match(line):
            self.cause = self.last_line
        if self.exception == "" and not self._first_frame:
            self._first_frame = line.strip()
        if self._first_frame.startswith(_ONE_LINER) and self.exception == "":
            if line[:1].strip():  # The traceback ends here.
                self.exception = None
                self._first_frame = ""
            return
        if line == _TRACEBACK and self._is_script():
            self.exception = ""
            self._pids_at_traceback = set(self._living())
            self._first_frame = ""
            self._give_up_s = time.monotonic() + _EXIT_WAIT_S
        elif self.exception == "" and line[:1].strip():
            self.exception = self.last_line
        if asked := _ASKED_TO_END.search(line):
            self._asked_to_end.add(asked["name"])
        elif death := _DEATH.search(line):
            was_asked = death["name"] in self._asked_to_end if death["name"] else self._asked_to_end
            if not was_asked:
                self._death = self._death or line[death.start() :]
        elif _FATAL.match(line) and self._is_script():
            self.fatal_line = self.last_line
            self._death = self._death or self.last_line
