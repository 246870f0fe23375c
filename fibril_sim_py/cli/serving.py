"""Runs the live node in this process, for `fibril_simulation_node` and `fibril-sim demo`."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..ros.env.context import private_node
from ..ros.parameters import NodeOptions, declare_options
from ..ros.supervision import NodeParts, Supervisor
from ..stack.process.reaper import MARK
from .signals import loaded
from .terminal import warn

if TYPE_CHECKING:
    from ..core.plan import SimulationPlan
    from ..ros.node import SimulationNode


def run_node(
    arguments: Sequence[str],
    defaults: NodeOptions,
    stop: threading.Event,
    on_ready: Callable[["SimulationNode[Supervisor]"], None],
    plan: "SimulationPlan | None" = None,
) -> None:
    """Run the node until it ends, and call `on_ready` once it is set up.

    A run has only one simulator. So if a run has launched this process, it only waits for `stop`.
    """
    if os.environ.get(MARK):
        _report_own_files(arguments, defaults)
        loaded()
        warn(
            "the run that launched this simulator has its own, so this one stands by; "
            "the run's manifest and --ros-config are the ones that count"
        )
        stop.wait()
        return
    with private_node("fibril_simulation", arguments) as node:
        from ..ros.node import SimulationNode

        options = declare_options(node, defaults, arguments)
        with SimulationNode(node, options, stop, _observe, plan) as simulation:
            loaded()
            on_ready(simulation)
            simulation.run()


def _report_own_files(arguments: Sequence[str], defaults: NodeOptions) -> None:
    """Tell a launch that has no manifest of its own which files this node was given."""
    from ..stack.stand_ins.requests import RequestFolder, Simulator

    if folder := RequestFolder.of_this_process():
        with private_node("fibril_simulation", arguments) as node:
            options = declare_options(node, defaults, arguments)
        paths = (options.manifest_path, options.ros_config_path)
        folder.report(Simulator(*(path and os.path.abspath(path) for path in paths)))


def _observe(parts: NodeParts) -> Supervisor:
    """Listen to the other nodes, for a trace, a browser or the manifest."""
    from ..stack.observer import StackObserver

    plan = parts.host.session.plan
    is_needed = (
        parts.recorder.has_trace or parts.show_heard or plan.reads_stack or plan.recorded_topics
    )
    return StackObserver(parts) if is_needed else Supervisor(parts)
