"""Writes a description as MJCF, with every number at full precision."""

import xml.etree.ElementTree as ET
from collections.abc import Iterable

import numpy as np

from ...core.math import rotations
from ...core.math.linalg import principal_axes
from ...core.physics.lookup import SOLID
from ...files.xml import numbers, to_text
from ..description import Description, Drive, Inertial, Joint, Link, Shape

# Viewers show group 2 and hide group 3.
VISUAL_GROUP = 2
COLLISION_GROUP = 3
_FAR = 1e9  # Stands in for the open end of a one-sided limit.
# MuJoCo's default constraints give way by a millimetre or so, which a gripper cannot afford.
_STIFF = {"solref": "0.004 1", "solimp": "0.999 0.9999 0.001"}
_STOP = _STIFF | {"solref": "0.004 1.5"}  # Overdamped, so that a joint does not rattle on it.


class _Assets:
    """Writes each mesh, height field and material once, at its first use, and gives its name."""

    def __init__(self, root: ET.Element, inertia: str) -> None:
        self._element = ET.SubElement(root, "asset")
        self._inertia = inertia
        self._names: dict[tuple[str, object], str] = {}

    def mesh(self, file: str, scale: tuple[float, ...]) -> str:
        if (file, scale) not in self._names:
            name = self._names[file, scale] = f"mesh{len(self._names)}"
            keys = {"name": name, "file": file, "scale": numbers(scale), "inertia": self._inertia}
            ET.SubElement(self._element, "mesh", keys)
        return self._names[file, scale]

    def hfield(self, file: str, size: tuple[float, ...]) -> str:
        if (file, size) not in self._names:
            name = self._names[file, size] = f"hfield{len(self._names)}"
            keys = {"name": name, "file": file, "size": numbers(size)}
            ET.SubElement(self._element, "hfield", keys, content_type="image/vnd.mujoco.hfield")
        return self._names[file, size]

    def material(self, file: str, kind: str) -> str:
        if (file, kind) not in self._names:
            name = self._names[file, kind] = f"texture{len(self._names)}"
            keys = {"name": name, "file": file, "type": kind, "colorspace": "linear"}
            ET.SubElement(self._element, "texture", keys)
            ET.SubElement(self._element, "material", name=name, texture=name, specular="0")
        return self._names[file, kind]


def write_mjcf(description: Description) -> str:
    root = ET.Element("mujoco")
    ET.SubElement(root, "compiler", angle="radian", autolimits="true")
    assets = _Assets(root, "shell")
    _fill_body(ET.SubElement(root, "worldbody"), description.world, assets)
    contact = ET.SubElement(root, "contact")
    for first, second in sorted(description.never_collide):
        ET.SubElement(contact, "exclude", body1=first, body2=second)
    equalities = ET.SubElement(root, "equality")
    actuators = ET.SubElement(root, "actuator")
    for tie in description.ties:
        keys = {"body1": tie.first, "body2": tie.second, **_STIFF}
        if tie.point_m is not None:
            keys["anchor"] = numbers(tie.point_m)
        ET.SubElement(equalities, "weld" if tie.point_m is None else "connect", keys)
    joints = description.joints()
    for joint in joints.values():
        if joint.mimic:
            leader, multiplier, offset = joint.mimic
            # MuJoCo measures both joints from their reference positions.
            offset += multiplier * joints[leader].reference - joint.reference
            rule = {"joint2": leader, "polycoef": numbers((offset, multiplier, 0, 0, 0))}
            ET.SubElement(equalities, "joint", {"joint1": joint.name, **rule, **_STIFF})
        if joint.drive:
            _add_actuator(actuators, joint.name, joint.drive)
    return to_text(root)


def write_solids(shapes: Iterable[Shape]) -> str:
    """Write MJCF for one body of these shapes, so that MuJoCo computes its mass and inertia."""
    root = ET.Element("mujoco")
    assets = _Assets(root, "convex")
    body = ET.SubElement(ET.SubElement(root, "worldbody"), "body")
    for shape in shapes:
        _add_geom(body, shape, assets).set("density", repr(shape.density_kgpm3 or 1000.0))
    return to_text(root)


