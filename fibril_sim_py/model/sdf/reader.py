"""Reads SDF into the description of a robot or an object, or into the MJCF of a world."""

import math
import xml.etree.ElementTree as ET
from collections.abc import Collection
from typing import NamedTuple

from ...core.data.geodesy import Geodetic
from ...core.data.model_source import Finding
from ...core.math import rotations
from ...core.math.rotations import Transform
from ...files.xml import numbers, to_text
from ..description import Description, Link, Shape
from ..mjcf.writer import write_mjcf
from ..repair import inertia
from ..repair.joints import repair_joints
from ..resources.assets import Assets
from ..resources.resolver import Resolver
from .attachments import of_sdf, tags_hash
from .contents import Contents
from .frames import Frame, Scope
from .links import LinkReader
from .nodes import Node
from .tree import Trees
from .unread import unread_findings

MAX_LIGHTS = 7  # OpenGL has eight, and one is the viewer's own.
_PERSON = Shape("cylinder", (0.2, 0.85), Transform((0, 0, 0.85)), True, rgba=(0.9, 0.5, 0.1, 1))
_HIP_M = 1.0  # The height at which Gazebo's walking skins have their origin.


class World(NamedTuple):
    """A loaded world: its MJCF, the findings about it, and its place on the Earth if it has one."""

    mjcf: str
    findings: tuple[Finding, ...]
    geodetic: Geodetic | None = None
    tags_hash: str = ""


def read_model(
    root: Node, name: str | None, resolver: Resolver, assets: Assets, is_scenery: bool
) -> Description:
    contents = Contents(root, resolver)
    description = Description()
    model = contents.one(name)
    reader = LinkReader(contents, description, resolver, assets, is_scenery)
    Trees(contents, description, reader, model.prefix).add_models([model])
    if not description.world.children:
        raise root.error("its model has no <link>")
    if not contents.is_a_world:
        description.findings += contents.findings
    description.findings += of_sdf(contents, [model]).findings()
    description.findings += unread_findings(contents.nodes_of([model]))
    description.tags_hash = tags_hash(contents)
    return description


def read_world(root: Node, without: Collection[str], resolver: Resolver, assets: Assets) -> World:
    contents = Contents(root, resolver)
    description = Description()
    models = contents.models_except(without)
    world = contents.world
    reader = LinkReader(contents, description, resolver, assets, is_scenery=True)
    Trees(contents, description, reader).add_models(models)
    for actor in contents.actors.values():
        description.world.children.append(_actor(actor, contents, reader))
        description.tell(f'actor "{actor.name}" stands still, until `fibril-sim import` moves it')
    with root.locating_errors():
        repair_joints(description)
        inertia.repair_inertias(description, assets)
    mjcf = ET.fromstring(write_mjcf(description))
    mjcf.set("model", "fibril_sim world")
    gravity = world.part("gravity", "physics/gravity").numbers(".", 0, 0, -9.8)
    ET.SubElement(mjcf, "option", timestep=repr(timestep_s(world)), gravity=numbers(gravity))
    _add_lighting(mjcf, contents, description)
    # `fibril-sim import` reads these.
    world.ignore(
        "magnetic_field",
        "physics/real_time_factor",
        "physics/real_time_update_rate",
        "actor/script",
    )
    geodetic = geodetic_of(world, description)
    attached = of_sdf(contents, [contents.scope, *models]).findings()
    left = unread_findings([world, *contents.nodes_of(models)])
    findings = dict.fromkeys([*contents.findings, *description.findings, *attached, *left])
    return World(to_text(mjcf), tuple(findings), geodetic, tags_hash(contents))


def physics_of(world: Node) -> Node:
    """Give a world's default `<physics>` profile, or else its first, or else an empty one."""
    profiles = world.children("physics")
    chosen = [node for node in profiles if node.is_set("default")]
    return chosen[0] if chosen else world.part("physics")


def timestep_s(world: Node) -> float:
    step_s = physics_of(world).number("max_step_size", 0.001)
    if not 1e-6 <= step_s <= 1:
        raise physics_of(world).error("<max_step_size> must be between 1e-6 and 1 s")
    return step_s


