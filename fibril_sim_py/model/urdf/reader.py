"""Reads URDF into a description."""

import math
import xml.etree.ElementTree as ET
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.data.model_source import RampLimits
from ...core.math import rotations
from ...core.math.linalg import product
from ...core.math.rotations import Transform
from ...errors import BadInputError, counted, unknown
from ...files.reading import MAX_ASSET_BYTES, read_bytes
from ..description import MAX_LINKS, WORLD, Description, Inertial, Joint, Link, Shape
from ..meshes.reader import MeshReader
from ..meshes.textures import mean_color
from ..resources.assets import Assets
from ..resources.resolver import Resolver
from ..sdf.attachments import of_urdf, tags_hash
from ..sdf.nodes import File, Node
from .extensions import apply_extensions
from .strays import strays

_XACRO = 'xmlns:xacro="http://www.ros.org/wiki/xacro"'
_LARGEST = 1e12
_JOINT_TYPES = ("revolute", "continuous", "prismatic", "fixed", "floating")


def _numbers(element: ET.Element | None, key: str, default: str | None, count: int) -> list[float]:
    """Parse an attribute as exactly `count` numbers. With no default, the attribute is required."""
    text = default if element is None else element.get(key, default)
    tag = "" if element is None else element.tag
    if text is None:
        raise BadInputError(f"<{tag}> lacks {key}" if tag else f"{key} is missing")
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        values = []
    if len(values) != count or any(map(math.isnan, values)):
        wanted = "a number" if count == 1 else f"{count} numbers"
        hint = ", with no commas: use decimal points and spaces" if "," in text else ""
        if "$" in text:
            hint += f"; if this is xacro, declare {_XACRO} on <robot>"
        raise BadInputError(f'<{tag} {key}="{text}"> must be {wanted}{hint}')
    if tag not in ("limit", "") and max(map(abs, values)) > _LARGEST:
        raise BadInputError(f'<{tag} {key}="{text}"> must be finite, and at most {_LARGEST:g}')
    return values


def _number(element: ET.Element | None, key: str, default: str | None = None) -> float:
    return _numbers(element, key, default, 1)[0]


def _origin(element: ET.Element) -> Transform:
    origin = element.find("origin")
    xyz = _numbers(origin, "xyz", "0 0 0", 3)
    rpy = _numbers(origin, "rpy", "0 0 0", 3)
    if origin is None or "quat_xyzw" not in origin.attrib:
        return Transform(rotations.vec3(xyz), rotations.from_rpy(rpy))
    x, y, z, w = _numbers(origin, "quat_xyzw", None, 4)
    if "rpy" in origin.attrib:
        raise BadInputError("an <origin> has rpy or quat_xyzw, not both")
    if not 1e-6 < math.hypot(x, y, z, w) < 1e6:
        raise BadInputError("its quat_xyzw is no rotation; for none, write 0 0 0 1")
    return Transform(rotations.vec3(xyz), rotations.quat(rotations.unit((w, x, y, z))))


def _inertial(element: ET.Element) -> Inertial | None:
    mass_kg = _number(element.find("mass"), "value", "0")
    if mass_kg < 0:
        raise BadInputError(f"its mass is {mass_kg} kg")
    moments = element.find("inertia")
    rows = (("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz"))
    tensor = np.array([[_number(moments, key, "0") for key in row] for row in rows])
    origin = _origin(element)
    axes = rotations.to_matrix(origin.quat_wxyz)
    return Inertial(mass_kg, origin.xyz_m, product(axes, tensor, axes.T)) if mass_kg else None


