"""Defines the object that the `fibril_sim` fixture gives a test."""

import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ..core.plan import SimulationPlan
from ..errors import BadInputError, SimulationError
from ..files.writing import whole_files, write_files
from ..machine_time import HAS_LIBRARY, world_held
from ..manifest.loader import load_plan
from ..manifest.local_plugins import add_plugins
from ..model.resources.resolver import Resolver
from ..runner.headless import Controller
from ..trace.command import replay_command
from ..trace.reader import Trace
from ..views.report import links_beside, report_page
from .simulation import HandSteppedSimulation, Simulation

if TYPE_CHECKING:
    from .live import LiveSimulation

_MAX_STEM_BYTES = 180


def _file_stem(test_id: str) -> str:
    """Give a file name for a test. It ends with a digest if part of the id has to be left out."""
    stem = re.sub(r"[^\w.-]+", "_", test_id).strip("_")
    shortened = stem.encode()[-_MAX_STEM_BYTES:].decode(errors="ignore")
    parameters = test_id.partition("[")[2].removesuffix("]")
    if shortened == stem and re.fullmatch(r"[\w.-]*", parameters):
        return stem
    return f"{shortened}_{hashlib.sha256(os.fsencode(test_id)).hexdigest()[:8]}"


class Launcher:
    """Starts the simulations of one test, and keeps their traces if it fails.

    Paths are relative to the test's file, or `package://`. `overrides` is as for `load_plan`.
    """

    def __init__(self, folder: Path, scratch: Path, kept: Path, test_id: str) -> None:
        self._folder = folder
        self._scratch = scratch
        self._kept = kept
        self._name = _file_stem(test_id)
        self._running: list[tuple[Simulation, Path]] = []
        self._plugin_files: dict[str, None] = {}
        self._needs_child = False  # Whether the test must be made again, in a process of its own.

    def start(
        self,
        manifest: str | os.PathLike[str],
        *,
        controller: Controller | None = None,
        seed: int | None = None,
        overrides: Mapping[str, Any] | None = None,
        plugins: Iterable[Any] = (),
    ) -> Simulation:
        """Start a simulation that the test steps, with no ROS.

        `controller(instance, output)` gets each output as it is delivered.
        """
        plan = self._plan(manifest, seed, overrides, plugins)
        trace = self._trace()
        simulation = HandSteppedSimulation(plan, trace, controller)
        self._running.append((simulation, trace))
        return simulation

    def start_live(
        self,
        manifest: str | os.PathLike[str],
        *,
        ros_config: str | os.PathLike[str] | None = None,
        seed: int | None = None,
        overrides: Mapping[str, Any] | None = None,
        plugins: Iterable[Any] = (),
        settle: bool | None = None,
    ) -> "LiveSimulation":
        """Start the real node, on a ROS domain of its own. It is paused until the test runs it.

        Unless `settle` or the manifest says otherwise, the test lives in virtual time from here on.
        """
        overrides = dict(overrides or {})
        if settle is not None:
            overrides["runtime.settle"] = settle
        plan = self._plan(manifest, seed, overrides, plugins)
        if plan.runtime.settle is not False and not HAS_LIBRARY:
            self._needs_child = True
            pytest.fail("virtual time needs a process of its own")
        from .live import LiveSimulation

        trace = self._trace()
        simulation = LiveSimulation(plan, trace, self._path(ros_config) if ros_config else None)
        self._running.append((simulation, trace))
        return simulation

    def _plan(
        self,
        manifest: str | os.PathLike[str],
        seed: int | None,
        overrides: Mapping[str, Any] | None,
        plugins: Iterable[Any],
    ) -> SimulationPlan:
        given = [plugins] if isinstance(plugins, str | os.PathLike | type) else plugins
        files = add_plugins(p if isinstance(p, type) else self._path(p) for p in given)
        self._plugin_files |= dict.fromkeys(files)
        with world_held():
            return load_plan(self._path(manifest), seed=seed, overrides=overrides)

    def _path(self, path: str | os.PathLike[str]) -> Path:
        return Resolver().path(os.fspath(path), self._folder)

    def _trace(self) -> Path:
        """Give the path for the next simulation's trace."""
        number = f"-{len(self._running) + 1}" if self._running else ""
        return self._scratch / f"{self._name}{number}.mcap"

    def _report(self, trace: Path) -> str:
        """Write a trace's HTML report, and give a line that says where it is or why it is not."""
        try:
            with world_held():
                opened = Trace(trace)
                links = links_beside(opened, trace)
                page = report_page(opened, list(self._plugin_files), lambda share: None, links)
            file = trace.with_suffix(".html")
            write_files({file: page.html.encode()})
        except (BadInputError, SimulationError) as error:
            return f"# no report: {error}"
        return f"# report: {file}"

    def _check_end(self) -> None:
        __tracebackhide__ = True
        for simulation, _ in self._running:
            simulation._check_end()

    def _finish(self, failure: str) -> list[str]:
        """End every simulation. After a failure, keep the traces and give their replay commands."""
        running = self._running
        self._running = []
        commands = []
        with contextlib.ExitStack() as stack:
            for simulation, _ in running:
                stack.callback(simulation._end, failure)
        for _, trace in running:
            if failure:
                kept = self._kept / trace.name
                try:
                    with whole_files(kept) as (draft,):
                        shutil.copy(trace, draft)
                    trace.unlink()
                except (BadInputError, SimulationError) as error:
                    commands.append(f"# {error}")
                    kept = trace
                commands.append(replay_command(kept, self._plugin_files))
                commands.append(self._report(kept))
            else:
                trace.unlink(missing_ok=True)
        return commands
