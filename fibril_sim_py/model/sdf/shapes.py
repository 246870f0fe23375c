"""Reads a `<collision>` or a `<visual>` into shapes."""

import dataclasses
from collections.abc import Callable

import mujoco
import numpy as np

from ...core.math import rotations
from ...core.math.rotations import Transform, Vec3
from ...errors import BadInputError, unknown
from ...files.reading import MAX_ASSET_BYTES, read_bytes
from ..description import Description, Shape
from ..meshes.parts import Look, Part, joined
from ..meshes.reader import MeshReader
from ..meshes.storing import add_triangles, make_usable
from ..meshes.textures import mean_color
from ..resources.assets import Assets
from ..resources.resolver import Resolver
from . import made_meshes
from .heightmaps import add_heights
from .materials import Materials
from .nodes import Node

MAX_FRICTION = 2.0  # Files give hundreds for "never slips", which only upsets the solver.
MAX_POLYLINE_POINTS = 2000
_MIN_M = 1e-6
_HFIELD_BASE_M = 1.0
_SOLIDS = ("box", "sphere", "cylinder", "capsule", "ellipsoid")


def friction_of(collision: Node, tell: Callable[[str], None]) -> float | None:
    friction = collision.part("surface/friction")
    paths = (
        ("ode/mu", "ode/mu2")
        if friction.child("ode/*")
        else ("bullet/friction", "bullet/friction2")
    )
    given = paths if friction.text(paths[1]) else filter(friction.text, paths)
    values = [friction.number(path, 1.0, is_bounded=False) for path in given]
    return usable_friction(values, tell)


def usable_friction(values: list[float], tell: Callable[[str], None]) -> float | None:
    """Reduce the friction coefficients of one or two directions to one, at most `MAX_FRICTION`."""
    values = [min(value, MAX_FRICTION) if value >= 0 else MAX_FRICTION for value in values]
    if len(set(values)) > 1:
        tell(
            "friction is alike in all directions, so the greater of <mu> and <mu2>, "
            "or of <friction> and <friction2>, holds"
        )
    return max(values, default=None)


