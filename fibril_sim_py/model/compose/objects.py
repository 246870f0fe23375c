"""Objects: solids and models that stand or lie in the world, with no devices and no tf."""

import xml.etree.ElementTree as ET
from pathlib import Path
from typing import Any, NamedTuple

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
from ..mjcf.writer import write_mjcf
from ..repair import inertia
from ..resources.assets import Assets
from ..resources.resolver import Resolver

_FIXED_RGBA, _LOOSE_RGBA = (0.55, 0.6, 0.68, 1.0), (0.72, 0.53, 0.3, 1.0)
_SOLIDS = {"box": 3, "cylinder": 2, "sphere": 1}


class Placed(NamedTuple):
    """Members of one `group` are geoms of one body, which costs a step far less."""

    id: str
    thing: ObjectSpec
    pose: Transform
    group: str | None = None


def load_object(
    path: Path, resolver: Resolver, assets: Assets, text: str | None = None, is_trusted: bool = True
) -> RobotSource:
    """A mesh, or any file that a robot may be."""
    if text or path.suffix.lower() not in (*SUFFIXES, ".obj"):
        return load_robot(path, resolver, assets, text=text, is_trusted=is_trusted, is_scenery=True)
    description, link = Description(), Link("mesh", joint=Joint("", "free"))
    meshes = MeshReader(resolver, assets, description.tell)
    for collides in (True, False):
        link.shapes += meshes.shapes(path, Shape("mesh", (1.0, 1.0, 1.0), Transform(), collides))
    description.world.children.append(link)
    inertia.mend(description, assets)
    return RobotSource(format="urdf", mjcf=write_mjcf(description), urdf="")


def as_part(source: RobotSource) -> tuple[str, bool]:
    """Its text with no joint to the world, and whether it floats by its own account."""
    root, floating = ET.fromstring(source.mjcf), 0
    root[:] = [child for child in root if child.tag not in ("option", "keyframe", "size")]
    for body in root.iter("body"):
        body.attrib.pop("mocap", None)
        free = [j for j in body if j.tag == "freejoint" or j.get("type") == "free"]
        floating += bool(free)
        body[:] = [child for child in body if child not in free]
    if floating > 1:
        raise BadInputError(f"an object is one thing, and this has {floating} that float")
    return to_text(root), bool(floating) and _has_masses(source)


def findings_as_part(source: RobotSource) -> list[Finding]:
    """One with no masses at all is meant to be fixed, and needs none."""
    return [f for f in source.findings if _has_masses(source) or inertia.NO_MASS not in f.message]


def _has_masses(source: RobotSource) -> bool:
    if source.urdf is None:
        return True
    declared = parse_xml(source.urdf or "<robot/>", "its URDF").findall("link/inertial/mass")
    return any(float(mass.get("value", 0)) for mass in declared)


def add_object(spec: Any, compiler: Compiler, placed: Placed, prefix: str | None = None) -> None:
    """After all that is there, so that no id changes."""
    name, thing, (xyz_m, turn), group = placed
    try:
        with compiler.reporting():
            if group:
                if not (body := spec.body(group)):
                    body = spec.worldbody.add_body(name=group)
                    body.add_site(name=GROUP + group, rgba=(0, 0, 0, 0))
                geom = _add_solid(spec, body, thing)
                geom.name, geom.pos, geom.quat = name, xyz_m, turn
                return
            body = spec.worldbody.add_body(name=name, pos=xyz_m, quat=turn)
            if thing.floats:
                body.add_freejoint()
            if thing.solid:
                _add_solid(spec, body, thing)
            else:
                spec.attach(
                    _model(spec, compiler, thing),
                    prefix=prefix or f"{name}/",
                    frame=body.add_frame(),
                )
    except BadInputError as error:
        raise BadInputError(f'object "{name}": {error}') from None


def _add_solid(spec: Any, body: Any, thing: ObjectSpec) -> Any:
    if len(thing.size) != _SOLIDS[str(thing.solid)]:
        raise BadInputError(f"a {thing.solid} has another number of sizes")
    geom = body.add_geom(
        type=getattr(mujoco.mjtGeom, f"mjGEOM_{str(thing.solid).upper()}"),
        size=(*thing.size, 0, 0)[:3],
        rgba=thing.rgba or (_LOOSE_RGBA if thing.floats else _FIXED_RGBA),
        mass=thing.mass_kg or 1.0,
    )
    # It has taken the world's defaults, which may be meant for other things.
    geom.contype, geom.conaffinity, geom.group, geom.material, geom.meshname = 1, 1, 0, "", ""
    geom.pos, geom.quat = Transform()
    if thing.friction is not None:
        geom.condim = 3
        set_friction(spec, geom, thing.friction)
    return geom


def _model(spec: Any, compiler: Compiler, thing: ObjectSpec) -> Any:
    child = compiler.parse(thing.mjcf)
    if thing.mass_kg:
        alone = compiler.compile(child)
        if not (total_kg := alone.body_subtreemass[0]):
            raise BadInputError("it has no body with a shape or a mass, for mass_kg to go to")
        for body in child.bodies[1:]:
            own, scale = alone.body(body.id), thing.mass_kg / total_kg
            body.explicitinertial, body.fullinertia = True, [float("nan")] * 6
            body.mass, body.inertia = scale * own.mass[0], scale * own.inertia
            body.ipos, body.iquat = own.ipos, own.iquat
    for geom in child.geoms:
        geom.rgba = thing.rgba or geom.rgba
        if thing.friction is not None:
            set_friction(spec, geom, thing.friction)
    return child


def set_friction(world: Any, geom: Any, coefficient: float) -> None:
    takes_the_lesser = world.option.fricmix == mujoco.mjtFricMix.mjFRICMIX_MIN
    geom.friction[0], geom.condim = coefficient, max(3, geom.condim) if coefficient else 1
    # Without priority, a surface that is left at 1 would have the say.
    geom.priority = 0 if takes_the_lesser and 0 < coefficient < 1 else 1
