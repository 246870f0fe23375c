"""A robot file of any format, known by its content, as a `RobotSource`."""

import itertools
import math
import os
import xml.etree.ElementTree as ET
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import mujoco

from ..core.errors import BadInputError, unknown
from ..core.source import Finding, RobotSource
from . import masses
from .assets import Assets
from .compiler import Compiler
from .description import DEEPEST_CHAIN, Description, Joint
from .files import MOST_ASSET_BYTES, read_bytes
from .mjcf.reader import flatten
from .mjcf.writer import write_mjcf
from .packages import Resolver
from .urdf import xacro_process
from .urdf.reader import UrdfReader
from .xml_text import parse_xml, read_xml_text, to_text, without_declaration

_USD_MAGIC = (b"#usda", b"PXR-USDC", b"PK\x03\x04")
_ONE_AXIS = ("hinge", "slide")
_MIMIC_SLACK = 1e-4  # In rad or m. Less is the rounding of a limit.
_LEAST_DAMPING_S = 0.002  # Damping over stiffness; below about a step, a stiff drive is unstable.


class FormatError(BadInputError):
    """A file in a format that is not taken."""


def load_robot(
    path: Path,
    resolver: Resolver,
    assets: Assets,
    arguments: Mapping[str, str] | None = None,
    text: str | None = None,
    is_trusted: bool = True,
) -> RobotSource:
    """`text` stands in for the file's content. Only a trusted one may be xacro or USD, whose
    readers open files of their own accord."""
    start = text.encode() if text else read_bytes(path, MOST_ASSET_BYTES)
    if start.removeprefix(b"\xef\xbb\xbf").startswith(_USD_MAGIC):
        if text or not is_trusted:
            raise FormatError("USD is read only where a manifest or a program names its file")
        return _imported(path, "usd", None, resolver, assets)
    text = without_declaration(text) if text else read_xml_text(path)
    if xacro_process.is_xacro(text):
        if not xacro_process.is_already_expanded(text):
            if not is_trusted:
                raise FormatError("xacro is not expanded for a caller on the graph; send the URDF")
            text = xacro_process.expand(path, arguments or {}, resolver)
    elif arguments:
        raise BadInputError(f"{path} is not xacro, so it takes no xacro_args")
    tag = parse_xml(text, path).tag
    if tag == "robot":
        return _imported(path, "urdf", text, resolver, assets)
    if tag == "mujoco":
        return _from_mjcf(flatten(path, resolver, assets, text=text))
    raise FormatError(f"{path} starts with <{tag}>; a robot is MJCF, URDF, xacro or USD")


def _from_mjcf(root: ET.Element) -> RobotSource:
    findings = []
    for world in root.findall("worldbody"):
        for floor in world.findall("geom[@type='plane']"):
            if not any(
                floor.get("name", "/") in pair.attrib.values() for pair in root.iter("pair")
            ):
                world.remove(floor)
                findings.append(Finding("info", "left out: its floor, since the world has its own"))
    return RobotSource(format="mjcf", mjcf=to_text(root), findings=tuple(findings))


def _imported(
    path: Path, kind: Literal["urdf", "usd"], urdf: str | None, resolver: Resolver, assets: Assets
) -> RobotSource:
    try:
        if urdf is None:
            description = _read_usd(path, assets)
        else:
            robot = parse_xml(urdf, path)
            description = UrdfReader(robot, path, resolver, assets).read()
            urdf = _for_rviz(robot, path, resolver)
        _check_depth(description)
        joints = description.joints()
        for joint in joints.values():
            _check_joint(joint, joints, description)
        for joint in joints.values():
            _free_follower(joint, joints, description)
        positions = {name: _initial_position(joint, joints) for name, joint in joints.items()}
        positions = {n: q for n, q in positions.items() if q != joints[n].reference}
        masses.mend(description, assets)
        with Compiler(assets.files) as compiler:
            model = compiler.compile(compiler.parse(write_mjcf(description)))
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None
    _exclude_overlaps(description, model, positions)
    _tune_drives(description, model)
    drives = {name: joint.drive for name, joint in joints.items() if joint.drive}
    return RobotSource(
        format=kind,
        mjcf=write_mjcf(description),
        urdf=urdf,
        velocity_limits={n: j.velocity for n, j in joints.items() if j.velocity},
        ramp_limits={n: j.ramp for n, j in joints.items() if j.ramp},
        joint_frame_axes={n: j.joint_frame_axis for n, j in joints.items() if j.joint_frame_axis},
        initial_positions=positions,
        initial_controls={n: d.position if d.stiffness else d.velocity for n, d in drives.items()},
        findings=tuple(dict.fromkeys(description.findings)),
    )


def _read_usd(path: Path, assets: Assets) -> Description:
    try:
        from .usd.reader import UsdReader
    except ModuleNotFoundError:
        raise BadInputError("reading USD needs the usd extra: pip install usd-core") from None
    return UsdReader(path, assets).read()


