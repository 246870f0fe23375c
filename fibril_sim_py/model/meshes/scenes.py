"""Reads STL, OBJ, PLY and glTF meshes through trimesh."""

import io
import re
from typing import Any

import numpy as np

from .parts import Beside, Look, Part

_MAP_OPTIONS = re.compile(r"^(-\w+(\s+([-+.\d]+|on|off))+\s+)+")  # As in: map_Kd -s 1 1 1 a.png
_GAMMA = 2.2  # glTF's colours are linear, and a picture's are not.


def read_scene(data: bytes, suffix: str, beside: Beside) -> list[Part]:
    import trimesh

    class Files(trimesh.resolvers.ZipResolver):
        """Makes trimesh read the files that a mesh refers to through `beside`."""

        def get(self, name: str) -> bytes:
            name = _MAP_OPTIONS.sub("", name.strip())
            if (content := beside(name)) is None:
                raise FileNotFoundError(name)
            return as_ascii(content) if name.lower().endswith(".mtl") else content

    options = {"split_objects": True, "group_material": True} if suffix == ".obj" else {}
    scene = trimesh.load_scene(
        io.BytesIO(as_ascii(data) if suffix == ".obj" else data),
        file_type=suffix[1:],
        resolver=Files({}),
        **options,  # type: ignore[arg-type]
    )
    parts = []
    for node in scene.graph.nodes_geometry:
        matrix, name = scene.graph[node]
        mesh = scene.geometry[name]
        if len(getattr(mesh, "faces", ())):
            part = Part(str(node), np.asarray(mesh.vertices), np.asarray(mesh.faces), _look(mesh))
            if getattr(mesh.visual, "uv", None) is not None:
                part = part._replace(uv=np.asarray(mesh.visual.uv, np.float32)[part.faces])
            parts.append(part.moved(matrix))
    return parts


def as_ascii(data: bytes) -> bytes:
    """Replace the bytes that are not ASCII.

    Only names and comments hold such bytes, in whatever encoding the exporter used.
    """
    return data.removeprefix(b"\xef\xbb\xbf").decode("ascii", "replace").encode("ascii", "replace")


def _look(mesh: Any) -> Look:
    if mesh.visual.kind in ("vertex", "face"):
        return Look(tuple((mesh.visual.vertex_colors.mean(axis=0) / 255).tolist()))
    material = getattr(mesh.visual, "material", None)
    if hasattr(material, "baseColorFactor"):
        factor = getattr(material, "baseColorFactor", None)
        red, green, blue, alpha = (1.0,) * 4 if factor is None else (factor / 255).tolist()
        alpha = alpha if getattr(material, "alphaMode", None) == "BLEND" else 1.0
        rgba = (*(channel ** (1 / _GAMMA) for channel in (red, green, blue)), alpha)
        return Look(rgba, _content(getattr(material, "baseColorTexture", None)))
    if material is None:
        return Look()
    if material.image and material.image.format and (image := _content(material.image)):
        return Look(image=image)
    is_parser_default = "kd" not in material.kwargs
    return Look() if is_parser_default else Look(tuple((material.diffuse / 255).tolist()))


def _content(image: Any) -> bytes | None:
    """Give the file content of an image that the parser has opened from memory but not yet read."""
    return bytes(image.fp.getvalue()) if image and image.fp else None
