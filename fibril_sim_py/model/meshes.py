"""STL, OBJ and DAE files, in the forms that MuJoCo reads."""

import io
import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core import rotations
from ..core.errors import BadInputError
from ..core.matrices import product
from .assets import Assets
from .description import Shape
from .files import MOST_ASSET_BYTES, decode_text, read_bytes
from .xml_text import parse_xml

SUFFIXES = (".stl", ".dae", ".ply", ".glb")  # Those that MuJoCo cannot always read as they are.
_MOST_STL_FACES = 200_000  # MuJoCo's own limit.
_DAE_LOOKS = ("library_images", "library_effects", "library_materials", "bind_material")
_LEAST_AREA_M2 = 1e-14
_SHEET_M = 1e-3  # The thickness that a flat collision mesh is given.
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def add_file(path: Path, assets: Assets) -> str:
    """Store a mesh file among the assets, converted if need be, and give its name there."""
    data, suffix = read_bytes(path, MOST_ASSET_BYTES), path.suffix.lower()
    faces = int.from_bytes(data[80:84], "little")
    if suffix == ".stl" and len(data) == 84 + 50 * faces and 4 <= faces <= _MOST_STL_FACES:
        return assets.add(bytes(80) + data[80:], suffix)
    if suffix == ".stl":
        data = _whole_stl(data, faces, path)
    if suffix not in (*SUFFIXES, ".obj"):
        raise BadInputError(f"{path}: unknown mesh format; use STL, OBJ or DAE")
    try:
        mesh = _parse(data, suffix)
        return add_triangles(mesh.vertices, mesh.faces, assets)
    except Exception as error:  # Each format's parser has errors of its own.
        raise BadInputError(f"cannot read the mesh {path}: {error}") from None


def add_triangles(vertices: ArrayLike, faces: ArrayLike, assets: Assets) -> str:
    points, triangles = np.asarray(vertices, dtype=float), np.asarray(faces, dtype=int)
    if len(points) < 4 or not len(triangles) or not np.isfinite(points).all():
        raise BadInputError("a mesh needs a face and four finite vertices")
    if len(triangles) <= _MOST_STL_FACES:
        table = np.zeros(len(triangles), dtype=_STL_FACE)
        table["corners"] = points[triangles]
        return assets.add(bytes(80) + len(table).to_bytes(4, "little") + table.tobytes(), ".stl")
    text = io.BytesIO()
    np.savetxt(text, points, fmt="v %.9g %.9g %.9g")
    np.savetxt(text, triangles + 1, fmt="f %d %d %d")
    return assets.add(text.getvalue(), ".obj")


def make_usable(shape: Shape, assets: Assets) -> None:
    """Refuse a mesh with no area, and thicken a flat one that collides: it has no hull."""
    if not shape.mesh or not shape.mesh.endswith(".stl"):
        return
    table = np.frombuffer(assets.files[shape.mesh], dtype=_STL_FACE, offset=84)
    corners = table["corners"] * np.array(shape.size)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.sqrt(np.square(normals).sum(axis=1)) / 2
    if not _LEAST_AREA_M2 < areas.sum() < np.inf:
        raise BadInputError("its mesh has no area; check the mesh and its scale")
    points, normal = corners.reshape(-1, 3), rotations.unit(normals[areas.argmax()])
    if shape.collides and np.ptp(product(points, normal)) < 1e-6 * np.ptp(points, axis=0).max():
        half = np.multiply(normal, _SHEET_M / 2)
        points = np.concatenate([points + half, points[::-1] - half])
        shape.mesh = add_triangles(points, np.arange(len(points)).reshape(-1, 3), assets)
        shape.size = (1.0, 1.0, 1.0)


def _as_ascii(data: bytes) -> bytes:
    """Only names and comments hold anything else, in whatever encoding their exporter liked."""
    return data.removeprefix(b"\xef\xbb\xbf").decode("ascii", "replace").encode("ascii", "replace")


def _whole_stl(data: bytes, faces: int, path: Path) -> bytes:
    """`faces` is what a binary one says that it has. Its header may start like a text."""
    is_text = b"\0" not in data[:4096] and b"solid" in data[:16].lower()
    if is_text and b"endsolid" in data[-4096:].lower():
        return _as_ascii(data)
    if is_text or len(data) < 84 + 50 * faces:
        raise BadInputError(f"the mesh {path} is cut short, or is not STL; export it again")
    return data[: 84 + 50 * faces]


def _parse(data: bytes, suffix: str) -> Any:
    import trimesh

    if suffix == ".obj":
        data = _as_ascii(data)
    if suffix == ".dae":
        data = _without_materials(data)
    scene = trimesh.load_scene(io.BytesIO(data), file_type=suffix[1:], skip_materials=True)
    if not scene.geometry:
        raise BadInputError("it holds no triangles")
    if suffix == ".dae":
        # ROS applies a COLLADA file's unit, and ignores its up axis.
        units = next((g.units for g in scene.geometry.values() if g.units), "meters")
        scene.apply_scale(trimesh.units.unit_conversion(units, "meters"))
    return scene.to_mesh()


def _without_materials(dae: bytes) -> bytes:
    """The parser logs a traceback for a texture, and drops a part whose material is broken."""
    root = parse_xml(decode_text(dae, "COLLADA").lstrip(), "COLLADA")
    if root.find("scene") is None:
        raise BadInputError("it has no <scene>")
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child.tag not in _DAE_LOOKS]
    return bytes(ET.tostring(root))
