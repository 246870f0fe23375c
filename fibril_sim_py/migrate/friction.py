"""Converts friction that has a direction, with which Gazebo models omni and mecanum wheels."""

import math
from collections.abc import Iterator

from ..core.math import rotations
from ..core.math.rotations import Vec3
from ..model.sdf.nodes import Node
from .draft import Holder

_FREE_SHARE = 0.3  # A wheel rolls freely in a direction that has less than this share of the grip.
# These are the paths of mu, mu2 and fdir1: in SDF, and as a URDF may abbreviate them.
_PATHS = [
    [f"collision/surface/friction/ode/{tag}" for tag in ("mu", "mu2", "fdir1")],
    ["mu1", "mu2", "fdir1"],
]


def grips(holder: Holder) -> Iterator[tuple[str, tuple[float, float]]]:
    """Yield each wheel that grips in one direction only, with that direction in the root's axes."""
    for joint in holder.wheels:
        link = holder.children.get(joint, "")
        for node in holder.links.get(link, ()):
            for along, across, path in _PATHS:
                fdir1 = node.child(path)
                mu, mu2 = (node.number(tag, 1.0, is_bounded=False) for tag in (along, across))
                if (
                    not fdir1
                    or not any(fdir1.vector("."))
                    or min(mu, mu2) >= _FREE_SHARE * max(mu, mu2)
                ):
                    continue
                x, y, _ = _in_root(holder, link, fdir1)
                if length := math.hypot(x, y):
                    x, y = round(x / length, 6) + 0, round(y / length, 6) + 0
                    yield joint, (x, y) if mu > mu2 else (0 - y, x)


def _in_root(holder: Holder, link: str, fdir1: Node) -> Vec3:
    """Give a direction that is in the wheel's own axes, or in those that it is `expressed_in`."""
    keys = fdir1.element.items()
    frame = next((value for key, value in keys if key.endswith("expressed_in")), link)
    return rotations.rotate(holder.turns.get(frame, rotations.IDENTITY), fdir1.vector("."))
