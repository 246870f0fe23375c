"""Reads the entries of `ros_gz_bridge`: which of Gazebo's topics reach ROS, and under what name."""

from typing import Any

from msgspec import Struct

from ..errors import unknown
from .yaml_document import Document

_NAME_KEYS = ("topic_name", "ros_topic_name", "gz_topic_name", "ign_topic_name", "service_name")
_OTHER_KEYS = """ros_type_name gz_type_name ign_type_name gz_req_type_name gz_rep_type_name frame_id
    direction lazy subscriber_queue publisher_queue qos_profile""".split()  # noqa: SIM905
_DIRECTIONS = ("BIDIRECTIONAL", "GZ_TO_ROS", "ROS_TO_GZ", "IGN_TO_ROS", "ROS_TO_IGN")


class QosOverride(Struct, frozen=True):
    """Holds one of a topic's `qos_overrides`. `endpoint` is publisher or subscription."""

    endpoint: str
    policy: str
    value: str


class Route(Struct, frozen=True):
    """Describes one entry of a bridge."""

    ros: str
    gz: str
    ros_type: str
    frame_id: str = ""
    is_service: bool = False
    unknown_keys: tuple[str, ...] = ()
    qos_overrides: tuple[QosOverride, ...] = ()


def read_routes(document: Document) -> list[Route]:
    if not isinstance(document.data, list):
        raise document.error((), "a bridge file is a list of topics, as ros_gz_bridge reads it")
    return [_route(document, index, item) for index, item in enumerate(document.data)]


def _route(document: Document, index: int, item: Any) -> Route:
    if not isinstance(item, dict) or not any(item.get(key) for key in _NAME_KEYS):
        raise document.error((index,), "it needs topic_name, or ros_topic_name and gz_topic_name")
    for key in (*_NAME_KEYS, "ros_type_name", "frame_id"):
        if not isinstance(item.get(key) or "", str):
            raise document.error((index, key), "this must be text")
    direction = item.get("direction", _DIRECTIONS[0])
    if direction not in _DIRECTIONS:
        raise document.error((index, "direction"), unknown("direction", direction, _DIRECTIONS[:3]))
    others = tuple(key for key in item if key not in (*_NAME_KEYS, *_OTHER_KEYS))
    both, ros, gz, ignition, service = (str(item.get(key) or "").strip() for key in _NAME_KEYS)
    kind, frame_id = (item.get(key) or "" for key in ("ros_type_name", "frame_id"))
    gz = gz or ignition or both or ros or service
    return Route(ros or both or gz, gz, kind.strip(), frame_id.strip(), bool(service), others)
