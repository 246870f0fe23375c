"""A description as MJCF, with every number written in full."""

import xml.etree.ElementTree as ET
from collections.abc import Iterable

import numpy as np

from ...core import rotations
from ...core.matrices import principal_axes
from ..description import Description, Drive, Inertial, Joint, Link, Shape
from ..xml_text import numbers, to_text

VISUAL_GROUP, COLLISION_GROUP = 2, 3  # Viewers show group 2 and hide group 3.
_FAR = 1e9  # Stands in for the open end of a one-sided limit.
# MuJoCo's default constraints give way by a millimetre or so, which a gripper cannot afford.
_STIFF = {"solref": "0.004 1", "solimp": "0.999 0.9999 0.001"}
_STOP = _STIFF | {"solref": "0.004 1.5"}  # Overdamped, so that a joint does not rattle on it.


def write_mjcf(description: Description) -> str:
    root = ET.Element("mujoco")
    ET.SubElement(root, "compiler", angle="radian", autolimits="true")
    meshes: dict[tuple[str, tuple[float, ...]], str] = {}
    assets = ET.SubElement(root, "asset")
    _fill(ET.SubElement(root, "worldbody"), description.world, meshes)
    for (file, scale), name in meshes.items():
        ET.SubElement(assets, "mesh", name=name, file=file, scale=numbers(scale), inertia="shell")
    contact = ET.SubElement(root, "contact")
    for first, second in sorted(description.never_collide):
        ET.SubElement(contact, "exclude", body1=first, body2=second)
    equalities, actuators = ET.SubElement(root, "equality"), ET.SubElement(root, "actuator")
    joints = description.joints()
    for joint in joints.values():
        if joint.mimic:
            leader, multiplier, offset = joint.mimic
            # MuJoCo measures both joints from their reference positions.
            offset += multiplier * joints[leader].reference - joint.reference
            rule = {"joint2": leader, "polycoef": numbers((offset, multiplier, 0, 0, 0))}
            ET.SubElement(equalities, "joint", {"joint1": joint.name, **rule, **_STIFF})
        if joint.drive:
            _actuator(actuators, joint.name, joint.drive)
    return to_text(root)


def write_solids(shapes: Iterable[Shape]) -> str:
    """One body of these shapes, so that MuJoCo works out its mass and inertia."""
    root = ET.Element("mujoco")
    assets = ET.SubElement(root, "asset")
    body = ET.SubElement(ET.SubElement(root, "worldbody"), "body")
    meshes: dict[tuple[str, tuple[float, ...]], str] = {}
    for shape in shapes:
        geom = _geom(body, shape, meshes)
        geom.set("density", repr(shape.density_kgpm3))
    for (file, scale), name in meshes.items():
        ET.SubElement(assets, "mesh", name=name, file=file, scale=numbers(scale), inertia="convex")
    return to_text(root)


def _fill(body: ET.Element, link: Link, meshes: dict[tuple[str, tuple[float, ...]], str]) -> None:
    has_visual = any(not shape.collides for shape in link.shapes)
    for shape in link.shapes:
        hidden = shape.collides and has_visual
        _geom(body, shape, meshes).set("group", str(COLLISION_GROUP if hidden else VISUAL_GROUP))
    for child in link.children:
        xyz, quat = child.pose_in_parent
        element = ET.SubElement(body, "body", name=child.name, pos=numbers(xyz), quat=numbers(quat))
        if child.inertial:
            _inertial(element, child.inertial)
        if child.joint:
            _joint(element, child.joint)
        _fill(element, child, meshes)


def _geom(
    body: ET.Element, shape: Shape, meshes: dict[tuple[str, tuple[float, ...]], str]
) -> ET.Element:
    xyz, quat = shape.pose
    geom = ET.SubElement(
        body, "geom", type=shape.kind, pos=numbers(xyz), quat=numbers(quat), density="0"
    )
    if shape.mesh:
        geom.set("mesh", meshes.setdefault((shape.mesh, shape.size), f"mesh{len(meshes)}"))
    else:
        geom.set("size", numbers(shape.size))
    if not shape.collides:
        geom.attrib |= {"contype": "0", "conaffinity": "0"}
    if shape.rgba:
        geom.set("rgba", numbers(shape.rgba))
    if shape.friction is not None:
        geom.attrib |= {"friction": repr(shape.friction), "priority": "1"}
        geom.set("condim", "3" if shape.friction else "1")
    return geom


def _inertial(body: ET.Element, inertial: Inertial) -> None:
    moments, axes = principal_axes(inertial.tensor_kgm2)
    moments[2] = min(moments[2], moments[0] + moments[1])  # A flat plate, after rounding.
    ET.SubElement(
        body,
        "inertial",
        mass=repr(float(inertial.mass_kg)),
        pos=numbers(inertial.centre_m),
        quat=numbers(rotations.from_matrix(axes)),
        diaginertia=numbers(moments),
    )


def _joint(body: ET.Element, joint: Joint) -> None:
    if joint.kind == "free":
        ET.SubElement(body, "freejoint", {"name": joint.name} if joint.name else {})
        return
    scalars = {"damping": joint.damping, "frictionloss": joint.friction}
    scalars |= {"armature": joint.armature, "ref": joint.reference}
    element = ET.SubElement(body, "joint", {k: numbers([v]) for k, v in scalars.items() if v})
    element.attrib |= {"name": joint.name, "type": joint.kind}
    element.attrib |= {"pos": numbers(joint.anchor_m), "axis": numbers(joint.axis)}
    if joint.limits:
        element.set("range", numbers(np.clip(joint.limits, -_FAR, _FAR)))
        element.attrib |= {f"{key}limit": value for key, value in _STOP.items()}
    if joint.effort:
        element.set("actuatorfrcrange", numbers((-joint.effort, joint.effort)))


def _actuator(actuators: ET.Element, joint: str, drive: Drive) -> None:
    if drive.stiffness:
        bias = (drive.damping * drive.velocity, -drive.stiffness, -drive.damping)
    else:
        bias = (0, 0, -drive.damping)
    gain = numbers([drive.stiffness or drive.damping])
    servo = {"gainprm": gain, "biastype": "affine", "biasprm": numbers(bias)}
    ET.SubElement(actuators, "general", {"name": joint, "joint": joint, **servo})
