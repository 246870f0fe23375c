"""Tells from its command line what a process of a user's stack is."""

import contextlib
import os
import re

import psutil


def _command_line(pid: int) -> list[str]:
    with contextlib.suppress(psutil.Error):
        return list(psutil.Process(pid).cmdline())
    return []


def is_launcher(pid: int) -> bool:
    """Tell whether a process is `ros2 launch`."""
    return "ros2 launch" in " ".join(os.path.basename(word) for word in _command_line(pid)[:4])


def is_shell(pid: int) -> bool:
    return any(
        re.fullmatch(r"(ba|da|z)?sh", os.path.basename(word)) for word in _command_line(pid)[:1]
    )


def name_of(pid: int) -> str:
    """Give the name that a user knows a process by: its node's, or else its script or program."""
    words = [word for word in _command_line(pid) if word]
    names = [word.removeprefix("__node:=") for word in words if word.startswith("__node:=")]
    if words and re.match(r"python|bash$|sh$", os.path.basename(words[0])) and "-c" not in words:
        names += [word for word in words[1:] if not word.startswith("-")]
    if names[:1] and os.path.basename(names[0]) == "ros2":
        return " ".join(["ros2", *names[1:2]])
    candidates = names or words
    return os.path.basename(candidates[0]) if candidates else "a process"
