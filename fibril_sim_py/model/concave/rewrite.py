"""Rewrites MJCF so that its concave collision meshes collide as convex pieces."""

import xml.etree.ElementTree as ET
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np

from ...core.data.model_source import Finding
from ...core.math import rotations
from ...core.physics.geometry import mesh_vertices
from ...core.physics.lookup import FREE, HINGE, SOLID, WHOLE, plain_name
from ...files.xml import to_text
from ..compiler import Compiler
from ..mjcf.writer import COLLISION_GROUP
from ..resources.assets import Assets
from .cache import pieces_of
from .pieces import FIXED, LINK, MOVING, Accuracy, Pieces
from .surface import Points, dot

# A mesh that exceeds either limit collides as its hull.
MAX_TRIANGLES = 500_000
MAX_PIECES = 20_000
_AS_IT_IS = {"scale": "1 1 1", "refpos": "0 0 0", "refquat": "1 0 0 0", "inertia": "shell"}


class _Candidate(NamedTuple):
    """A mesh geom that may need to be cut up. `label` names it in findings."""

    element: ET.Element
    mesh: str
    accuracy: Accuracy
    label: str


def with_convex_pieces(
    mjcf: str, assets: Assets, is_imported: bool = False
) -> tuple[str, list[Finding]]:
    """Add convex pieces for each concave collision mesh, and give the new MJCF and findings.

    The mesh stays, for its appearance, its mass and rays. Its pieces collide in its place. A
    mechanism is left alone unless it `is_imported`, since one in MJCF is tuned with its hulls.
    """
    if "<mesh" not in mjcf:
        return mjcf, []
    root = ET.fromstring(mjcf)
    findings = list[Finding]()
    with Compiler(assets.files) as compiler:
        spec, elements = _parsed(root, compiler)
        chosen = list(_candidates(spec, elements, is_imported))
        surfaces = _surfaces(spec, {candidate.mesh for candidate in chosen}, compiler)
    parents = {child: parent for parent in root.iter() for child in parent}
    asset = ET.Element("asset")
    meshes = dict[tuple[str, Accuracy], list[str]]()
    for number, (element, mesh, accuracy, label) in enumerate(chosen):
        if (mesh, accuracy) not in meshes:
            pieces = _pieces(surfaces[mesh], accuracy, label, findings)
            meshes[mesh, accuracy] = [_add_mesh(asset, points) for points in pieces.points]
        if meshes[mesh, accuracy]:
            parents[element].extend(_replace(element, meshes[mesh, accuracy], number))
    if not len(asset):
        return mjcf, findings
    root.append(asset)
    return to_text(root), findings


def _parsed(root: ET.Element, compiler: Compiler) -> tuple[mujoco.MjSpec, dict[str, ET.Element]]:
    """Parse MJCF into a spec, whose geoms have their defaults applied.

    Also give the geoms' XML elements, by the temporary names that they have in the spec. Geoms that
    are replicated, or that another element refers to, are not among them.
    """
    referenced = set()
    for element in root.iter():
        if element.tag != "geom":
            for key, value in element.items():
                if "geom" in key or key in ("objname", "refname"):
                    referenced.add(value)
    geoms = [geom for world in root.iter("worldbody") for geom in world.iter("geom")]
    repeated = {geom for group in root.iter("replicate") for geom in group.iter("geom")}
    geoms = [geom for geom in geoms if geom.get("name") not in referenced and geom not in repeated]
    before = [dict(geom.attrib) for geom in geoms]
    for index, geom in enumerate(geoms):
        geom.set("name", f"#{index}")
    text = ET.tostring(root, encoding="unicode")
    for geom, attributes in zip(geoms, before, strict=True):
        geom.attrib = attributes
    return compiler.parse(text), {f"#{index}": geom for index, geom in enumerate(geoms)}