def geodetic_of(world: Node, description: Description) -> Geodetic | None:
    """Read a world's `<spherical_coordinates>`, if it has them."""
    if not (node := world.child("spherical_coordinates")):
        return None
    for tag, supported in (("surface_model", "EARTH_WGS84"), ("world_frame_orientation", "ENU")):
        if node.text(tag) not in ("", supported):
            description.warn(f"left out: <{tag}> {node.text(tag)}; it is {supported} here")
    latitude = node.number("latitude_deg")
    longitude = node.number("longitude_deg")
    altitude_m = node.number("elevation")
    if abs(latitude) > 90 or abs(longitude) > 360 or abs(altitude_m) > 1e6:
        raise node.error("that is no place on the Earth")
    return Geodetic(
        latitude_deg=latitude,
        longitude_deg=longitude,
        altitude_m=altitude_m,
        heading_rad=math.radians(node.number("heading_deg")),
    )


def standing(actor: Node, pose: Transform) -> Transform:
    """Give the pose of an actor's body. One with no links is a person, upright at their feet."""
    if actor.child("link"):
        return pose
    x, y, z = pose.xyz_m
    return Transform(
        (x, y, z if z < _HIP_M / 2 else max(0.0, z - 1.25 * _HIP_M)),
        rotations.from_yaw(pose.yaw_rad),
    )


def _actor(frame: Frame, contents: Contents, reader: LinkReader) -> Link:
    """Build an actor's mocap body from its links or, if it has none, as a person-sized cylinder."""
    body = Link(frame.name, standing(frame.node, contents.graph.in_world(frame)), is_mocap=True)
    for node in frame.node.children("link"):
        own = Frame(node.name, node, Scope(), node.pose()[0], "")
        link = reader.link(own, f"{frame.name}::{node.name}", is_fixed=False)
        body.children.append(link)
        link.pose_in_parent = own.pose
    if not body.children:
        body.shapes.append(_PERSON)
    return body


def _add_lighting(mjcf: ET.Element, contents: Contents, description: Description) -> None:
    """Add the world's ambient light, sky and lights to the MJCF."""
    scene = contents.world.part("scene")
    graph = contents.graph
    ambient = [min(v, 0.6) for v in (scene.color("ambient") or (0.4, 0.4, 0.4))[:3]]
    lights = [(frame.node, graph.in_world(frame)) for frame in contents.lights]
    lights += [
        (node, graph.in_world(link) @ graph.in_link(node, link))
        for link in graph.links.values()
        for node in link.node.children("light")
    ]
    lights = [(node, pose) for node, pose in lights if node.flag("light_on", True)]
    lights.sort(key=lambda light: light[0].attribute("type") != "directional")
    headlight = {"ambient": numbers(ambient), "diffuse": numbers([0.15 if lights else 0.4] * 3)}
    ET.SubElement(ET.SubElement(mjcf, "visual"), "headlight", headlight)
    sky = numbers((scene.color("background") or (0.7, 0.7, 0.7))[:3])
    keys = {"type": "skybox", "builtin": "flat", "width": "8", "height": "8"}
    ET.SubElement(ET.SubElement(mjcf, "asset"), "texture", keys, rgb1=sky, rgb2=sky)
    body = ET.SubElement(mjcf, "worldbody")
    for node, pose in lights[:MAX_LIGHTS]:
        ET.SubElement(body, "light", _light_attributes(node, pose))
    for node, _ in lights[MAX_LIGHTS:]:
        description.tell(f'left out: light "{node.name}", since {MAX_LIGHTS} are the limit')


def _light_attributes(node: Node, pose: Transform) -> dict[str, str]:
    kind = node.attribute("type")
    strength = 0.7 * node.number("intensity", 1.0)
    direction = node.vector("direction", 0, 0, -1)
    keys = {
        "pos": numbers(pose.xyz_m),
        "dir": numbers(
            rotations.rotate(pose.quat_wxyz, direction if any(direction) else (0, 0, -1))
        ),
        "diffuse": numbers(v * strength for v in (node.color("diffuse") or (1, 1, 1))[:3]),
        "specular": "0 0 0",
        "castshadow": str(kind != "point" and node.flag("cast_shadows")).lower(),
    }
    if kind == "directional":
        return keys | {"directional": "true"}
    terms = [node.number(f"attenuation/{tag}") for tag in ("constant", "linear", "quadratic")]
    half_angle_deg = min(math.degrees(node.number("spot/outer_angle", 1.0)) / 2, 90)
    keys |= {"attenuation": numbers([max(terms[0], 1.0), *terms[1:]]), "exponent": "0"}
    return keys | {"cutoff": repr(half_angle_deg) if kind == "spot" else "180"}
