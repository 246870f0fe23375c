"""Finds the model that `create` is to spawn."""

import contextlib
import math
import queue
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import BadInputError
from ...model.resources.resolver import Resolver
from ...ros.env.context import spinning
from .arguments import PATIENCE_S, model_paths, ros_arguments
from .requests import Model, RequestFolder

if TYPE_CHECKING:
    from rclpy.node import Node

_POSE_KEYS = ("x", "y", "z", "R", "P", "Y")
_FLAGS = ("world", "file", "param", "string", "topic", "name", *_POSE_KEYS)


def _flags(words: Sequence[str]) -> dict[str, str]:
    """Read options as gflags does, with one dash or two. As in `create`, others are ignored."""
    flags = {}
    rest = iter(words)
    for word in rest:
        name, has_value, value = word.lstrip("-").partition("=")
        if word.startswith("-") and name in _FLAGS:
            flags[name] = value if has_value else next(rest, "")
    return flags


def of_create(words: Sequence[str], folder: RequestFolder) -> Model:
    with ros_arguments("ros_gz_sim", words) as (node, parameters, plain_words):
        given: dict[str, Any] = _flags(plain_words) | {k: v for k, v in parameters.items() if v}
        folders = model_paths()
        if given.get("file"):
            file = Resolver(model_paths=list(map(Path, folders))).path(given["file"], Path.cwd())
            path = folder.kept(file)
        else:
            text = given.get(given.get("param", "")) or given.get("string")
            if not (text or given.get("topic")):
                raise BadInputError("create needs one of -file, -param, -string and -topic")
            written = folder.new_folder() / "model"
            written.write_text(text or _received(node, given["topic"]), encoding="utf-8")
            path = str(written)
    return Model(
        path, folders, str(given.get("name", "")), tuple(_number(given, k) for k in _POSE_KEYS)
    )


def _number(given: dict[str, Any], key: str) -> float:
    try:
        value = float(given.get(key) or 0)
    except ValueError:
        value = math.nan
    if not abs(value) < 1e6:
        raise BadInputError(f'create: -{key} must be a number, not "{given[key]}"')
    return value


def _received(node: "Node", topic: str) -> str:
    from rclpy.qos import DurabilityPolicy, QoSProfile
    from std_msgs.msg import String

    texts = queue.SimpleQueue[str]()
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    heard = node.create_subscription(String, topic, lambda got: texts.put(got.data), latched)
    with spinning(node), contextlib.suppress(queue.Empty):
        return texts.get(timeout=PATIENCE_S)
    raise BadInputError(f"create got no model on {heard.topic_name} within {PATIENCE_S:g} s")