def _for_rviz(robot: ET.Element, path: Path, resolver: Resolver) -> str:
    """The URDF with each mesh at a path that RViz finds, with or without a sourced workspace."""
    for mesh in robot.iter("mesh"):
        try:
            file = resolver.path(mesh.get("filename", ""), path.parent)
        except (BadInputError, OSError):
            continue  # A visual from an unknown package, which already has its warning.
        mesh.set("filename", f"file://{os.path.realpath(file)}")
    return to_text(robot)


def _check_depth(description: Description) -> None:
    level = [description.world]
    for _ in range(DEEPEST_CHAIN + 1):
        level = [child for link in level for child in link.children]
    if level:
        raise BadInputError(f"a chain of links is longer than the limit of {DEEPEST_CHAIN}")


def _check_joint(joint: Joint, joints: Mapping[str, Joint], description: Description) -> None:
    if joint.limits:
        lower, upper = joint.limits
        if lower > upper:
            raise BadInputError(f'joint "{joint.name}": its lower limit is above its upper limit')
        if lower == math.inf or upper == -math.inf:
            raise BadInputError(f'joint "{joint.name}": no position is within its limits')
        if lower == upper:
            description.warn(f'joint "{joint.name}" is locked: both its limits are {lower:g}')
            joint.limits = (lower, upper + 1e-9)
        elif math.isinf(lower) and math.isinf(upper):
            joint.limits = None
    chain = [joint]
    while mimic := chain[-1].mimic:
        if mimic[0] not in joints or joints[mimic[0]].kind not in _ONE_AXIS:
            moving = [name for name, other in joints.items() if other.kind in _ONE_AXIS]
            cause = unknown("joint", mimic[0], moving)
            raise BadInputError(f'joint "{joint.name}" mimics an {cause}')
        if joints[mimic[0]] in chain or len(chain) > DEEPEST_CHAIN:
            raise BadInputError(f'joint "{joint.name}" mimics itself, through "{chain[-1].name}"')
        chain.append(joints[mimic[0]])


def _reach(joint: Joint, joints: Mapping[str, Joint]) -> tuple[float, float]:
    """The positions that a joint can take, or that its mimic rule can give it."""
    if not joint.mimic:
        return joint.limits or (-math.inf, math.inf)
    leader, multiplier, offset = joint.mimic
    if not multiplier:
        return offset, offset
    ends = [multiplier * end + offset for end in _reach(joints[leader], joints)]
    return min(ends), max(ends)


def _free_follower(joint: Joint, joints: Mapping[str, Joint], description: Description) -> None:
    """A follower's limits would otherwise stop its leader."""
    if not (joint.mimic and joint.limits):
        return
    (lower, upper), (lowest, highest) = joint.limits, _reach(joint, joints)
    if max(lower - lowest, highest - upper) > _MIMIC_SLACK:
        description.warn(
            f'joint "{joint.name}": its limits, {lower:g} to {upper:g}, contradict its mimic rule, '
            f'by which "{joint.mimic[0]}" takes it from {lowest + 0:g} to {highest + 0:g}; '
            "the rule wins"
        )
        is_endless = math.isinf(lowest) and math.isinf(highest)
        joint.limits = None if is_endless else (min(lower, lowest), max(upper, highest))


def _initial_position(joint: Joint, joints: Mapping[str, Joint]) -> float:
    """Within its limits and obeying its mimic rule, so that nothing snaps at the first step."""
    if joint.mimic:
        leader, multiplier, offset = joint.mimic
        return multiplier * _initial_position(joints[leader], joints) + offset
    lower, upper = joint.limits or (-math.inf, math.inf)
    return min(max(joint.reference, lower), upper)


def _exclude_overlaps(description: Description, model: Any, positions: Mapping[str, float]) -> None:
    """Links that share a joint, or overlap as authored, do not collide."""
    for parent in description.world.walk():
        if parent.joint or parent is description.world:
            group = parent.welded()
            solid = [link.name for link in group if any(s.collides for s in link.shapes)]
            for child in (c for link in group for c in link.children):
                if child.joint and child.joint.kind != "free":
                    below = [p.name for p in child.welded() if any(s.collides for s in p.shapes)]
                    description.never_collide.update(itertools.product(solid, below))
    data = mujoco.MjData(model)
    for name, position in positions.items():
        data.joint(name).qpos = position
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    for pair in model.geom_bodyid[data.contact.geom[data.contact.dist < 0]].tolist():
        first, second = (model.body(body).name for body in pair)
        if not {(first, second), (second, first)} & description.never_collide:
            description.never_collide.add((first, second))
            description.tell(f'links "{first}" and "{second}" overlap, so they never collide')
    # Excluding the world itself would let the link fall through the floor that it is put on.
    description.never_collide = {p for p in description.never_collide if "world" not in p}


def _tune_drives(description: Description, model: Any) -> None:
    for joint in description.joints().values():
        if not (drive := joint.drive):
            continue
        inertia = float(model.dof_M0[model.joint(joint.name).dofadr[0]])
        if drive.per_inertia:
            drive.stiffness, drive.damping = drive.stiffness * inertia, drive.damping * inertia
        least = drive.stiffness * _LEAST_DAMPING_S
        if drive.damping < least and least * _LEAST_DAMPING_S > inertia:
            drive.damping = least
            description.warn(f'joint "{joint.name}": its drive gets more damping, to stay stable')
