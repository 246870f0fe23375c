"""Finds things in a compiled model that are legal, but probably not what its author meant."""

import math
from collections.abc import Collection, Iterator

import mujoco
import numpy as np

from ...core.data.model_source import Finding
from ...core.math import rotations
from ...core.physics.geometry import mesh_vertices
from ...core.physics.lookup import HINGE, SLIDE
from ...core.raycast.ray_fan import collides

_NOT_A_ROLLING_WHEEL = ("steer", "swivel", "suspension", "pivot", "drop", "rocker")
_SHEET_M = 0.002  # A hull that is thinner than this has no room for a hollow.
_SMALLEST_ROBOT_M = 0.005
_LARGEST_ROBOT_M = 30.0


def examine(model: mujoco.MjModel, bodies: Collection[int], prefix: str = "") -> list[Finding]:
    """Warn of suspicious joint limits, concave collision meshes and sizes among these bodies."""

    def body_name(body: int) -> str:
        return str(model.body(body).name.removeprefix(prefix)) or f"body {body}"

    messages = []
    is_own = np.zeros(model.nbody, bool)
    is_own[list(bodies)] = True
    for joint in np.flatnonzero(is_own[model.jnt_bodyid] & model.jnt_limited).tolist():
        name = model.joint(joint).name.removeprefix(prefix)
        child = body_name(model.jnt_bodyid[joint])
        messages += [f'joint "{name}": {m}' for m in _of_limits(model, joint, name, child)]
    meshes: dict[int, bool] = {}
    concave: dict[str, None] = {}
    is_mesh = model.geom_type == int(mujoco.mjtGeom.mjGEOM_MESH)
    for geom in np.flatnonzero(collides(model) & is_mesh & is_own[model.geom_bodyid]):
        body = model.geom_bodyid[geom]
        mesh = model.geom_dataid[geom]
        if mesh not in meshes:
            meshes[mesh] = _is_concave(model, mesh)
        if meshes[mesh]:
            concave[f'"{body_name(body)}"'] = None
    if concave:
        messages.append(
            f"a concave collision mesh in {', '.join(concave)}: MuJoCo collides with its convex "
            "hull; where the hollows matter, split it into convex parts"
        )
    for root in {model.body_rootid[b] for b in bodies if model.body_dofnum[b]}:
        radii = model.geom_rbound[(model.body_rootid == root)[model.geom_bodyid]]
        if not len(radii):
            continue
        size_m = 2 * radii.max()
        if not _SMALLEST_ROBOT_M <= size_m <= _LARGEST_ROBOT_M:
            messages.append(
                f'the largest part of "{body_name(root)}" is {size_m:.3g} m across; '
                "check the length unit and each mesh's scale"
            )
    return [Finding("warning", message) for message in dict.fromkeys(messages)]


def _of_limits(model: mujoco.MjModel, joint: int, name: str, child: str) -> Iterator[str]:
    """Yield a warning if a joint's limits seem to be in the wrong unit, or would stop a wheel."""
    lower, upper = model.jnt_range[joint]
    reach = max((abs(end) for end in (lower, upper) if abs(end) < 1e6), default=0.0)
    if model.jnt_type[joint] == HINGE:
        if 4 * math.pi + 0.01 < reach <= 720:
            yield (
                f"its limits, {lower:g} to {upper:g} rad, look like degrees; "
                f"{reach:g} deg is {math.radians(reach):.4f} rad"
            )
        words = f"{name} {child}".lower()
        is_wheel = "wheel" in words and not any(word in words for word in _NOT_A_ROLLING_WHEEL)
        if is_wheel and upper - lower > 1e-6 and reach and _is_level(model, joint):
            yield f"a wheel with limits stops rolling at {lower:g} and {upper:g} rad"
    elif model.jnt_type[joint] == SLIDE and reach >= 20:
        yield f"its limits, {lower:g} to {upper:g} m, look like centimetres or millimetres"


def _is_level(model: mujoco.MjModel, joint: int) -> bool:
    """Tell whether a joint's axis is near horizontal as drawn. A vertical axis steers."""
    axis = rotations.vec3(model.jnt_axis[joint])
    body = model.jnt_bodyid[joint]
    while body:
        axis = rotations.rotate(rotations.quat(model.body_quat[body]), axis)
        body = model.body_parentid[body]
    return abs(axis[2]) < 0.7


def _is_concave(model: mujoco.MjModel, mesh: int) -> bool:
    """Tell whether a mesh fills little of its hull, or leaves much of the hull's surface open."""
    if (start := model.mesh_graphadr[mesh]) < 0:
        return False
    points = mesh_vertices(model, mesh).astype(float)
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    hull_points, hull_faces = model.mesh_graph[start : start + 2]
    hull = model.mesh_graph[start + 2 + 3 * hull_points + 3 * hull_faces :][: 3 * hull_faces]

    def volume_and_area(triangles: np.ndarray) -> tuple[float, float]:
        a, b, c = points[triangles].transpose(1, 0, 2)
        normals = np.cross(b - a, c - a)
        return abs(np.sum(a * normals)) / 6, np.linalg.norm(normals, axis=1).sum() / 2

    volume, area = volume_and_area(faces)
    hull_volume, hull_area = volume_and_area(hull.reshape(-1, 3))
    is_sheet = hull_volume < hull_area * _SHEET_M / 2
    return (volume < 0.7 * hull_volume and not is_sheet) or area < 0.9 * hull_area
