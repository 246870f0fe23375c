"""Flattens an MJCF file into one document that needs no files but its collected assets."""

import os
import xml.etree.ElementTree as ET
from pathlib import Path

from ...errors import BadInputError
from ...files.reading import MAX_ASSET_BYTES, read_bytes
from ...files.xml import parse_xml, read_xml_text, to_text
from ..meshes.reader import SUFFIXES, MeshReader
from ..resources.assets import Assets
from ..resources.resolver import Resolver

MAX_INCLUDES = 1000
FOLDER_KEYS = ("meshdir", "texturedir", "assetdir", "strippath", "passthrough")
FILE_KEYS = ("file", "fileright", "fileleft", "fileup", "filedown", "filefront", "fileback")
_NAMED_AFTER_FILE = ("mesh", "texture", "hfield", "skin")


def flatten(
    path: Path,
    resolver: Resolver,
    assets: Assets,
    parents: tuple[Path, ...] = (),
    text: str | None = None,
) -> ET.Element:
    """Read an MJCF file, inline its includes, and add the files that it names to `assets`.

    If `text` is given, it replaces the file's content, as it does after xacro expansion.
    """
    origins: dict[ET.Element, Path] = {}
    root = _with_includes(path, path.parent, resolver, parents, origins, [], text)
    if root.tag != "mujoco":
        hint = "; a URDF goes under robots" if root.tag == "robot" else ""
        raise BadInputError(f"{path} is not MJCF: its top element is <{root.tag}>{hint}")
    folders: dict[str, str] = {}
    meshes = MeshReader(resolver, assets, lambda _: None)  # MJCF has materials of its own.
    for compiler in root.iter("compiler"):
        folders |= {key: compiler.attrib.pop(key) for key in FOLDER_KEYS if key in compiler.attrib}
        # Fusing would drop frames, and let a sensor's site change the trajectory.
        compiler.attrib.pop("fusestatic", None)
    for element in root.iter():
        for key in filter(element.get, FILE_KEYS):
            file = _locate(element, key, folders, (path.parent, origins[element]), resolver)
            if element.tag in _NAMED_AFTER_FILE and key == "file":
                element.attrib.setdefault("name", file.stem)
            if element.tag == "model":
                child = flatten(file, resolver, assets, (*parents, path.resolve()))
                element.set(key, assets.add(to_text(child).encode(), ".xml"))
            elif element.tag == "mesh" and file.suffix.lower() in SUFFIXES:
                element.set(key, meshes.add_file(file))
                element.attrib.pop("content_type", None)
            else:
                element.set(key, assets.add(read_bytes(file, MAX_ASSET_BYTES), file.suffix))
    return root


def _is_xml_key(key: str) -> bool:
    """Tell whether an attribute is meant for XML tools. MuJoCo refuses such attributes."""
    return key.startswith(("xmlns", "xsi:"))


def _locate(
    element: ET.Element,
    key: str,
    folders: dict[str, str],
    bases: tuple[Path, Path],
    resolver: Resolver,
) -> Path:
    """Find the file that an attribute names, from the main file or else beside its include."""
    reference = element.attrib[key]
    if folders.get("strippath") == "true":
        reference = Path(reference).name
    own_key = "texturedir" if element.tag == "texture" else "meshdir"
    folder = "" if element.tag == "model" else folders.get(own_key, folders.get("assetdir", ""))
    usual = resolver.path(reference, resolver.path(folder, bases[0]))
    beside_include = resolver.path(reference, bases[1])
    return beside_include if beside_include.is_file() and not usual.is_file() else usual


def _with_includes(
    path: Path,
    top: Path,
    resolver: Resolver,
    parents: tuple[Path, ...],
    origins: dict[ET.Element, Path],
    included: list[Path],
    text: str | None = None,
) -> ET.Element:
    """Parse a file and inline its includes. Record each element's source folder in `origins`."""
    chain = (*parents, Path(os.path.realpath(path)))
    if chain[-1] in parents:
        raise BadInputError("include cycle: " + " -> ".join(file.name for file in chain))
    included.append(path)
    if len(included) > MAX_INCLUDES or len(chain) > 64:
        raise BadInputError(f"{path}: more than {MAX_INCLUDES} includes, or 64 deep")
    root = parse_xml(text or read_xml_text(path), path)
    elements = list(root.iter())
    for element in elements:
        element.attrib = {key: value for key, value in element.items() if not _is_xml_key(key)}
    origins.update(dict.fromkeys(elements, path.parent))
    for parent in elements:
        children: list[ET.Element] = []
        for child in parent:
            if child.tag != "include":
                children.append(child)
                continue
            file = resolver.path(child.get("file", ""), top)
            if not file.is_file():
                file = resolver.path(child.get("file", ""), path.parent)
            children.extend(_with_includes(file, top, resolver, chain, origins, included))
        parent[:] = children
    return root