def _fill_body(body: ET.Element, link: Link, assets: _Assets) -> None:
    """Add a link's shapes and, recursively, its child links to the link's body element."""
    has_visual = any(not shape.collides for shape in link.shapes)
    for shape in link.shapes:
        hidden = shape.collides and (has_visual or shape.name.endswith(SOLID))
        _add_geom(body, shape, assets).set(
            "group", str(COLLISION_GROUP if hidden else VISUAL_GROUP)
        )
    for child in link.children:
        xyz, quat = child.pose_in_parent
        element = ET.SubElement(body, "body", name=child.name, pos=numbers(xyz), quat=numbers(quat))
        if child.inertial:
            _add_inertial(element, child.inertial)
        if child.is_weightless:
            element.set("gravcomp", "1")
        if child.is_mocap:
            element.set("mocap", "true")
        for joint in filter(None, (child.joint, child.joint and child.joint.second)):
            _add_joint(element, joint)
        _fill_body(element, child, assets)


def _add_geom(body: ET.Element, shape: Shape, assets: _Assets) -> ET.Element:
    xyz, quat = shape.pose
    geom = ET.SubElement(
        body, "geom", type=shape.kind, pos=numbers(xyz), quat=numbers(quat), density="0"
    )
    if shape.name:
        geom.set("name", shape.name)
    if shape.number:
        geom.set("user", str(shape.number))
    if shape.mesh and shape.kind == "hfield":
        geom.set("hfield", assets.hfield(shape.mesh, shape.size))
    elif shape.mesh:
        geom.set("mesh", assets.mesh(shape.mesh, shape.size))
    else:
        geom.set("size", numbers(shape.size))
    if not shape.collides:
        geom.attrib |= {"contype": "0", "conaffinity": "0"}
    if shape.rgba:
        geom.set("rgba", numbers(shape.rgba))
    if shape.texture:
        is_flat = shape.mesh or shape.kind == "plane"
        geom.set("material", assets.material(shape.texture, "2d" if is_flat else "cube"))
    if shape.friction is not None:
        geom.set("friction", repr(shape.friction))
        if shape.overrules or not shape.friction:
            geom.set("priority", "1")
        geom.set("condim", "3" if shape.friction else "1")
    return geom


def _add_inertial(body: ET.Element, inertial: Inertial) -> None:
    moments, axes = principal_axes(inertial.tensor_kgm2)
    moments[2] = min(moments[2], moments[0] + moments[1])  # Rounding may spoil a flat plate's.
    ET.SubElement(
        body,
        "inertial",
        mass=repr(float(inertial.mass_kg)),
        pos=numbers(inertial.centre_m),
        quat=numbers(rotations.from_matrix(axes)),
        diaginertia=numbers(moments),
    )


def _add_joint(body: ET.Element, joint: Joint) -> None:
    if joint.kind == "free":
        ET.SubElement(body, "freejoint", {"name": joint.name} if joint.name else {})
        return
    scalars = {"damping": joint.damping, "frictionloss": joint.friction}
    scalars |= {"armature": joint.armature, "ref": joint.reference}
    scalars |= {"stiffness": joint.spring[0], "springref": joint.spring[1]}
    element = ET.SubElement(body, "joint", {k: numbers([v]) for k, v in scalars.items() if v})
    element.attrib |= {"name": joint.name, "type": joint.kind}
    element.attrib |= {"pos": numbers(joint.anchor_m), "axis": numbers(joint.axis)}
    if joint.limits:
        element.set("range", numbers(np.clip(joint.limits, -_FAR, _FAR)))
        element.attrib |= {f"{key}limit": value for key, value in _STOP.items()}
    if joint.effort:
        element.set("actuatorfrcrange", numbers((-joint.effort, joint.effort)))


def _add_actuator(actuators: ET.Element, joint: str, drive: Drive) -> None:
    """Add a position servo for a drive, or a velocity servo if the drive has no stiffness."""
    if drive.stiffness:
        bias = (drive.damping * drive.velocity, -drive.stiffness, -drive.damping)
    else:
        bias = (0, 0, -drive.damping)
    gain = numbers([drive.stiffness or drive.damping])
    servo = {"gainprm": gain, "biastype": "affine", "biasprm": numbers(bias)}
    ET.SubElement(actuators, "general", {"name": joint, "joint": joint, **servo})
