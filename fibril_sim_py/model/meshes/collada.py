"""Reads COLLADA meshes. As in ROS and Gazebo, the file's unit applies and its up axis does not."""

import copy
import io
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.math.linalg import product
from ...errors import BadInputError
from ...files.xml import parse_xml, without_comments
from .parts import MAX_TRIANGLES, Beside, Look, Part

if TYPE_CHECKING:
    from collada import Collada

_LOOKS = ("library_images", "library_effects", "library_materials")
_MAX_NODES = 1_000_000


def read_collada(data: bytes, beside: Beside) -> list[Part]:
    root = parse_xml(without_comments(data), "COLLADA")
    if root.find("scene") is None:
        raise BadInputError("it has no <scene>")
    looks = _looks(root, beside)
    bindings = list[dict[str | None, Look]]()
    # The parser drops a part whose material is broken, so it gets none, and we bind them here.
    for instance in root.iter("instance_geometry"):
        instance.set("binding", str(len(bindings)))
        bindings.append(
            {
                entry.get("symbol"): looks.get(entry.get("target", "")[1:], Look())
                for entry in instance.iter("instance_material")
            }
        )
        del instance[:]
    root[:] = [child for child in root if child.tag not in _LOOKS]
    document = _load(root)
    unit_m = document.assetInfo.unitmeter or 1.0
    parts = []
    triangles = 0
    for name, matrix, node in _geometries(document.scene.nodes, np.diag([*[unit_m] * 3, 1.0])):
        bound = bindings[int(node.xmlnode.get("binding"))]
        for primitive in node.geometry.primitives:
            if part := _part(name, primitive, bound.get(primitive.material, Look())):
                parts.append(part.moved(matrix))
                triangles += len(part.faces)
        if triangles > MAX_TRIANGLES:
            raise BadInputError(f"it has more than the limit of {MAX_TRIANGLES} triangles")
    return parts


def _load(root: ET.Element) -> "Collada":
    from collada import Collada, DaeError

    return Collada(io.BytesIO(ET.tostring(root)), ignore=[DaeError])


def _looks(root: ET.Element, beside: Beside) -> dict[str, Look]:
    """Give the colour or texture of each material, by the material's id."""
    only = copy.copy(root)
    only[:] = [child for child in root if child.tag in _LOOKS]
    try:
        materials = _load(only).materials
    except Exception:  # Its errors are of every kind, and shapes matter more than their colours.
        return {}
    looks = {}
    for material in materials:
        diffuse = material.effect.diffuse or material.effect.emission
        if isinstance(diffuse, tuple):
            looks[material.id] = Look((*diffuse[:3], diffuse[3] or 1.0))
        elif diffuse:
            looks[material.id] = Look(image=beside(diffuse.sampler.surface.image.path or ""))
    return looks


def _geometries(nodes: list[Any], matrix: np.ndarray) -> Iterator[tuple[str, np.ndarray, Any]]:
    """Yield each instance of a geometry, after the name and the matrix of its node."""
    waiting = [("", matrix, node) for node in reversed(nodes)]
    for _ in range(_MAX_NODES):
        if not waiting:
            return
        name, matrix, node = waiting.pop()
        node = getattr(node, "node", node)  # An instance of a node.
        if hasattr(node, "geometry"):
            yield name, matrix, node
        elif hasattr(node, "transforms"):
            matrix = product(matrix, *(transform.matrix for transform in node.transforms))
            waiting += [(node.name or name, matrix, child) for child in reversed(node.children)]
    raise BadInputError(f"it has more than the limit of {_MAX_NODES} nodes")


def _part(name: str, primitive: Any, look: Look) -> Part | None:
    triangles = primitive.triangleset() if hasattr(primitive, "triangleset") else primitive
    if triangles.vertex is None or triangles.vertex_index.shape[1:] != (3,) or not len(triangles):
        return None  # Lines, or nothing.
    part = Part(name, triangles.vertex.astype(float), triangles.vertex_index.astype(np.int64), look)
    if triangles.texcoordset:
        return part._replace(uv=triangles.texcoordset[0][triangles.texcoord_indexset[0]][..., :2])
    return part
