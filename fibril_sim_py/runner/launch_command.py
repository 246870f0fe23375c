"""Parses the command of `--launch`, and fills in its placeholders."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..core.plan import SimulationPlan
from ..errors import BadInputError


class LaunchCommand(NamedTuple):
    """Holds the words of a launch command, and the folder to run it in.

    `timeout_s` is the time that may pass with no step. `settles` overrules `runtime.settle`.
    """

    words: tuple[str, ...]
    folder: str
    timeout_s: float
    settles: bool | None = None
    runs_here: bool = True

    @classmethod
    def read(
        cls, command: str, timeout_s: float, settles: bool | None, runs_here: bool = True
    ) -> "LaunchCommand":
        """Split a command as a shell would, and check it. No shell runs it.

        If it `runs_here`, and not on a cluster, its program must exist on this machine.
        """
        try:
            words = tuple(shlex.split(command))
        except ValueError as error:
            raise BadInputError(f"--launch: {str(error).lower()}") from None
        if not words:
            raise BadInputError("--launch needs a command")
        if not timeout_s > 0:
            raise BadInputError(f"--timeout must be above 0, not {timeout_s}")
        if operators := {"&&", "||", "|", ";", "&", ">", "<"} & set(words):
            raise BadInputError(
                f"--launch has no shell for {min(operators)}; put it in bash -c '...'"
            )
        if runs_here and "{" not in words[0] and not shutil.which(words[0]):
            hint = "is ROS sourced?"
            if "=" in words[0]:
                hint = "to set a variable, start with env"
            elif os.path.isfile(words[0]):
                hint = "make that file executable, and start with ./"
            raise BadInputError(f'--launch: there is no program "{words[0]}"; {hint}')
        return cls(words, os.getcwd(), timeout_s, settles, runs_here)

    def is_in_virtual_time(self, plan: SimulationPlan) -> bool:
        return plan.runtime.settle is not False if self.settles is None else self.settles

    def mentions(self, key: str) -> bool:
        """Tell whether the command has the placeholder `{key}`."""
        return any(f"{{{key}}}" in word for word in self.words)

    def check_filled_by(self, keys: Collection[str]) -> None:
        """Check that each `NAME:={KEY}` in the command names the seed or one of `keys`."""
        for word in self.words:
            match = re.search(r":=\{([\w.]+)\}$", word)
            if match and match[1] not in ("seed", *keys):
                raise BadInputError(f"--launch has {{{match[1]}}}, and no --grid has that key")

    def for_seed(self, seed: int) -> "LaunchCommand":
        """Give the command for a single run, which has no grid."""
        self.check_filled_by(())
        return self.filled({"seed": str(seed)})

    def filled(self, texts: Mapping[str, str]) -> "LaunchCommand":
        """Give a copy with each `{KEY}` replaced. Other braces stay, and so do any in a value."""
        pattern = re.compile("|".join(re.escape(f"{{{key}}}") for key in texts))
        words = (pattern.sub(lambda match: texts[match[0][1:-1]], word) for word in self.words)
        return self._replace(words=tuple(words))
