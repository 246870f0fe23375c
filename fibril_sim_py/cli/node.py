"""The entry point of `fibril_simulation_node`."""

import sys
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..core.errors import BadInputError
from .terminal import exit_after, loaded, say, stop_on_signal

if TYPE_CHECKING:
    from ..core.plan import SimulationPlan
    from ..ros.node import SimulationNode
    from ..ros.parameters import NodeOptions


def run_node(
    arguments: Sequence[str],
    defaults: "NodeOptions",
    stop: threading.Event,
    on_ready: Callable[["SimulationNode"], None],
    plan: "SimulationPlan | None" = None,
) -> None:
    from ..ros.context import private_node
    from ..ros.parameters import declare_options

    with private_node("fibril_simulation", arguments) as node:
        from ..ros.node import SimulationNode

        with SimulationNode(node, declare_options(node, defaults), stop, plan) as simulation:
            loaded()
            simulation.stack.family.adopt_our_launcher()
            on_ready(simulation)
            try:
                simulation.run()
            finally:
                if verdict := simulation.stack.verdict():
                    say(verdict)


def _run() -> None:
    stop = stop_on_signal()
    from ..ros.parameters import NodeOptions

    usage = "usage: fibril_simulation_node --ros-args -p manifest_path:=FILE [-p NAME:=VALUE ...]"
    if sys.argv[1:2] in (["-h"], ["--help"]):
        return say(f"{usage}\nparameters: {', '.join(NodeOptions.__struct_fields__)}")
    if sys.argv[1:2] not in ([], ["--ros-args"]):
        raise BadInputError(f'unexpected argument "{sys.argv[1]}"; {usage}')
    return run_node(sys.argv, NodeOptions(), stop, lambda sim: sim.node.get_logger().info("ready"))


def main() -> None:
    exit_after(_run)


if __name__ == "__main__":
    main()
