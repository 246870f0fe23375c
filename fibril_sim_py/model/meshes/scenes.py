"""STL, OBJ, PLY and glTF, through trimesh."""

import io
from typing import Any

import numpy as np

from .parts import Beside, Look, Part

_GAMMA = 2.2  # glTF's colours are linear, and a picture's are not.


def read_scene(data: bytes, suffix: str, beside: Beside) -> list[Part]:
    import trimesh

    class Files(trimesh.resolvers.ZipResolver):
        def get(self, name: str) -> bytes:
            if (content := beside(name.strip())) is None:
                raise FileNotFoundError(name)
            return as_ascii(content) if name.strip().lower().endswith(".mtl") else content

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
        if len(getattr(mesh := scene.geometry[name], "faces", ())):
            part = Part(str(node), np.asarray(mesh.vertices), np.asarray(mesh.faces), _look(mesh))
            if part.look.image and mesh.visual.uv is not None:
                part = part._replace(uv=np.asarray(mesh.visual.uv, np.float32)[part.faces])
            parts.append(part.moved(matrix))
    return parts


def as_ascii(data: bytes) -> bytes:
    """Only names and comments hold anything else, in whatever encoding their exporter liked."""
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
    if material is None or ("newmtl" not in material.kwargs and "kd" not in material.kwargs):
        return Look()  # It is the parser's own.
    if image := _content(material.image):
        return Look(image=image)
    return Look(tuple((material.diffuse / 255).tolist()))


def _content(image: Any) -> bytes | None:
    """The parser has opened it from memory, and has not yet read it."""
    return bytes(image.fp.getvalue()) if image and image.fp else None
