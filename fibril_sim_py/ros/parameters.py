"""Declares and checks the parameters of `fibril_simulation_node`."""

import difflib
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct, structs

from ..errors import BadInputError, unknown

if TYPE_CHECKING:
    from rclpy.node import Node

_BUILT_IN_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")
_TYPO_SIMILARITY = 0.9  # A name that is this similar to one of ours counts as a typo.


class NodeOptions(Struct, frozen=True, kw_only=True):
    """Holds the node's parameters.

    An empty path, a number that is 0, and a seed of -1 each mean that the parameter is not given.
    """

    manifest_path: str = ""
    ros_config_path: str = ""
    trace_path: str = ""
    bag_path: str = ""
    input_bag_path: str = ""
    overwrite: bool = False
    realtime_factor: float = 0.0
    start_paused: bool = False
    duration_s: float = 0.0
    viewer: bool = False
    web: bool = False
    replay_path: str = ""
    live_from_s: float = 0.0
    plugin_path: str = ""
    seed: int = -1

    def __post_init__(self) -> None:
        if self.seed >= 0 and self.replay_path:
            raise BadInputError("a trace is played with its own seed; leave out seed")
        if self.live_from_s and not self.replay_path:
            raise BadInputError("live_from_s needs a trace to fast-forward; give replay_path")
        if 0 < self.duration_s <= self.live_from_s:
            raise BadInputError("duration_s is a SessionTime, and must be after live_from_s")
        if self.replay_path and self.input_bag_path and not self.live_from_s:
            raise BadInputError("a trace that is played takes no other input; give live_from_s")


def _coerce(name: str, value: Any, kind: type) -> Any:
    """Convert a parameter's value to the type `kind`, or raise `BadInputError`.

    ROS infers a value's type from its text, so 2 comes as an integer and `.inf` perhaps as a
    string.
    """
    text = str(value).strip().lower()
    if kind is str and isinstance(value, str):
        return value
    if kind is bool and text in ("true", "false", "1", "0"):
        return text in ("true", "1")
    if kind is int and re.fullmatch(r"-1|\d+", text):
        return int(text)
    if kind is float:
        try:
            number = float(text.replace(".inf", "inf") or 0)
            if not math.isnan(number):
                return number
        except ValueError:
            pass
    wanted = {
        str: "a path (start it with ./)",
        bool: "true or false",
        int: "a whole number, of 0 or more",
        float: "a number, with a decimal point",
    }[kind]
    raise BadInputError(f"parameter {name} must be {wanted}, not {value!r}")


def declare_options(node: "Node", defaults: NodeOptions, arguments: Sequence[str]) -> NodeOptions:
    """Declare each option as a read-only parameter, check for unknown ones, and give the values."""
    from rcl_interfaces.msg import ParameterDescriptor

    values = {}
    for name, default in structs.asdict(defaults).items():
        descriptor = ParameterDescriptor(dynamic_typing=True, read_only=True)
        parameter = node.declare_parameter(name, default, descriptor)
        values[name] = _coerce(name, parameter.value, type(default))
    # A parameter file or a launch file may give one set to all nodes, so it can hold others' too.
    is_all_for_us = "--params-file" not in arguments
    for name in sorted(node._parameter_overrides.keys() - values.keys()):
        if name.startswith(_BUILT_IN_PARAMETERS):
            continue
        message = unknown("parameter", name, values)
        if is_all_for_us or difflib.get_close_matches(name, values, cutoff=_TYPO_SIMILARITY):
            raise BadInputError(message)
        if message.endswith("?"):  # The message suggests one of our names.
            node.get_logger().warning(message)
    return NodeOptions(**values)