class ShapeReader:
    """Reads SDF geometry with its surface or material, and stores its meshes and textures."""

    def __init__(self, description: Description, resolver: Resolver, assets: Assets) -> None:
        self._description = description
        self._resolver = resolver
        self._assets = assets
        self._meshes = MeshReader(resolver, assets, description.tell)
        self._materials = Materials(resolver, description.tell)
        self._cache: dict[tuple[object, ...], list[Shape]] = {}

    def shapes(self, part: Node, pose: Transform, scale: Vec3, is_fixed: bool) -> list[Shape]:
        """Give the shapes of a collision or visual. A model that is included often is read once."""
        key = (part.element, scale, is_fixed)
        if key not in self._cache:
            self._cache[key] = self._read(part, scale, is_fixed)
        pose = pose._replace(xyz_m=rotations.vec3(np.multiply(pose.xyz_m, scale)))
        return [dataclasses.replace(shape, pose=pose @ shape.pose) for shape in self._cache[key]]

    def _read(self, part: Node, scale: Vec3, is_fixed: bool) -> list[Shape]:
        shape = Shape("mesh", scale, Transform(), part.tag == "collision")
        look = Look()
        transparency = part.number("transparency")
        if shape.collides:
            if not self._read_surface(part, shape):
                part.ignore(".")
                return []
        elif transparency >= 1:
            part.ignore(".")
            return []
        else:
            look = self._materials.look(part.part("material"))
        geometry = part.child("geometry/*")
        if not geometry or geometry.tag == "empty":
            return []
        if geometry.tag in ("cone", "polyline"):
            shape.rgba = look.rgba
            shapes = self._generated_mesh(geometry, part.children("geometry/polyline"), shape)
        else:
            shapes = self._geometry(geometry, shape, look, is_fixed)
        if transparency > 0:
            for each in shapes:
                each.rgba = (*(each.rgba or (1, 1, 1))[:3], 1 - transparency)
        return shapes

    def _read_surface(self, part: Node, shape: Shape) -> bool:
        """Set a shape's friction and density, and tell whether it collides with anything."""
        contact = part.part("surface/contact")
        tell = self._description.tell
        shape.friction = friction_of(part, tell)
        shape.overrules = False
        shape.density_kgpm3 = part.number("density") or None
        if not _peek(part, "surface/bounce/restitution_coefficient"):
            part.ignore("surface/bounce")
        torsion = ("patch_radius", "surface_radius")
        if not any(_peek(part, f"surface/friction/torsional/{tag}") for tag in torsion):
            part.ignore("surface/friction/torsional")
        part.ignore("surface/friction/ode/fdir1")  # If it matters, mu and mu2 differ.
        if part.child("surface/friction/ode/*"):
            part.ignore("surface/friction/bullet")
        mask = contact.text("collide_bitmask").lower()
        is_off = bool(mask) and not mask.removeprefix("0x").strip("0")
        if mask and not is_off and mask not in ("1", "0x01", "0xff", "0xffff", "255", "65535"):
            self._description.warn(f'left out: the <collide_bitmask> of collision "{part.name}"')
        return not (is_off or contact.flag("collide_without_contact"))

    def _geometry(self, node: Node, shape: Shape, look: Look, is_fixed: bool) -> list[Shape]:
        if node.tag == "mesh":
            return self._mesh(node, shape, look)
        shape.rgba = look.rgba
        if node.tag in _SOLIDS:
            shape.kind = node.tag  # type: ignore[assignment]
            shape.size = _size(node, shape.size)
        elif node.tag == "plane":
            self._plane(node, shape, is_fixed)
        elif node.tag == "heightmap" and is_fixed:
            self._heightmap(node, shape)
        else:
            self._description.warn(f"left out: a shape, the <{node.tag}> at {node.place}")
            node.ignore(".")
            return []
        if look.image:
            flat = shape.kind in ("plane", "hfield")
            shape.texture = self._meshes.texture(look.image, node.file.path, square=not flat)
            shape.rgba = look.rgba or (1.0, 1.0, 1.0, 1.0)
        return [shape]

    def _plane(self, node: Node, shape: Shape, is_fixed: bool) -> None:
        """Make a plane, or a thin box if it moves. As in Gazebo, a solid plane has no edge."""
        turn = np.empty(4)
        mujoco.mju_quatZ2Vec(turn, node.direction("normal", 0, 0, 1))
        x_m, y_m = (max(abs(side) / 2, _MIN_M) for side in node.numbers("size", 1, 1))
        shape.kind = "plane"
        shape.pose = Transform(quat_wxyz=rotations.quat(turn))
        shape.size = (0, 0, 1) if shape.collides else (x_m, y_m, max(x_m, y_m) / 25)
        if not is_fixed:
            shape.kind = "box"
            shape.size = (x_m, y_m, 5e-4)

    def _heightmap(self, node: Node, shape: Shape) -> None:
        try:
            path = self._resolver.path(node.text("uri"), node.file.path.parent)
            heights = add_heights(read_bytes(path, MAX_ASSET_BYTES), self._assets)
        except BadInputError as error:
            raise node.error(f"the heightmap {node.text('uri')}: {error}") from None
        x_m, y_m, z_m = node.vector("size", 1, 1, 1)
        x, y, z = node.vector("pos")
        if min(x_m, y_m) <= 0 or z_m < 0:
            raise node.error("the <size> of a heightmap must be positive")
        bottom_m, span_m = heights.extent_m(z_m if node.child("size") else None)
        shape.kind = "hfield"
        shape.mesh = heights.asset
        shape.pose = Transform((x, y, z + bottom_m))
        shape.size = (x_m / 2, y_m / 2, max(span_m, _MIN_M), _HFIELD_BASE_M)
        name = "" if shape.collides else node.text("texture/diffuse")
        image = self._materials.image(name, node) if name else None
        if image and (texture := self._meshes.texture(image, node.file.path)):
            shape.rgba = mean_color(self._assets.files[texture])

    def _generated_mesh(self, node: Node, polylines: list[Node], shape: Shape) -> list[Shape]:
        if node.tag == "cone":
            triangles = made_meshes.cone(node.number("radius", 1), node.number("length", 1))
        else:
            loops = [
                [(x, y) for x, y in (point.numbers(".", 0, 0) for point in line.children("point"))]
                for line in polylines
            ]
            if not 3 <= min(map(len, loops)) <= sum(map(len, loops)) <= MAX_POLYLINE_POINTS:
                raise node.error(f"a <polyline> has from 3 to {MAX_POLYLINE_POINTS} points")
            triangles = made_meshes.extruded(loops, node.number("height", 1))
        faces = np.arange(3 * len(triangles)).reshape(-1, 3)
        with node.locating_errors():
            shape.mesh = add_triangles(np.reshape(triangles, (-1, 3)), faces, self._assets)
            make_usable(shape, self._assets)
        return [shape]

    def _mesh(self, node: Node, shape: Shape, look: Look) -> list[Shape]:
        shape.size = tuple(np.multiply(shape.size, node.vector("scale", 1, 1, 1)).tolist())
        name = node.text("submesh/name")
        is_centred = node.flag("submesh/center")
        with node.locating_errors():
            path = self._resolver.path(node.text("uri", "filename"), node.file.path.parent)
            if not (name or look.image or look.rgba):
                return self._meshes.shapes(path, shape)
            parts = self._meshes.parts(path, not shape.collides)
            if name:
                parts = _submesh(parts, name, is_centred)
            if not shape.collides:
                return self._meshes.shown([_with_look(part, look) for part in parts], shape, path)
            whole = joined(parts)
            shape.mesh = add_triangles(whole.vertices, whole.faces, self._assets)
            make_usable(shape, self._assets)
        return [shape]


def _peek(part: Node, path: str) -> float:
    """Read a number that has no effect here, so that it is still named as left out."""
    value = part.number(path)
    part.file.read.discard(part.part(path).element)
    return value


def _size(node: Node, scale: tuple[float, ...]) -> tuple[float, ...]:
    if node.tag in ("box", "ellipsoid"):
        sides = node.vector("size" if node.tag == "box" else "radii", 1, 1, 1)
        size = np.multiply(sides, scale) / (2 if node.tag == "box" else 1)
    else:
        radius_m = node.number("radius", 0.5 if node.tag == "capsule" else 1)
        size = np.array([radius_m * max(scale[:2])])
        if node.tag != "sphere":
            size = np.append(size, node.number("length", 1) * scale[2] / 2)
    if size.min() < 0:
        raise node.error(f"a <{node.tag}> has a negative size")
    return tuple(np.maximum(size, _MIN_M).tolist())


def _submesh(parts: list[Part], name: str, is_centred: bool) -> list[Part]:
    chosen = [part for part in parts if part.name == name]
    if not chosen:
        raise BadInputError(unknown("submesh", name, (part.name for part in parts)))
    points = joined(chosen).vertices
    middle = (points.min(axis=0) + points.max(axis=0)) / 2 if is_centred else 0
    return [part._replace(vertices=part.vertices - middle) for part in chosen]


def _with_look(part: Part, look: Look) -> Part:
    """Give a mesh part the visual's material, if there is one, in place of the mesh's own."""
    return part._replace(look=look) if look.image or look.rgba else part