def _candidates(
    spec: mujoco.MjSpec, elements: dict[str, ET.Element], is_imported: bool
) -> Iterator[_Candidate]:
    """Yield the colliding mesh geoms that may be cut up. A wheel is not, since it would rattle."""
    for top in (spec.worldbody, *spec.worldbody.bodies):
        is_world = top is spec.worldbody or top.name == "world"
        bodies = [(top, bool(top.joints))]
        if not is_world:
            for body, moves in bodies:
                bodies += [(child, moves or bool(child.joints)) for child in body.bodies]
        is_mechanism = any(int(j.type) != FREE for body, _ in bodies for j in body.joints)
        for body, moves in bodies:
            for geom in body.geoms:
                element = elements.get(geom.name)
                if element is None or geom.type != mujoco.mjtGeom.mjGEOM_MESH:
                    continue
                name = element.get("name", "")
                collides = geom.contype or geom.conaffinity
                is_link = is_mechanism and not name.endswith(SOLID)
                if collides and (not is_link or (is_imported and not _is_a_wheel(body))):
                    accuracy = LINK if is_link else MOVING if moves else FIXED
                    label = plain_name(name) or ("" if is_world else body.name) or geom.meshname
                    yield _Candidate(element, geom.meshname, accuracy, f'"{label}"')


def _is_a_wheel(body: mujoco.MjsBody) -> bool:
    """Tell whether a body turns without end, and carries no other joint."""
    while not body.joints and body.parent and body.parent.name != "world":
        body = body.parent
    joints = body.find_all(mujoco.mjtObj.mjOBJ_JOINT)
    return (
        len(joints) == len(body.joints) == 1
        and int(joints[0].type) == HINGE
        and not any(joints[0].range)
    )


def _surfaces(spec: mujoco.MjSpec, names: set[str], compiler: Compiler) -> dict[str, Points]:
    """Give the corners of each mesh's faces, scaled, in its geom's frame as that is written."""
    alone = mujoco.MjSpec()
    found = dict.fromkeys(names, np.empty((0, 3, 3)))
    keys = ("name", "file", "content_type", "scale", "refpos", "refquat", "uservert", "userface")
    for mesh in spec.meshes:
        if mesh.name in names and (mesh.file or len(mesh.userface)):
            copy = alone.add_mesh(inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
            for key in keys:
                setattr(copy, key, getattr(mesh, key))
    model = compiler.compile(alone)
    for index in range(model.nmesh):
        points = mesh_vertices(model, index)
        faces = model.mesh_face[model.mesh_faceadr[index] :][: model.mesh_facenum[index]]
        axes = rotations.to_matrix(rotations.quat(model.mesh_quat[index]))
        placed = dot(points[:, np.newaxis].astype(float), axes) + model.mesh_pos[index]
        found[model.mesh(index).name] = placed[faces]
    return found


def _pieces(corners: Points, accuracy: Accuracy, label: str, findings: list[Finding]) -> Pieces:
    """Cut up a mesh unless it is too detailed, and add a finding about the result."""
    no_pieces = Pieces([], 0.0)
    if not len(corners):
        return no_pieces
    if len(corners) <= MAX_TRIANGLES:
        pieces = pieces_of(corners, accuracy, label)
        if len(pieces.points) <= MAX_PIECES:
            text = (
                f"{label} is concave, and collides as {len(pieces.points)} convex pieces, "
                f"within {1000 * pieces.error_m:.2g} mm"
            )
            if pieces.points:
                is_coarse = pieces.error_m > 4 * accuracy.max_m
                findings.append(Finding("warning" if is_coarse else "info", text))
            return pieces
    text = f"{label} is too detailed to be cut up, and collides as its hull; give a simpler mesh"
    findings.append(Finding("warning", text))
    return no_pieces


def _add_mesh(asset: ET.Element, points: Points) -> str:
    name = f"#{len(asset)}"
    vertices = " ".join(f"{value:.8g}" for value in points.ravel().tolist())
    ET.SubElement(asset, "mesh", _AS_IT_IS, name=name, vertex=vertices)
    return name


def _replace(element: ET.Element, meshes: list[str], number: int) -> list[ET.Element]:
    """Turn off a geom's collisions, and give the massless geoms that collide in its place."""
    name = element.get("name", "")
    keys = element.attrib | {"mass": "0", "group": str(COLLISION_GROUP)}
    stem = f"{plain_name(name)}#{number}"
    element.attrib |= {"contype": "0", "conaffinity": "0"}
    element.set("name", name if name.endswith(SOLID) else stem + WHOLE)
    return [
        ET.Element("geom", keys, name=f"{stem}.{index}{SOLID}", mesh=mesh)
        for index, mesh in enumerate(meshes)
    ]
