"""Implements `fibril-sim launch`, which is `ros2 launch` with us in Gazebo's place."""

import contextlib
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from ..errors import BadInputError, SimulationError
from ..migrate.importer import import_project
from ..migrate.launch.collector import Collector
from ..migrate.sources import Sources
from ..ros.env.context import private_node
from ..ros.parameters import NodeOptions
from ..ros.supervision import NodeParts
from ..stack.observer import StackObserver
from .projects import Project, import_folder, store, with_scenario
from .signals import loaded
from .terminal import say, warn

_QUIET_S = 3.0
_PATIENCE_S = 30.0


def run_launch(
    words: Sequence[str],
    base: Sources,
    scenario: Path | None,
    options: NodeOptions,
    stop: threading.Event,
) -> None:
    """Run the launch file, and beside it the simulation that it asks for, until either ends."""
    if not shutil.which("ros2"):
        raise BadInputError('there is no program "ros2"; is ROS sourced?')
    loaded()
    told: set[str] = set()
    collector = Collector(["ros2", "launch", *words], base, True, lambda: None)
    with contextlib.closing(collector):
        while collector.wait(_QUIET_S, _PATIENCE_S, stop) and collector.program.is_running():
            asked = collector.asked()
            own = collector.simulator
            if own:
                project = Project(own.manifest, own.ros_config)
            else:
                project = store(import_project(collector.sources(), import_folder()))
            for remark in project.remarks:
                if remark not in told:
                    warn(remark)
            manifest = str(with_scenario(Path(project.manifest), scenario))
            options = structs.replace(
                options, manifest_path=manifest, ros_config_path=project.ros_config
            )
            if not _simulate(collector, asked, options, stop):
                break
            warn("the launch file has asked for more, so the simulation starts again from time 0")
            told.update(project.remarks)
            options = structs.replace(options, overwrite=True)
        else:
            if not (stop.is_set() or options.manifest_path):
                raise BadInputError(
                    f"the launch file has started no Gazebo, within {_PATIENCE_S:g} s"
                )
        if not stop.is_set() and collector.program.process.poll():
            raise SimulationError(collector.program.crash())


def _simulate(
    collector: Collector, asked: object, options: NodeOptions, stop: threading.Event
) -> bool:
    """Run the node. Tell whether it has ended because the sources have grown."""
    end = threading.Event()
    has_grown = False

    class Watcher(StackObserver):
        """Ends the node with the launch, or when that asks for more."""

        answers_for_managers = True

        def watch(self) -> None:
            nonlocal has_grown
            super().watch()
            has_grown |= collector.asked() != asked
            if has_grown or stop.is_set() or not collector.program.is_running():
                end.set()

    def supervise(parts: NodeParts) -> Watcher:
        return Watcher(parts, records_usual_topics=parts.recorder.is_wanted)

    with private_node("fibril_simulation", []) as node, contextlib.ExitStack() as stack:
        from ..ros.node import SimulationNode

        simulation = stack.enter_context(SimulationNode(node, options, end, supervise))
        for manager in simulation.wiring.config.controller_managers:
            if spawners := collector.managers.get(manager.name):
                spawners.attach(manager.controllers, simulation.session)
                stack.callback(spawners.attach, (), None)
        say("the simulation is running; Ctrl-C ends it")
        simulation.run()
    return has_grown and not stop.is_set()
