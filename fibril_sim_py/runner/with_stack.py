"""One live run beside a command of the user's, on a ROS domain of their own."""

import contextlib
import math
import os
import re
import shlex
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from ..core.data.time import NS_PER_S, format_s
from ..core.outcome import Outcome
from ..core.plan import SimulationPlan
from ..errors import BadInputError, SimulationError, WriteError
from ..files.yaml_document import Document
from ..recording.recorder import RecordingPaths
from ..ros.env.context import private_node
from ..ros.env.private_domain import private_domain
from ..ros.parameters import NodeOptions

if TYPE_CHECKING:
    from ..ros.node import SimulationNode
    from ..stack.supervisor import StackSupervisor


class LaunchCommand(NamedTuple):
    """`timeout_s` is the wall time that may pass with no step."""

    words: tuple[str, ...]
    folder: str
    timeout_s: float

    @classmethod
    def read(cls, command: str, timeout_s: float, runs_here: bool = True) -> "LaunchCommand":
        """It is split as a shell would, and no shell runs it."""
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
        return cls(words, os.getcwd(), timeout_s)

    def mentions(self, key: str) -> bool:
        return any(f"{{{key}}}" in word for word in self.words)

    def check_filled_by(self, keys: Collection[str]) -> None:
        """For a parameter or an argument whose whole value is a placeholder."""
        for word in self.words:
            if (match := re.search(r":=\{([\w.]+)\}$", word)) and match[1] not in ("seed", *keys):
                raise BadInputError(f"--launch has {{{match[1]}}}, and no --grid has that key")

    def filled(self, texts: Mapping[str, str]) -> "LaunchCommand":
        """With each `{KEY}` replaced. Other braces stay, and so do any in a value."""
        pattern = re.compile("|".join(re.escape(f"{{{key}}}") for key in texts))
        words = (pattern.sub(lambda match: texts[match[0][1:-1]], word) for word in self.words)
        return self._replace(words=tuple(words))


class StackRun:
    """As a `BatchRun`, but for the real node. Make one with `launched`."""

    def __init__(self, simulation: "SimulationNode", launch: LaunchCommand, echoes: bool) -> None:
        self._simulation, self._launch, self._echoes = simulation, launch, echoes
        self.session, self.loop = simulation.session, simulation.host.loop
        self.fault: SimulationError | None = None
        self.warning = ""  # About how the stack is connected.
        self.on_check: Callable[[], None] = lambda: None
        self._time_ns, self._moved_s = 0, time.monotonic()

    @property
    def stack(self) -> "StackSupervisor":
        return self._simulation.stack

    def run_to_end(self) -> Outcome:
        simulation, folder = self._simulation, self._launch.folder
        simulation.check, self.stack.is_awaited = self._check, True
        try:
            self.stack.launch(
                self._launch.words, self._echoes, folder if os.path.isdir(folder) else None
            )
        except OSError as error:
            raise BadInputError(f"cannot start {self._launch.words[0]}: {error.strerror}") from None
        try:
            simulation.run()
        except SimulationError as error:
            self.fault = error
            if isinstance(error, WriteError) or not simulation.outcome:
                raise
        assert simulation.outcome
        self.warning = self.stack.presence.warning() if self.session.time_ns else ""
        return simulation.outcome

    def _check(self) -> None:
        self.on_check()
        (program,), now_s, limit_s = self.stack.programs, time.monotonic(), self._launch.timeout_s
        if crash := program.crash():
            if self.stack.settler:
                self.stack.settler.note("a crash is noticed by the wall clock")
            raise SimulationError(crash)
        if second_clock := self.stack.presence.second_clock():
            raise SimulationError(second_clock)
        if self.session.time_ns != self._time_ns:
            self._time_ns, self._moved_s = self.session.time_ns, now_s
        is_alone, name = (
            self.stack.has_no_node and not self._time_ns,
            shlex.join(self._launch.words),
        )
        if not program.is_running():
            raise SimulationError(
                program.crash()  # It may have come since we looked.
                or self.stack.presence.departure()
                or f"{name} ended before any node of it appeared"
            )
        if now_s - self._moved_s > limit_s:
            what = (
                f"no node of {name} appeared"
                if is_alone
                else f"no step followed {format_s(self._time_ns)}"
            )
            raise SimulationError(f"{what} within {limit_s:g} s; if it is slow, raise --timeout")


@contextlib.contextmanager
def launched(
    plan: SimulationPlan,
    launch: LaunchCommand,
    paths: RecordingPaths,
    ros_config: Document | None,
    until_ns: int,
    stop: threading.Event,
    echoes: bool = True,
) -> Iterator[StackRun]:
    """Without `echoes`, what the nodes say goes only into the trace."""
    is_paced = plan.runtime.mode == "realtime_paced"
    options = NodeOptions(
        trace_path=str(paths.trace or ""),
        bag_path=str(paths.bag or ""),
        input_bag_path=str(paths.input_bag or ""),
        overwrite=paths.overwrite,
        realtime_factor=plan.runtime.realtime_factor if is_paced else math.inf,
        duration_s=until_ns / NS_PER_S,
    )
    arguments = [] if echoes else ["--ros-args", "--disable-stdout-logs"]
    with (
        private_domain() as domain_id,
        private_node("fibril_simulation", arguments, domain_id) as node,
    ):
        from ..ros.node import SimulationNode

        with SimulationNode(node, options, stop, plan, ros_config) as simulation:
            yield StackRun(simulation, launch, echoes)
