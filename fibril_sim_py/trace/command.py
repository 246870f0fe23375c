"""Builds the shell command that replays a trace, for a user to paste."""

import shlex
from collections.abc import Iterable


def replay_command(trace: object, plugins: Iterable[object] = ()) -> str:
    options = [word for plugin in plugins for word in ("--plugin", str(plugin))]
    return shlex.join(["fibril-sim", "replay", str(trace), *options])
