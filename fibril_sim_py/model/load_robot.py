"""Loads a robot file as a `RobotSource`, detecting the format from the file's content."""

import contextlib
import itertools
import os
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import mujoco

from ..core.data.model_source import Finding, RobotSource
from ..errors import BadInputError
from ..files.reading import MAX_ASSET_BYTES, read_bytes
from ..files.xml import parse_xml, read_xml_text, to_text, without_comments
from .compiler import Compiler
from .description import Description
from .mjcf.reader import flatten
from .mjcf.writer import write_mjcf
from .repair import inertia
from .repair.joints import repair_joints
from .resources.assets import Assets
from .resources.resolver import Resolver
from .sdf.nodes import is_sdf, parse_sdf
from .sdf.reader import read_model
from .urdf import xacro_process
from .urdf.reader import UrdfReader

_USD_MAGIC = (b"#usda", b"PXR-USDC", b"PK\x03\x04")
_MIN_DAMPING_S = 0.002  # Damping over stiffness; below about a step, a stiff drive is unstable.


class FormatError(BadInputError):
    """The file is in a format that is not accepted."""


def load_robot(
    path: Path,
    resolver: Resolver,
    assets: Assets,
    arguments: Mapping[str, str] | None = None,
    text: str | None = None,
    is_trusted: bool = True,
    model: str | None = None,
    is_scenery: bool = False,
) -> RobotSource:
    """Load an MJCF, URDF, SDF, xacro or USD robot, and add the files that it uses to `assets`.

    If `text` is given, it replaces the file's content. Only a trusted file may be xacro or USD,
    because their readers open other files themselves. `model` selects a model of an SDF world.
    """
    start = text.encode() if text else read_bytes(path, MAX_ASSET_BYTES)
    if start.removeprefix(b"\xef\xbb\xbf").startswith(_USD_MAGIC):
        if text or not is_trusted:
            raise FormatError("USD is read only where a manifest or a program names its file")
        with _in_file(path):
            return _imported("usd", _read_usd(path, assets), None, assets)
    text, is_as_written = expanded(path, resolver, arguments or {}, text, is_trusted)
    if is_sdf(text):
        root = parse_sdf(text, path, is_as_written)
        description = read_model(root, model, resolver, assets, is_scenery)
        with _in_file(path):
            return _imported("sdf", description, None, assets)
    if model:
        raise BadInputError(f"{path} is not SDF, so it has no models to choose from")
    robot = parse_xml(text, path)
    if robot.tag == "robot":
        with _in_file(path):
            description = UrdfReader(robot, path, resolver, assets).read()
            return _imported("urdf", description, _for_rviz(robot, path, resolver), assets)
    if robot.tag == "mujoco":
        return _from_mjcf(flatten(path, resolver, assets, text=text))
    raise FormatError(f"{path} starts with <{robot.tag}>; a robot is MJCF, URDF, SDF, xacro or USD")


def expanded(
    path: Path,
    resolver: Resolver,
    arguments: Mapping[str, str],
    text: str | None = None,
    is_trusted: bool = True,
) -> tuple[str, bool]:
    """Give a file's XML after any xacro expansion, and whether it is still as it was written."""
    text = without_comments(text.encode()).decode() if text else read_xml_text(path)
    if not xacro_process.is_xacro(text):
        if arguments:
            raise BadInputError(f"{path} is not xacro, so it takes no xacro_args")
    elif not xacro_process.is_already_expanded(text):
        if not is_trusted:
            raise FormatError("xacro is not expanded for a caller on the graph; send the URDF")
        return xacro_process.expand(path, arguments, resolver), False
    return text, True


@contextlib.contextmanager
def _in_file(path: Path) -> Iterator[None]:
    """Prefix any `BadInputError` with the file's path."""
    try:
        yield
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None


def _from_mjcf(root: ET.Element) -> RobotSource:
    """Wrap an MJCF robot, and remove its floor planes unless a contact pair names them."""
    findings = []
    kinds = _geom_types(root.findall("default"), None)
    for world in root.findall("worldbody"):
        for floor in world.findall("geom"):
            if floor.get("type", kinds.get(floor.get("class", "main"))) != "plane":
                continue
            name = floor.get("name", "/")
            if not any(name in pair.attrib.values() for pair in root.iter("pair")):
                world.remove(floor)
                findings.append(Finding("info", "left out: its floor, since the world has its own"))
    return RobotSource(format="mjcf", mjcf=to_text(root), findings=tuple(findings))


def _geom_types(defaults: list[ET.Element], inherited: str | None) -> dict[str, str | None]:
    """Give the type of geom that each class of defaults sets or inherits."""
    kinds: dict[str, str | None] = {}
    for default in defaults:
        name = default.get("class", "main")
        own = [geom.get("type") for geom in default.findall("geom[@type]")]
        kinds[name] = own[-1] if own else kinds.get(name, inherited)
        kinds |= _geom_types(default.findall("default"), kinds[name])
    return kinds


def _imported(
    kind: Literal["urdf", "usd", "sdf"], description: Description, urdf: str | None, assets: Assets
) -> RobotSource:
    """Repair a description so that MuJoCo can simulate it, and convert it to a `RobotSource`."""
    positions = repair_joints(description)
    joints = description.joints()
    inertia.repair_inertias(description, assets)
    with Compiler(assets.files) as compiler:
        model = compiler.compile(compiler.parse(write_mjcf(description)))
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
        tags_hash=description.tags_hash,
    )


def _read_usd(path: Path, assets: Assets) -> Description:
    try:
        from .usd.reader import UsdReader
    except ModuleNotFoundError:
        raise BadInputError("reading USD needs the usd extra: pip install usd-core") from None
    return UsdReader(path, assets).read()


def _for_rviz(robot: ET.Element, path: Path, resolver: Resolver) -> str:
    """Give the URDF with mesh paths that RViz finds, with or without a sourced workspace."""
    for mesh in robot.iter("mesh"):
        try:
            file = resolver.path(mesh.get("filename", ""), path.parent)
        except (BadInputError, OSError):
            continue  # A visual from an unknown package, which already has its warning.
        mesh.set("filename", f"file://{os.path.realpath(file)}")
    return to_text(robot)


def _exclude_overlaps(
    description: Description, model: mujoco.MjModel, positions: Mapping[str, float]
) -> None:
    """Exclude collisions between links that share a joint, or that overlap as authored."""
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
    pairs = description.never_collide
    description.never_collide = {
        pair
        for pair in pairs
        if "world" not in pair and not (pair[::-1] in pairs and pair[::-1] < pair)
    }


def _tune_drives(description: Description, model: mujoco.MjModel) -> None:
    """Convert acceleration gains to force gains, and add damping to drives that are unstable."""
    for joint in description.joints().values():
        if not (drive := joint.drive):
            continue
        joint_inertia = float(model.dof_M0[model.joint(joint.name).dofadr[0]])
        if drive.per_inertia:
            drive.stiffness *= joint_inertia
            drive.damping *= joint_inertia
        min_damping = drive.stiffness * _MIN_DAMPING_S
        if drive.damping < min_damping and min_damping * _MIN_DAMPING_S > joint_inertia:
            drive.damping = min_damping
            description.warn(f'joint "{joint.name}": its drive gets more damping, to stay stable')
