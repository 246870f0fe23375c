"""Adds objects to the world. An object is a solid or a model that has no devices and no tf."""

import xml.etree.ElementTree as ET
from pathlib import Path
from typing import NamedTuple

import mujoco

from ...core.data.events import ObjectSpec
from ...core.data.model_source import Finding, RobotSource
from ...core.math.rotations import Transform
from ...core.physics.lookup import GROUP
from ...errors import BadInputError
from ...files.xml import parse_xml, to_text
from ..compiler import Compiler
from ..description import Description, Joint, Link, Shape
from ..load_robot import load_robot
from ..meshes.reader import SUFFIXES, MeshReader
from ..mjcf.editing import fix_masses
from ..mjcf.writer import write_mjcf
from ..repair import inertia
from ..resources.assets import Assets
from ..resources.resolver import Resolver

_FIXED_RGBA = (0.55, 0.6, 0.68, 1.0)
_LOOSE_RGBA = (0.72, 0.53, 0.3, 1.0)
_SIZE_COUNTS = {"box": 3, "cylinder": 2, "sphere": 1}


class Placed(NamedTuple):
    """An object with its id and pose.

    The members of one `group` are geoms of one body, which makes a step far cheaper.
    """

    id: str
    thing: ObjectSpec
    pose: Transform
    group: str | None = None


def load_object(
    path: Path, resolver: Resolver, assets: Assets, text: str | None = None, is_trusted: bool = True
) -> RobotSource:
    """Load an object from a mesh file, or from any format that a robot may have."""
    if text or path.suffix.lower() not in (*SUFFIXES, ".obj"):
        return load_robot(path, resolver, assets, text=text, is_trusted=is_trusted, is_scenery=True)
    description = Description()
    link = Link("mesh", joint=Joint("", "free"))
    meshes = MeshReader(resolver, assets, description.tell)
    for collides in (True, False):
        link.shapes += meshes.shapes(path, Shape("mesh", (1.0, 1.0, 1.0), Transform(), collides))
    description.world.children.append(link)
    inertia.repair_inertias(description, assets)
    return RobotSource(format="urdf", mjcf=write_mjcf(description), urdf="")


def as_part(source: RobotSource) -> tuple[str, bool]:
    """Give a model's MJCF with no joint to the world, and whether its file makes it float."""
    root = ET.fromstring(source.mjcf)
    floating = 0
    root[:] = [child for child in root if child.tag not in ("option", "keyframe", "size")]
    for body in root.iter("body"):
        body.attrib.pop("mocap", None)
        free = [j for j in body if j.tag == "freejoint" or j.get("type") == "free"]
        if free:
            floating += 1
        body[:] = [child for child in body if child not in free]
    if floating > 1:
        raise BadInputError(f"an object is one thing, and this has {floating} that float")
    return to_text(root), bool(floating) and _has_masses(source)


def findings_as_part(source: RobotSource) -> list[Finding]:
    """Give the findings that apply when a model is used as an object.

    A model with no masses at all is meant to be fixed, so it gets no warnings about mass.
    """
    return [f for f in source.findings if _has_masses(source) or inertia.NO_MASS not in f.message]


def _has_masses(source: RobotSource) -> bool:
    """Tell whether a model declares any mass. One that has no URDF counts as declaring it."""
    if source.urdf is None:
        return True
    declared = parse_xml(source.urdf or "<robot/>", "its URDF").findall("link/inertial/mass")
    return any(float(mass.get("value", 0)) for mass in declared)


def add_object(
    spec: mujoco.MjSpec, compiler: Compiler, placed: Placed, prefix: str | None = None
) -> None:
    """Add an object to the spec after all that is there already, so that no id changes."""
    name, thing, (xyz_m, quat_wxyz), group = placed
    try:
        with compiler.reporting():
            if group:
                if not (body := spec.body(group)):
                    body = spec.worldbody.add_body(name=group)
                    body.add_site(name=GROUP + group, rgba=(0, 0, 0, 0))
                geom = _add_solid(spec, body, thing)
                geom.name = name
                geom.pos = xyz_m
                geom.quat = quat_wxyz
                return
            body = spec.worldbody.add_body(name=name, pos=xyz_m, quat=quat_wxyz)
            if thing.floats:
                body.add_freejoint()
            if thing.solid:
                _add_solid(spec, body, thing)
            else:
                spec.attach(
                    _object_spec(spec, compiler, thing),
                    prefix=prefix or f"{name}/",
                    frame=body.add_frame(),
                )
    except BadInputError as error:
        raise BadInputError(f'object "{name}": {error}') from None


def _add_solid(spec: mujoco.MjSpec, body: mujoco.MjsBody, thing: ObjectSpec) -> mujoco.MjsGeom:
    if len(thing.size) != _SIZE_COUNTS[str(thing.solid)]:
        raise BadInputError(f"a {thing.solid} has another number of sizes")
    geom = body.add_geom(
        type=getattr(mujoco.mjtGeom, f"mjGEOM_{str(thing.solid).upper()}"),
        size=(*thing.size, 0, 0)[:3],
        rgba=thing.rgba or (_LOOSE_RGBA if thing.floats else _FIXED_RGBA),
        mass=thing.mass_kg or 1.0,
    )
    # It has taken the world's defaults, which may be meant for other things.
    geom.contype = 1
    geom.conaffinity = 1
    geom.group = 0
    geom.material = ""
    geom.meshname = ""
    geom.pos, geom.quat = Transform()
    if thing.friction is not None:
        geom.condim = 3
        set_friction(spec, geom, thing.friction)
    return geom


def _object_spec(spec: mujoco.MjSpec, compiler: Compiler, thing: ObjectSpec) -> mujoco.MjSpec:
    """Parse an object's MJCF, and apply the object's mass, colour and friction to it."""
    child = compiler.parse(thing.mjcf)
    if thing.mass_kg:
        alone = compiler.compile(child)
        if not (total_kg := alone.body_subtreemass[0]):
            raise BadInputError("it has no body with a shape or a mass, for mass_kg to go to")
        fix_masses(child, alone, thing.mass_kg / total_kg)
    for geom in child.geoms:
        geom.rgba = thing.rgba or geom.rgba
        if thing.friction is not None:
            set_friction(spec, geom, thing.friction)
    return child


def set_friction(world: mujoco.MjSpec, geom: mujoco.MjsGeom, coefficient: float) -> None:
    """Set a geom's sliding friction, with the priority that makes it apply in its contacts."""
    takes_the_lesser = world.option.fricmix == mujoco.mjtFricMix.mjFRICMIX_MIN
    geom.friction[0] = coefficient
    geom.condim = max(3, geom.condim) if coefficient else 1
    # Without priority, a surface that is left at 1 would decide the friction.
    geom.priority = 0 if takes_the_lesser and 0 < coefficient < 1 else 1