class UrdfReader:
    """Builds a description from the `<robot>` element of a URDF."""

    def __init__(self, robot: ET.Element, path: Path, resolver: Resolver, assets: Assets) -> None:
        self._robot = robot
        self._path = path
        self._folder = path.parent
        sensed = robot.findall("gazebo/sensor[@type='contact']/..")
        self._sensed_links = {extension.get("reference") for extension in sensed}
        self._resolver = resolver
        self._assets = assets
        self._description = Description()
        self._meshes = MeshReader(resolver, assets, self._description.tell)
        self._fixed = {joint.get("name") for joint in robot.findall("joint[@type='fixed']")}
        self._materials = {
            material.get("name"): material for material in robot.iter("material") if len(material)
        }

    def read(self) -> Description:
        links = {
            name: self._link(name, element)
            for name, element in self._elements_by_name("link").items()
        }
        parents: dict[str, str] = {}
        for name, element in self._elements_by_name("joint").items():
            try:
                self._connect(name, element, links, parents)
            except BadInputError as error:
                raise BadInputError(f'joint "{name}": {error}') from None
        self._attach_root(links, parents)
        others = Counter(e.tag for e in self._robot if e.tag not in ("link", "joint", "material"))
        extensions = Node(self._robot, File(self._path, set()))
        apply_extensions(extensions, self._description)
        self._description.tags_hash = tags_hash(extensions)
        self._description.findings += of_urdf(extensions).findings()
        for tag, count in others.items():
            self._description.tell(f"left out: {counted(count, f'<{tag}> element')}")
        for message in strays(self._robot):
            self._description.warn(message)
        return self._description

    def _elements_by_name(self, tag: str) -> dict[str, ET.Element]:
        elements: dict[str, ET.Element] = {}
        for element in self._robot.findall(tag):
            if not (name := element.get("name")):
                raise BadInputError(f"a <{tag}> has no name")
            if elements.setdefault(name, element) is not element:
                raise BadInputError(f'two {tag}s are named "{name}"')
        if len(elements) > MAX_LINKS:
            raise BadInputError(f"{len(elements)} {tag}s are more than the limit of {MAX_LINKS}")
        return elements

    def _attach_root(self, links: dict[str, Link], parents: dict[str, str]) -> None:
        """Attach the tree to the world: welded if its root is called `world`, and else floating."""
        if not links:
            raise BadInputError(
                "it has no <link>; if it only defines macros, give the file that calls them"
            )
        roots = [name for name in links if name not in parents]
        if len(roots) != 1:
            found = f"these have no parent: {', '.join(roots[:10])}" if roots else "there is none"
            raise BadInputError(f"a URDF has exactly one root link, but {found}")
        root = links[roots[0]]
        if loop := links.keys() - {link.name for link in root.walk()}:
            raise BadInputError(f'joint "{parents[min(loop)]}" is part of a closed loop')
        if root.name == WORLD:
            self._description.world = root
        elif WORLD in links:
            raise BadInputError('only the root link may be called "world"')
        else:
            root.joint = Joint("", "free")
            self._description.world.children.append(root)

    def _link(self, name: str, element: ET.Element) -> Link:
        link = Link(name)
        try:
            if (inertial := element.find("inertial")) is not None:
                link.inertial = _inertial(inertial)
            for number, part in enumerate(element.findall("collision"), 1):
                for shape in self._shapes(part, True):
                    link.shapes.append(
                        replace(shape, number=number if name in self._sensed_links else 0)
                    )
        except BadInputError as error:
            raise BadInputError(f'link "{name}": {error}') from None
        for part in element.findall("visual"):
            try:
                link.shapes += self._shapes(part, False)
            except BadInputError as error:
                self._description.warn(f'link "{name}": a visual is left out: {error}')
        return link

    def _shapes(self, part: ET.Element, collides: bool) -> list[Shape]:
        geometry = part.find("geometry/*")
        if geometry is None:
            raise BadInputError(f"a <{part.tag}> has no geometry")
        shape = Shape("mesh", (), _origin(part), collides)
        image = self._apply_material(shape, part.find("material"))
        if geometry.tag == "box":
            shape.kind = "box"
            shape.size = tuple(side / 2 for side in _numbers(geometry, "size", None, 3))
        elif geometry.tag == "sphere":
            shape.kind = "sphere"
            shape.size = (_number(geometry, "radius"),)
        elif geometry.tag in ("cylinder", "capsule"):
            shape.kind = "cylinder" if geometry.tag == "cylinder" else "capsule"
            shape.size = (_number(geometry, "radius"), _number(geometry, "length") / 2)
        elif geometry.tag == "mesh":
            file = self._resolver.path(geometry.get("filename", ""), self._folder)
            shape.size = tuple(_numbers(geometry, "scale", "1 1 1", 3))
            # A URDF's texture cannot be mapped onto a mesh, so its mean colour is used.
            if image and (texture := self._meshes.texture(*image)):
                shape.rgba = mean_color(self._assets.files[texture])
            return self._meshes.shapes(file, shape)
        else:
            kinds = ("box", "sphere", "cylinder", "capsule", "mesh")
            raise BadInputError(unknown("geometry", geometry.tag, kinds))
        if min(shape.size) < 0:
            raise BadInputError(f"a <{geometry.tag}> has a negative size")
        shape.size = tuple(max(size, 1e-6) for size in shape.size)
        if image:
            shape.texture = self._meshes.texture(*image, square=True)
        return [shape]

    def _apply_material(
        self, shape: Shape, material: ET.Element | None
    ) -> tuple[bytes, Path] | None:
        """Set a shape's colour, and give the content and path of its texture, if it has one.

        A material may be only a name, which refers to one that is defined elsewhere in the file.
        """
        if material is None:
            return None
        if not len(material):
            material = self._materials.get(material.get("name"), material)
        texture = material.find("texture[@filename]")
        try:
            default_rgba = "0.7 0.7 0.7 1" if texture is None else "1 1 1 1"
            shape.rgba = tuple(_numbers(material.find("color"), "rgba", default_rgba, 4))
            if texture is not None and texture.attrib["filename"] and not shape.collides:
                file = self._resolver.path(texture.attrib["filename"], self._folder)
                return read_bytes(file, MAX_ASSET_BYTES), file
        except BadInputError as error:
            self._description.tell(f"left out: a colour or texture: {error}")
        return None

    def _connect(
        self, name: str, element: ET.Element, links: dict[str, Link], parents: dict[str, str]
    ) -> None:
        """Attach a joint's child link to its parent link, and record the joint in `parents`."""
        ends = []
        for end in ("parent", "child"):
            link = next((e.get("link", "") for e in element.findall(end)), "")
            if link not in links:
                raise BadInputError(unknown(f"{end} link", link, links))
            ends.append(links[link])
        parent, child = ends
        if child.name in parents:
            raise BadInputError(
                f'it closes a loop: "{child.name}" already hangs from joint "{parents[child.name]}"'
            )
        parents[child.name] = name
        parent.children.append(child)
        child.pose_in_parent = _origin(element)
        kind = element.get("type", "")
        if kind == "planar" or (kind == "floating" and parent.name != WORLD):
            raise BadInputError(
                f"a {kind} joint cannot be represented here; use prismatic and continuous joints"
            )
        if kind not in _JOINT_TYPES:
            raise BadInputError(unknown("type", kind, _JOINT_TYPES))
        if kind != "fixed":
            is_free = kind == "floating"
            child.joint = Joint(name, "free") if is_free else self._joint(name, kind, element)

    def _joint(self, name: str, kind: str, element: ET.Element) -> Joint:
        axis = _numbers(element.find("axis"), "xyz", "1 0 0", 3)
        if not any(axis):
            raise BadInputError("its axis is zero")
        joint = Joint(name, "slide" if kind == "prismatic" else "hinge")
        joint.axis = rotations.vec3(rotations.unit(axis))
        limit = element.find("limit")
        dynamics = element.find("dynamics")
        joint.damping = _number(dynamics, "damping", "0")
        joint.friction = _number(dynamics, "friction", "0")
        if min(joint.damping, joint.friction) < 0:
            raise BadInputError("its damping and friction must not be negative")
        if kind != "continuous":
            if limit is None:
                raise BadInputError(f"a {kind} joint needs a <limit>")
            joint.limits = (_number(limit, "lower", "0"), _number(limit, "upper", "0"))
        joint.effort = self._positive_limit(name, limit, "effort")
        joint.velocity = self._positive_limit(name, limit, "velocity")
        rates = [
            self._positive_limit(name, limit, key)
            for key in ("acceleration", "deceleration", "jerk")
        ]
        if any(rates):
            joint.ramp = RampLimits(rates[0], rates[1] or rates[0], rates[2])
        if (mimic := element.find("mimic")) is not None:
            self._mimic(joint, mimic)
        for tag in ("safety_controller", "calibration"):
            if element.find(tag) is not None:
                self._description.tell(f'left out: the <{tag}> of joint "{name}"')
        return joint

    def _positive_limit(self, joint: str, limit: ET.Element | None, key: str) -> float | None:
        """Read a limit such as effort or velocity. Give None unless it is positive and finite."""
        if (value := _number(limit, key, "inf")) <= 0:
            self._description.tell(f'joint "{joint}": {key} limit {value:g} is read as none')
        return value if 0 < value < math.inf else None

    def _mimic(self, joint: Joint, mimic: ET.Element) -> None:
        leader = mimic.get("joint", "")
        offset = _number(mimic, "offset", "0")
        if leader in self._fixed:
            self._description.warn(f'joint "{joint.name}" mimics "{leader}", which is fixed')
            joint.limits = (offset, offset)
        else:
            joint.mimic = (leader, _number(mimic, "multiplier", "1"), offset)
