"""Starts `fibril_simulation_node`. It imports little until its Ctrl-C handler is installed."""

import sys

from .signals import exit_after, stop_on_signal

_USAGE = "usage: fibril_simulation_node --ros-args -p manifest_path:=FILE [-p NAME:=VALUE ...]"


def _run() -> None:
    stop = stop_on_signal(is_a_normal_end=True)
    from ..errors import BadInputError
    from ..ros.parameters import NodeOptions
    from .serving import run_node
    from .terminal import say

    if sys.argv[1:2] in (["-h"], ["--help"]):
        return say(f"{_USAGE}\nparameters: {', '.join(NodeOptions.__struct_fields__)}")
    if sys.argv[1:2] not in ([], ["--ros-args"]):
        raise BadInputError(f'unexpected argument "{sys.argv[1]}"; {_USAGE}')
    return run_node(sys.argv, NodeOptions(), stop, lambda sim: sim.node.get_logger().info("ready"))


def main() -> None:
    exit_after(_run)


if __name__ == "__main__":
    main()
