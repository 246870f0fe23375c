"""Converts what a URDF's `<gazebo>` elements say besides sensors and plugins."""

from collections import defaultdict

from ..model.sdf.from_urdf import NO_CHANGE
from ..model.sdf.nodes import Node
from ..model.sdf.shapes import usable_friction
from ..model.urdf.extensions import APPLIED
from .draft import Draft, Holder

_FRICTION = (
    "mu1",
    "mu2",
    "mu",
    *(f"collision/surface/friction/ode/{tag}" for tag in ("mu", "mu2")),
)
_BUILT_IN = (*NO_CHANGE, *APPLIED, "implicitSpringDamper")
_RIGID = "contacts are rigid here; physics in the manifest has the solver's settings"
_REASONS = {
    **dict.fromkeys(("kp", "kd", "minDepth", "maxVel", "maxContacts"), _RIGID),
    **dict.fromkeys(("material", "visual"), "colours come from the URDF and its meshes"),
    **dict.fromkeys(("slip1", "slip2"), "a tyre grips until it slides here"),
    **dict.fromkeys(
        ("friction", "friction2", "rolling_friction"), "it is for Bullet; mu1 holds here"
    ),
}


def convert_extensions(draft: Draft, holder: Holder, robot: Node) -> None:
    """Carry over friction and `<static>`, and report each other tag as built in or lost."""
    solid = {link.name for link in robot.children("link") if link.child("collision")}
    tag_counts: defaultdict[str, int] = defaultdict(int)
    friction: dict[str, float] = {}
    entry = draft.entry("the friction in <gazebo reference>")
    for extension in robot.children("gazebo"):
        link = extension.attribute("reference")
        values = [extension.number(p, is_bounded=False) for p in _FRICTION if extension.text(p)]
        if link in solid:
            value = usable_friction(values, entry.note)
            if value is not None:
                friction[link] = value
        if not link and extension.flag("static"):
            holder.keys["base"] = "fixed"
        settings = [node for node in extension.children("collision//*") if not node.children()]
        for child in (*extension.children(), *settings):
            if child.tag not in (*_FRICTION, "collision", "sensor", "plugin", "static", "fdir1"):
                tag_counts[child.tag] += 1
    if friction:
        holder.keys["friction"] = friction
        entry.became = ["robots[].friction"]
    else:
        draft.entries.remove(entry)
    for tag, count in tag_counts.items():
        times = f", {count} times" if count > 1 else ""
        entry = draft.entry(f"<{tag}> in <gazebo>" + times)
        if tag in _BUILT_IN:
            entry.became.append("built in")
        else:
            entry.lost = _REASONS.get(tag, "we have no counterpart")
