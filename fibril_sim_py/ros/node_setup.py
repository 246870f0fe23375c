"""Loads what the node's parameters name: a manifest or a trace, and the ROS configuration."""

from typing import TYPE_CHECKING, NamedTuple

from ..core.plan import SimulationPlan
from ..errors import BadInputError
from ..files.yaml_document import Document
from ..manifest.loader import load_plan
from ..manifest.local_plugins import add_plugins
from ..messages.config import read_ros_config
from .parameters import NodeOptions

if TYPE_CHECKING:
    from ..trace.replayer import ReplayPlan


class NodeSetup(NamedTuple):
    """Holds what the node is to simulate. `replay` is set if a trace gives the inputs."""

    plan: SimulationPlan
    ros_config: Document
    replay: "ReplayPlan | None" = None

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.plan.warnings, *(self.replay.warnings if self.replay else ()))


def load_setup(
    options: NodeOptions, plan: SimulationPlan | None, ros_config: Document | None
) -> NodeSetup:
    """Load the plugins, the manifest or trace, and the ROS configuration that the options name.

    A `plan` or a `ros_config` that is given takes the place of its parameter.
    """
    add_plugins(filter(None, [options.plugin_path]))
    ros_config = ros_config or read_ros_config(options.ros_config_path)
    if not options.replay_path:
        return NodeSetup(plan or _load_manifest(options), ros_config)
    from ..trace.reader import Trace
    from ..trace.replayer import ReplayPlan

    replay = ReplayPlan(Trace(options.replay_path), options.manifest_path or None)
    if not options.ros_config_path:
        ros_config = replay.ros_config() or ros_config
    return NodeSetup(replay.plan, ros_config, replay)


def _load_manifest(options: NodeOptions) -> SimulationPlan:
    if not options.manifest_path:
        raise BadInputError("give a manifest: --ros-args -p manifest_path:=simulation.yaml")
    plan = load_plan(options.manifest_path, seed=options.seed if options.seed >= 0 else None)
    if plan.runtime.mode != "realtime_paced":
        raise BadInputError(
            f"{options.manifest_path}: runtime.mode: the node needs realtime_paced; for "
            "full speed set realtime_factor: .inf, or use fibril-sim run"
        )
    if plan.runtime.settle:
        raise BadInputError(
            f"{options.manifest_path}: runtime.settle: a stack is in virtual time only if the "
            "simulator starts it, so leave this key out, and run: fibril-sim run "
            f'{options.manifest_path} --duration 60 --launch "ros2 launch PACKAGE FILE"'
        )
    return plan
