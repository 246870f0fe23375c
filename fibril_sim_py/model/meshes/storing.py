"""Stores triangle meshes among a model's assets."""

import io
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...core.math import rotations
from ...core.math.linalg import product
from ...errors import BadInputError
from ..description import Shape
from ..resources.assets import Assets

MAX_STL_FACES = 200_000  # MuJoCo's own limit.
_MIN_AREA_M2 = 1e-14
_SHEET_M = 1e-3  # The thickness that a flat collision mesh is given.
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def add_triangles(vertices: ArrayLike, faces: ArrayLike, assets: Assets) -> str:
    """Store an untextured mesh in a format that MuJoCo can read, and give its asset name."""
    points = np.asarray(vertices, dtype=float)
    triangles = np.asarray(faces, dtype=int)
    if not len(triangles) or not (np.abs(points) < 1e30).all():
        raise BadInputError("a mesh needs a face, and finite vertices")
    if len(triangles) > MAX_STL_FACES:
        text = io.BytesIO()
        np.savetxt(text, points, fmt="v %.9g %.9g %.9g")
        np.savetxt(text, triangles + 1, fmt="f %d %d %d")
        return assets.add(text.getvalue(), ".obj")
    table = np.zeros(len(triangles), dtype=_STL_FACE)
    table["corners"] = points[triangles]
    if len(np.unique(table["corners"][:8].reshape(-1, 3), axis=0)) < 4:
        return _add_msh(table["corners"].reshape(-1, 3), None, assets)  # STL would merge them.
    return assets.add(bytes(80) + len(table).to_bytes(4, "little") + table.tobytes(), ".stl")


def add_textured(vertices: ArrayLike, faces: ArrayLike, uv: ArrayLike, assets: Assets) -> str:
    """Store a mesh with texture coordinates, and give its asset name.

    `uv` is given for each corner of each face, with v upwards. MuJoCo's v goes down.
    """
    corners = np.asarray(vertices)[np.asarray(faces)].reshape(-1, 3)
    flipped = np.reshape(uv, (-1, 2)) * (1, -1) + (0, 1)
    if not (np.abs(corners) < 1e30).all():
        raise BadInputError("a mesh needs finite vertices")
    return _add_msh(corners, np.nan_to_num(flipped), assets)


def _add_msh(corners: NDArray[np.floating], uv: ArrayLike | None, assets: Assets) -> str:
    """Store a mesh in MuJoCo's own binary format, which needs at least four vertices."""
    rows = np.ascontiguousarray(corners if uv is None else np.hstack([corners, uv]), "<f4")
    distinct, faces = np.unique(rows.view(f"V{rows.strides[0]}").ravel(), return_inverse=True)
    rows = distinct.view("<f4").reshape(len(distinct), -1)
    rows = np.resize(rows, (max(4, len(rows)), rows.shape[1]))
    counts = np.array([len(rows), 0, 0 if uv is None else len(rows), len(faces) // 3], "<i4")
    arrays = counts, rows[:, :3], rows[:, 3:], faces.astype("<i4")
    return assets.add(b"".join(array.tobytes() for array in arrays), ".msh")


def _corners_of(name: str, assets: Assets) -> Any:
    """Give the corners of each face of an STL or MSH file that this module has stored."""
    data = assets.files[name]
    if name.endswith(".stl"):
        return np.frombuffer(data, dtype=_STL_FACE, offset=84)["corners"]
    vertices, *_, faces = np.frombuffer(data, "<i4", 4)
    points = np.frombuffer(data, "<f4", 3 * vertices, 16).reshape(-1, 3)
    return points[np.frombuffer(data[len(data) - 12 * faces :], "<i4").reshape(-1, 3)]


def make_usable(shape: Shape, assets: Assets) -> None:
    """Refuse a mesh with no area, and thicken a flat collision mesh, which would have no hull."""
    if not shape.mesh or shape.mesh.endswith(".obj"):
        return
    corners = _corners_of(shape.mesh, assets) * np.array(shape.size)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    areas = np.sqrt(np.square(normals).sum(axis=1)) / 2
    if not _MIN_AREA_M2 < areas.sum() < np.inf:
        raise BadInputError("its mesh has no area; check the mesh and its scale")
    points = corners.reshape(-1, 3)
    normal = rotations.unit(normals[areas.argmax()])
    if shape.collides and np.ptp(product(points, normal)) < 1e-6 * np.ptp(points, axis=0).max():
        half = np.multiply(normal, _SHEET_M / 2)
        points = np.concatenate([points + half, points[::-1] - half])
        shape.mesh = add_triangles(points, np.arange(len(points)).reshape(-1, 3), assets)
        shape.size = (1.0, 1.0, 1.0)
