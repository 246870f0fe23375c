"""Finds the parts of a URDF that are ignored, though their author must have meant an effect."""

import difflib
import xml.etree.ElementTree as ET
from collections.abc import Iterator

_PLACED = ("joint", "inertial", "visual", "collision")
_PLACING = {"xyz", "rpy", "pos", "quat", "quat_xyzw", "euler", "pose", "origin"}
_OF_AN_ORIGIN = ("xyz", "rpy", "quat_xyzw")


def strays(robot: ET.Element) -> Iterator[str]:
    """Yield a warning for each undefined xacro macro, and for each misplaced or misspelt pose."""
    for tag in dict.fromkeys(e.tag for e in robot.iter() if e.tag.startswith("xacro:")):
        yield f"left out: <{tag}>, a xacro macro that is not defined"
    for top in (*robot.findall("link"), *robot.findall("joint")):
        for what in dict.fromkeys(_strays_in(top)):
            yield f'{top.tag} "{top.get("name")}": {what} is not URDF, and moves nothing'


def _strays_in(top: ET.Element) -> Iterator[str]:
    for element in top.iter():
        if element.tag == "origin":
            keys = [k for k in element.attrib if k not in _OF_AN_ORIGIN and ":" not in k]
        else:
            own = {"xyz"} if element.tag == "axis" else set()
            keys = [key for key in element.attrib if key in _PLACING - own]
        for key in keys:
            if not (key == "rpy" and set(element.attrib[key]) <= set("0. ")):
                yield f"the {key} of <{element.tag}>"
        origins = element.findall("origin")
        max_origins = 1 if element.tag in _PLACED else 0
        if len(origins) > max_origins:
            yield f"{'a second' if element.tag in _PLACED else 'an'} <origin> in <{element.tag}>"
        for child in element:
            is_like_origin = difflib.get_close_matches(child.tag.lower(), ["origin"], cutoff=0.75)
            if child.tag != "origin" and (is_like_origin or child.tag == "pose"):
                yield f"<{child.tag}>"
