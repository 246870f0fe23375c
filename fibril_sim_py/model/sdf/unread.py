"""Names each element of an SDF file whose value no reader has taken, so none is lost unseen."""

import re
import xml.etree.ElementTree as ET
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from ...core.data.model_source import Finding
from .nodes import Node

LEFT_OUT_SINCE = "left out, since "
# Any other tag that is zero or false asks for nothing.
_ZERO_MATTERS = re.compile(
    r"visibility_\w+|\w+_bitmask|mu2?|friction2?|coefficient|max_contacts|auto_start|gravity"
    r"|magnetic_field|cast_shadows|shadows|lighting|use_patch_radius|scale_to_hfov"
    r"|enable_orientation"
)
_CONTAINERS = ("link", "joint", "surface", "contact")  # Each is named by what it holds.
# Each pattern is of tags that change little here. They are listed together, with their reason.
_MINOR = {
    r"(^|/)(visual|scene|gui|light|skin|animation|audio\w*|interpolate_x)(/|$)": (
        "they are about looks or sound"
    ),
    r"(^|/)(physics|contact/(ode|bullet)|max_contacts|allow_auto_disable|must_be_base_link"
    r"|limit/(stiffness|dissipation))(/|$)": "they tune Gazebo's solver",
    r"^state(/|$)": "of a saved state, only the poses and scales of models count",
    r"^atmosphere(/|$)": "there is no air",
}


def unread(node: Node, skipped: Collection[str] = ()) -> Iterator[tuple[str, Node]]:
    """Yield each highest element below a node of which nothing has been read, with its path.

    `skipped` are the tags that are another reader's job.
    """

    def walk(parent: ET.Element, above: str) -> Iterator[tuple[str, Node]]:
        for child in parent:
            if child.tag in skipped:
                continue
            if not node.file.read.isdisjoint(child.iter()) or child.tag in _CONTAINERS:
                yield from walk(child, f"{above}{child.tag}/")
            elif any(map(_asks_for_something, child.iter())):
                yield above + child.tag, Node(child, node.file)

    return walk(node.element, "")


def _asks_for_something(element: ET.Element) -> bool:
    text = element.get("value", element.text or "").strip().lower()
    if not text or text == "__default__":
        return False
    is_zero = text == "false" or not text.replace("0x", "").strip("0.+- \t\n")
    return not is_zero or bool(_ZERO_MATTERS.fullmatch(element.tag))


def tags(path: str) -> str:
    """Show a path as its last few tags, such as `<surface><bounce>`."""
    return "".join(f"<{tag}>" for tag in path.split("/")[-3:])


def unread_findings(nodes: Iterable[Node]) -> Iterator[Finding]:
    """Name what has not been read of some worlds, models and includes."""
    found: dict[str, list[Node]] = defaultdict(list)
    for node in {node.element: node for node in nodes}.values():
        for path, left in unread(node, ("model", "include", "sensor", "plugin")):
            found[path].append(left)
    minor: dict[str, list[str]] = defaultdict(list)
    for path, lefts in found.items():
        if reason := next((why for kind, why in _MINOR.items() if re.search(kind, path)), None):
            minor[reason].append(tags(path))
        else:
            more = f", and {len(lefts) - 1} more" if len(lefts) > 1 else ""
            yield Finding("warning", f"left out: {tags(path)}, at {lefts[0].place}{more}")
    for reason, names in minor.items():
        yield Finding("info", f"{LEFT_OUT_SINCE}{reason}: {', '.join(dict.fromkeys(names))}")
