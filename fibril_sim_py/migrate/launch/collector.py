"""Starts a launch command, and gathers what its stand-ins and its spawners ask for."""

import contextlib
import importlib.util
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import BadInputError
from ...model.resources.resolver import Resolver
from ...ros.env.context import private_node, spinning
from ...stack.process.launcher import ManagedProcess
from ...stack.stand_ins import stand_in_environment
from ...stack.stand_ins.requests import Refusal, Request, RequestFolder, Simulator, Waiting, World
from ..project import Project
from ..sources import Sources
from .to_sources import sources_of

if TYPE_CHECKING:
    from .spawners import SpawnedControllers

POLL_S = 0.05


class Collector:
    """Runs the command until `close`, and meanwhile answers for each controller manager.

    `base` has the options of the import. `on_start` is called just before the command starts.
    """

    def __init__(
        self, words: Sequence[str], base: Sources, echoes: bool, on_start: Callable[[], None]
    ) -> None:
        self.managers: dict[str, SpawnedControllers] = {}
        self._base = base
        self._requests: list[Request] = []
        with contextlib.ExitStack() as stack:
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="fibril_sim_"))
            self.folder = RequestFolder(Path(scratch))
            self.folder.start()
            self._node = stack.enter_context(private_node("fibril_launch", []))
            stack.enter_context(spinning(self._node))
            on_start()
            variables = stand_in_environment(self.folder.path)
            try:
                self.program = ManagedProcess(words, echoes=echoes, variables=variables)
            except OSError as error:
                raise BadInputError(f"cannot start {words[0]}: {error.strerror}") from None
            stack.callback(self.program.end)
            self._exits = stack.pop_all()

    @property
    def simulator(self) -> Simulator | None:
        """Give the request of our own node, if the launch file has started that."""
        return next((r for r in self._requests if isinstance(r, Simulator)), None)

    def wait(self, quiet_s: float, patience_s: float, stop: threading.Event) -> bool:
        """Wait until nothing more has been asked for `quiet_s`, and tell whether there is a world.

        Give up on a world after `patience_s`. Raise `BadInputError` for what cannot be done.
        """
        start_s = changed_s = time.monotonic()
        last_state: object = None
        while not stop.is_set():
            is_running = self.program.is_running()
            self._refresh()
            now_s = time.monotonic()
            state = self._requests, [manager.calls for manager in self.managers.values()]
            if state != last_state:
                last_state = state
                changed_s = now_s
            has_world = any(isinstance(request, World | Simulator) for request in self._requests)
            if not is_running and (crash := self.program.crash()):
                raise BadInputError(crash)
            is_waiting = any(isinstance(request, Waiting) for request in self._requests)
            is_quiet = now_s > (changed_s + quiet_s if has_world else start_s + patience_s)
            if not is_running or (is_quiet and not is_waiting):
                return has_world
            time.sleep(POLL_S)
        return False

    def _refresh(self) -> None:
        """Read the requests, and begin to answer for the manager of each new robot."""
        requests = self.folder.requests()
        if requests == self._requests:
            return
        self._requests = requests
        for request in requests:
            if isinstance(request, Refusal):
                raise BadInputError(request.reason)
        sources = self.sources()
        if not self.simulator and (sources.world or sources.robots):
            project = Project(sources, Resolver(sources.package_paths, sources.model_paths))
            for model in project.models:
                if model.control and model.control.manager_name not in ("", *self.managers):
                    self._add_manager(model.control.manager_name)

    def asked(self) -> object:
        """Give a value that changes whenever an import would. A mere switch does not count."""
        self._refresh()
        spawned = (manager.spawned() for manager in self.managers.values())
        known = [request for request in self._requests if not isinstance(request, Waiting)]
        return known, [(each.files, each.types) for each in spawned]

    def sources(self) -> Sources:
        spawned = {name: m.spawned() for name, m in self.managers.items()}
        return sources_of(self._requests, spawned, self.folder, self._base)

    def close(self) -> None:
        self._exits.close()

    def _add_manager(self, name: str) -> None:
        if importlib.util.find_spec("controller_manager_msgs"):  # Without it, there is no spawner.
            from ...ros.services.controller_manager import ControllerManager
            from .spawners import SpawnedControllers

            self.managers[name] = SpawnedControllers(self.folder)
            ControllerManager(self._node, name, self.managers[name])
