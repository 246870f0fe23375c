"""Reads the geometry of a USD stage, in metres with Z up."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from pxr import Gf, Usd, UsdGeom, UsdPhysics, UsdShade

from ...core.math import rotations
from ...core.math.linalg import nearest_rotation, product
from ...core.math.rotations import Transform
from ...errors import BadInputError
from ..description import Shape
from ..meshes import storing
from ..resources.assets import Assets

_Y_UP_TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
_Z_ONTO = {"X": [1, 2, 0], "Y": [2, 0, 1], "Z": [0, 1, 2]}  # Columns that put an axis last.


def to_quat(value: Gf.Quatf | Gf.Quatd) -> rotations.Quat:
    parts = [value.GetReal(), *value.GetImaginary()]
    return rotations.quat(rotations.unit(parts)) if any(parts) else rotations.IDENTITY


class Space:
    """Converts from the stage's units and up axis."""

    def __init__(self, stage: Usd.Stage) -> None:
        self.metres = float(UsdGeom.GetStageMetersPerUnit(stage))
        self.kilograms = float(UsdPhysics.GetStageKilogramsPerUnit(stage))
        if not (1e-9 <= self.metres <= 1e6 and 1e-12 <= self.kilograms <= 1e9):
            raise BadInputError(
                "metersPerUnit must be from 1e-9 to 1e6, and kilogramsPerUnit from 1e-12 to 1e9"
            )
        self.upright = _Y_UP_TO_Z_UP if UsdGeom.GetStageUpAxis(stage) == "Y" else np.eye(3)
        self._cache = UsdGeom.XformCache(Usd.TimeCode.EarliestTime())

    def placement(self, prim: Usd.Prim) -> tuple[np.ndarray, np.ndarray]:
        """Give the linear map and offset from a prim's coordinates to the world's.

        A prim of None stands for the stage.
        """
        matrix = np.array(self._cache.GetLocalToWorldTransform(prim)).T if prim else np.eye(4)
        if not np.isfinite(matrix).all():
            raise BadInputError(f'"{prim.GetPath()}" has a transform that is not finite')
        affine = product(self.metres * self.upright, matrix[:3])
        return affine[:, :3], affine[:, 3]

    def frame(self, prim: Usd.Prim, position: Any, rotation: rotations.Quat) -> Transform:
        """Convert a frame from a prim's coordinates to the world's. Scale only moves it."""
        linear, offset = self.placement(prim)
        axes = rotations.multiply(rotations.from_matrix(nearest_rotation(linear)), rotation)
        return Transform(rotations.vec3(product(linear, position) + offset), axes)

    def link_pose(self, prim: Usd.Prim) -> Transform:
        """Give a body's world pose, rotated so that an upright body has Z up, as ROS expects."""
        return self.frame(prim, rotations.ZERO, rotations.from_matrix(self.upright.T))

    def density(self, authored: float) -> float:
        return authored * self.kilograms / self.metres**3


def collides(prim: Usd.Prim) -> bool:
    collision = UsdPhysics.CollisionAPI(prim)
    return bool(prim.HasAPI(UsdPhysics.CollisionAPI) and collision.GetCollisionEnabledAttr().Get())


def read_shape(prim: Usd.Prim, link_pose: Transform, space: Space, assets: Assets) -> Shape:
    """Read a geometry prim with its colour and physics material, in its link's frame."""
    linear, offset = space.placement(prim)
    to_link = link_pose.inverse()
    linear = product(rotations.to_matrix(to_link.quat_wxyz), linear)
    shape = _geometry(prim, linear, to_link.apply(offset), assets)
    shape.collides = collides(prim)
    storing.make_usable(shape, assets)
    if colours := UsdGeom.Gprim(prim).GetDisplayColorAttr().Get():
        shape.rgba = (*colours[0], 1.0)
    material = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial("physics")[0].GetPrim()
    if shape.collides and material and material.HasAPI(UsdPhysics.MaterialAPI):
        physics = UsdPhysics.MaterialAPI(material)
        if physics.GetDynamicFrictionAttr().HasAuthoredValue():
            shape.friction = float(physics.GetDynamicFrictionAttr().Get())
        shape.density_kgpm3 = space.density(physics.GetDensityAttr().Get()) or shape.density_kgpm3
    return shape


def _geometry(prim: Usd.Prim, linear: np.ndarray, origin: rotations.Vec3, assets: Assets) -> Shape:
    """Give a primitive shape if the prim's scale allows one, and otherwise a mesh."""
    kind = prim.GetTypeName().removesuffix("_1")

    def value(name: str) -> Any:
        return prim.GetAttribute(name).Get(Usd.TimeCode.EarliestTime())

    if kind in ("Cylinder", "Capsule", "Cone"):
        if value("axis") not in _Z_ONTO:
            raise BadInputError(f'its axis is "{value("axis")}"; write X, Y or Z')
        linear = linear[:, _Z_ONTO[value("axis")]]
    scale = np.sqrt(np.square(linear).sum(axis=0))
    axes = nearest_rotation(linear)
    pose = Transform(origin, rotations.from_matrix(axes))
    is_square = np.allclose(
        np.abs(product(axes.T, linear)), np.diag(scale), atol=1e-4 * scale.max()
    )
    is_round = is_square and np.isclose(scale[0], scale[1], rtol=1e-4)
    is_uniform = is_round and np.isclose(scale[0], scale[2], rtol=1e-4)
    if kind not in ("Cube", "Mesh") and value("radius") is None:
        raise BadInputError(f"a {prim.GetTypeName()} cannot be represented")
    if kind == "Cube" and is_square:
        return Shape("box", tuple(scale * value("size") / 2), pose, True)
    if kind == "Sphere" and is_uniform:
        return Shape("sphere", (scale[0] * value("radius"),), pose, True)
    if kind == "Sphere" and is_square:
        return Shape("ellipsoid", tuple(scale * value("radius")), pose, True)
    if (kind == "Cylinder" and is_round) or (kind == "Capsule" and is_uniform):
        size = (scale[0] * value("radius"), scale[2] * value("height") / 2)
        return Shape("cylinder" if kind == "Cylinder" else "capsule", size, pose, True)
    points, faces = _triangles(kind, value)
    mesh = storing.add_triangles(product(points, linear.T), faces, assets)
    return Shape("mesh", (1.0, 1.0, 1.0), Transform(origin), True, mesh)


def _triangles(kind: str, value: Callable[[str], Any]) -> tuple[np.ndarray, Any]:
    """Give the vertices and faces of a geometry. `value` reads one of its attributes."""
    if kind == "Mesh":
        points = np.array(value("points") or [])
        corners = list(value("faceVertexIndices") or [])
        faces = []
        start = 0
        for count in value("faceVertexCounts") or []:
            fan = corners[start : start + count]
            start += count
            faces += [(fan[0], b, c) for b, c in itertools.pairwise(fan[1:])]
        if not faces or min(corners) < 0 or max(corners) >= len(points):
            raise BadInputError("its faces do not fit its points")
        return points, faces
    from trimesh import creation

    mesh: Any
    if kind == "Cube":
        mesh = creation.box([value("size")] * 3)
    elif kind == "Sphere":
        mesh = creation.icosphere(radius=value("radius"))
    elif kind in ("Cylinder", "Capsule", "Cone"):
        mesh = getattr(creation, kind.lower())(radius=value("radius"), height=value("height"))
    else:
        raise BadInputError(f"a {kind} cannot be represented")
    return mesh.vertices - mesh.bounds.mean(axis=0), mesh.faces
