"""Converts SDF's `<noise>` elements into the keys of our sensors."""

from ..model.sdf.nodes import Node
from .draft import Keys
from .item import Item


def deviation(item: Item, noise: Node) -> float | None:
    """Give the standard deviation for a sensor that has only white noise, and note what is lost."""
    for tag in ("mean", "bias_mean", "bias_stddev", "dynamic_bias_stddev", "precision"):
        if _number(noise, tag):
            item.note(f"left out: the <{tag}> of its noise")
    return abs(_number(noise, "stddev")) or None


def _number(noise: Node, tag: str) -> float:
    kind = noise.attribute("type") or noise.text("type")
    if kind == "none":
        noise.ignore(".")
        return 0.0
    return noise.number(tag)


def of_axes(item: Item, axes: list[Node], noise: str, bias: str = "", walk: str = "") -> Keys:
    """Give the config keys for a sensor that has a `<noise>` element for each axis.

    `noise`, `bias` and `walk` are the names of our keys, and are empty where the sensor has no such
    key. Gazebo draws a bias anew for each run; we take its mean.
    """
    deviations = [abs(_number(axis, "stddev")) for axis in axes]
    biases = [_number(axis, "mean") + _number(axis, "bias_mean") for axis in axes]
    walks = [
        _number(axis, "dynamic_bias_stddev")
        for axis in axes
        if _number(axis, "dynamic_bias_correlation_time") > 0
    ]
    if walk and any(walks):
        item.note("its bias walks as fast, but no <dynamic_bias_correlation_time> draws it back")
    if len(set(deviations)) > 1:
        item.note(f"{noise} is one for all axes, so it is the greatest")
    unsupported = ["bias_stddev", "precision"]
    if not bias:
        unsupported += ["mean", "bias_mean"]
    if not walk:
        unsupported += ["dynamic_bias_stddev", "dynamic_bias_correlation_time"]
    for tag in unsupported:
        if any(_number(axis, tag) for axis in axes):
            item.note(f"left out: the <{tag}> of its noise")
    keys = {
        noise: max(deviations),
        bias: biases if any(biases) else None,
        walk: max(walks, default=0),
    }
    return {key: value for key, value in keys.items() if key and value}


def three_axes(parent: Node) -> list[Node]:
    """Give the `<noise>` elements of the x, y and z axes."""
    return [parent.part(f"{axis}/noise") for axis in "xyz"]
