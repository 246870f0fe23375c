"""Finds and reads the model that an `<include>` refers to."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Callable
from pathlib import Path

from ...errors import BadInputError
from ...files.reading import MissingFileError, read_bytes
from ...files.xml import MAX_XML_BYTES, read_xml_text, without_comments
from ..resources.resolver import Resolver
from .from_urdf import as_sdf
from .nodes import NEWEST, Node, parse_sdf

_BUILT_IN = {
    "sun": """<light name="sun" type="directional">
      <diffuse>0.8 0.8 0.8 1</diffuse><direction>-0.5 0.1 -0.9</direction></light>""",
    "ground_plane": """<model name="ground_plane"><static>true</static><link name="link">
      <collision name="collision"><geometry><plane/></geometry></collision>
      <visual name="visual"><geometry><plane><size>100 100</size></plane></geometry>
        <material><diffuse>0.7 0.7 0.7 1</diffuse></material></visual></link></model>""",
}


def last_name(uri: str) -> str:
    return uri.rstrip("/").rpartition("/")[2]


def model_file(folder: Path, resolver: Resolver) -> Path:
    """Give the SDF file of a model's folder: the newest version that `model.config` lists."""
    names = [name for name in ("model.config", "manifest.xml") if (folder / name).is_file()]
    listed: list[tuple[tuple[int, ...], str]] = []
    if names:
        # Authors' names and descriptions are often not XML.
        config = read_bytes(resolver.path(names[0], folder), MAX_XML_BYTES)
        text = without_comments(config).decode(errors="replace")
        for attributes, name in re.findall(r"<sdf\b([^<>]*)>\s*([^<>]*?)\s*</sdf>", text):
            listed.append((tuple(map(int, re.findall(r"\d{1,3}", attributes))), name))
    usable = [entry for entry in listed if entry[0] <= NEWEST] or listed
    name = max(usable, key=lambda entry: entry[0])[1] if usable else "model.sdf"
    return resolver.path(name, folder)


class Includes:
    """Reads included files, and caches those that an `<include>` does not modify."""

    def __init__(self, resolver: Resolver, warn: Callable[[str], None]) -> None:
        self._resolver = resolver
        self._warn = warn
        self._roots: dict[Path, Node] = {}

    def read(self, include: Node) -> Node:
        """Give the included model, light or actor. Raise `MissingFileError` if it is not found."""
        if not (uri := include.text("uri")):
            raise include.error("an <include> needs a <uri>")
        try:
            folder = include.file.path.parent
            path = self._resolver.path(uri, folder)
            if "://" not in uri and not path.exists():  # Gazebo also tries its resource paths.
                path = self._resolver.path(f"file://{uri}", folder)
            if path.is_dir():
                path = model_file(path, self._resolver)
            changes = [node for node in include.children() if node.tag == "experimental:params"]
            if changes or path not in self._roots:
                root = _root(path)
                if not changes:
                    self._roots[path] = root
            else:
                root = self._roots[path]
        except MissingFileError:
            name = re.sub(r" |%20", "_", last_name(uri).lower())
            if name not in _BUILT_IN:
                raise
            root = parse_sdf(f"<sdf>{_BUILT_IN[name]}</sdf>", Path(uri), False)
            changes = []
        if not (top := root.child("model", "light", "actor")):
            raise include.error(f"{root.file.path} holds no <model>, <light> or <actor>")
        for group in changes:
            group.ignore(".")
        for change in (change for group in changes for change in group.children()):
            self._change(top.element, change)
        return top

    def _change(self, model: ET.Element, change: Node) -> None:
        """Apply one entry of `<experimental:params>` to a model."""
        target = change.attribute("element_id")
        action = change.attribute("action")
        parent = found = model
        for name in target.split("::") if target else ():
            named = [child for child in found if child.get("name") == name]
            if not named:
                return self._warn(f'{change.place}: left out: a change to "{target}", not found')
            parent = found
            found = next((c for c in named if c.tag == change.tag), named[0])
        if action == "add":
            found.append(change.element)
        elif action == "replace":
            found[:] = list(change.element)
        elif action == "remove" and not len(change.element):
            if found is not parent:
                parent.remove(found)
        elif action in ("", "modify", "remove"):
            _modify(found, change.element, action or "modify")
        else:
            raise change.error(f'unknown action "{action}"; use add, modify, remove or replace')


def _modify(element: ET.Element, change: ET.Element, default_action: str) -> None:
    """Add, replace or remove an element's children, as the children of `change` say."""
    for part in change:
        action = part.get("action", default_action)
        name = part.get("name")
        old = next(
            (c for c in element if c.tag == part.tag and name in (None, c.get("name"))), None
        )
        if old is not None and len(part) and action in ("modify", "remove"):
            _modify(old, part, action)
            continue
        if old is not None and action != "add":
            element.remove(old)
        if action != "remove":
            element.append(part)


def _root(path: Path) -> Node:
    root = parse_sdf(read_xml_text(path), path)
    if root.tag == "robot":
        return as_sdf(root)
    if root.tag != "sdf":
        raise BadInputError(f"{path} starts with <{root.tag}>; an <include> is SDF or URDF")
    return root
