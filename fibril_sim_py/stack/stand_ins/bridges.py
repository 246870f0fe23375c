"""Finds the topics that a bridge is started with, under their full names."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from ...errors import BadInputError
from ...files.bridge_routes import QosOverride, Route, read_routes
from ...files.yaml_document import Document
from .arguments import ros_arguments
from .requests import Bridge, RequestFolder

if TYPE_CHECKING:
    from rclpy.node import Node

# These parameters change no topic, frame or value, so they are not reported as lost. The routes
# carry the QoS overrides, and one for a topic that is not bridged does nothing in Gazebo either.
_UNIMPORTANT = re.compile(
    r"use_sim_time|start_type_description_service|subscription_heartbeat|lazy"
    r"|qos|qos_overrides\..*|.*\.compressed\..*"
)
_ARGUMENT = re.compile(r"([^@]+)@(\w+/(?:(?:msg|srv)/)?\w+)(?:[@\[\]].+)?")


def of_parameter_bridge(words: Sequence[str], folder: RequestFolder) -> Bridge:
    with ros_arguments("ros_gz_bridge", words) as (node, parameters, arguments):
        parameters |= _bridge_params(str(parameters.pop("bridge_params", "")))
        entries = list(map(_entry, filter(None, map(str.strip, arguments))))
        for name in parameters.pop("bridge_names", None) or ():
            keys = [key for key in parameters if key.startswith(f"bridges.{name}.")]
            entries.append({key.rpartition(".")[2]: parameters.pop(key) for key in keys})
        expands = bool(parameters.pop("expand_gz_topic_names", False))
        frame_id = parameters.pop("override_frame_id", "")
        file = parameters.pop("config_file", "")
        routes = read_routes(Document("the bridge's arguments", entries))
        if file:
            routes += read_routes(Document.read(Path(file), as_text=True))
            file = folder.kept(Path(file))
        topics = tuple(_resolved(node, route, parameters, expands, frame_id) for route in routes)
    return Bridge(topics, file, _lost(parameters))


def of_image_bridge(words: Sequence[str], folder: RequestFolder) -> Bridge:
    with ros_arguments("ros_gz_image", words) as (node, parameters, names):
        routes = (Route(name, name, "sensor_msgs/msg/Image") for name in names)
        topics = tuple(_resolved(node, route, parameters) for route in routes)
    return Bridge(topics, "", _lost(parameters))


def _bridge_params(text: str) -> dict[str, Any]:
    """Read the launch argument of this name, which is `key: value` pairs with commas between."""
    parameters: dict[str, Any] = {}
    for pair in filter(None, re.sub(r"""[\s{}"']""", "", text).split(",")):
        key, colon, value = pair.partition(":")
        if not colon:
            raise BadInputError(f'bridge_params takes KEY: VALUE, not "{pair[:200]}"')
        parameters[key] = {"true": True, "false": False}.get(value.lower(), value)
    return parameters


def _lost(parameters: dict[str, Any]) -> tuple[str, ...]:
    return tuple(
        key for key, value in parameters.items() if value and not _UNIMPORTANT.fullmatch(key)
    )


def _entry(argument: str) -> dict[str, Any]:
    """Give an argument such as `/scan@sensor_msgs/msg/LaserScan[gz.msgs.LaserScan` as an entry."""
    if not (match := _ARGUMENT.fullmatch(argument)):
        raise BadInputError(f'the bridge takes TOPIC@ROS_TYPE[GZ_TYPE, not "{argument[:200]}"')
    return {
        "service_name" if "/srv/" in match[2] else "topic_name": match[1],
        "ros_type_name": match[2],
    }


def _resolved(
    node: "Node",
    route: Route,
    parameters: dict[str, Any],
    expands: bool = False,
    frame_id: str = "",
) -> Route:
    """Give a route with the node's namespace, remappings and QoS overrides applied."""
    try:
        ros = node.resolve_topic_name(route.ros)
        gz = node.resolve_topic_name(route.gz, only_expand=True) if expands else route.gz
    except RuntimeError:
        raise BadInputError(f'the bridge has "{route.ros}", which is no name for a topic') from None
    overrides = tuple(
        QosOverride(match[1], match[2], str(value))
        for key, value in sorted(parameters.items())
        if (match := re.fullmatch(rf"qos_overrides\.{re.escape(ros)}\.(\w+)\.(.+)", key))
    )
    return structs.replace(
        route,
        ros=ros,
        gz="/" + gz.lstrip("/"),
        frame_id=route.frame_id or frame_id,
        qos_overrides=overrides,
    )
