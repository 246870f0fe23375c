"""Computes a rigid body's mass properties by the rules of OpenUSD's `ComputeMassProperties`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pxr import Usd, UsdPhysics

from ...core.math import rotations
from ...core.math.linalg import product
from ...core.math.rotations import Transform
from ...errors import BadInputError
from ..description import Inertial, Shape
from ..repair import inertia
from ..resources.assets import Assets
from .shapes import Space, to_quat

_MIN_MASS_KG = 1e-15
_KEYS = ("mass", "density", "centerOfMass", "diagonalInertia", "principalAxes")


class _Authored(NamedTuple):
    """The values of a prim's MassAPI, in SI and in the link's frame. Zero or None means unset."""

    mass_kg: float = 0.0
    density_kgpm3: float = 0.0
    centre_m: rotations.Vec3 | None = None
    tensor_kgm2: np.ndarray | None = None


def has_mass_without_the_api(prim: Usd.Prim) -> bool:
    attributes = (prim.GetAttribute(f"physics:{key}") for key in _KEYS)
    return not prim.HasAPI(UsdPhysics.MassAPI) and any(
        a.HasAuthoredValue() for a in attributes if a
    )


def of_body(
    prim: Usd.Prim,
    colliders: Sequence[tuple[Usd.Prim, Shape]],
    pose: Transform,
    space: Space,
    assets: Assets,
) -> Inertial | None:
    """Compute a body's inertial from its colliders and MassAPI. `pose` is the link's world pose."""
    body = _authored(prim, pose, space)
    parts = []
    for collider, shape in colliders:
        own = _Authored() if collider == prim else _authored(collider, pose, space)
        shape.density_kgpm3 = own.density_kgpm3 or body.density_kgpm3 or shape.density_kgpm3
        parts.append(_overridden(inertia.of_shapes([shape], assets), own))
    if parts:
        return _overridden(_combined(parts), body)
    if not body.mass_kg:
        return None
    ball = np.eye(3) * 0.4 * body.mass_kg * 0.1**2
    return _overridden(Inertial(body.mass_kg, body.centre_m or rotations.ZERO, ball), body)


def _authored(prim: Usd.Prim, link_pose: Transform, space: Space) -> _Authored:
    if not prim.HasAPI(UsdPhysics.MassAPI):
        return _Authored()
    mass, density, centre, moments, axes = (prim.GetAttribute(f"physics:{k}").Get() for k in _KEYS)
    if not (0 <= mass < np.inf and 0 <= density < np.inf and np.isfinite(moments).all()):
        raise BadInputError(f'"{prim.GetPath()}" has a mass or inertia that is not a usable number')
    has_centre = bool(np.isfinite(centre).all())
    in_world = space.frame(prim, np.array(centre) if has_centre else rotations.ZERO, to_quat(axes))
    principal = link_pose.inverse() @ in_world
    turn = rotations.to_matrix(principal.quat_wxyz)
    diagonal = np.diag(np.array(moments, dtype=float) * space.kilograms * space.metres**2)
    return _Authored(
        mass * space.kilograms,
        space.density(density),
        principal.xyz_m if has_centre else None,
        product(turn, diagonal, turn.T) if diagonal.any() else None,
    )


def _overridden(computed: Inertial, authored: _Authored) -> Inertial:
    """Replace computed mass properties with those that are authored."""
    computed.mass_kg = max(computed.mass_kg, _MIN_MASS_KG)
    mass_kg = authored.mass_kg or computed.mass_kg
    centre_m = authored.centre_m or computed.centre_m
    if authored.tensor_kgm2 is not None:
        return Inertial(mass_kg, centre_m, authored.tensor_kgm2)
    scaled = Inertial(mass_kg, computed.centre_m, computed.tensor_kgm2 * mass_kg / computed.mass_kg)
    return Inertial(mass_kg, centre_m, _tensor_about(scaled, centre_m))


def _combined(parts: Sequence[Inertial]) -> Inertial:
    mass_kg = sum(part.mass_kg for part in parts)
    centre_m = rotations.vec3(sum(np.multiply(p.centre_m, p.mass_kg / mass_kg) for p in parts))
    return Inertial(
        mass_kg, centre_m, sum((_tensor_about(p, centre_m) for p in parts), np.zeros((3, 3)))
    )


def _tensor_about(part: Inertial, point_m: rotations.Vec3) -> np.ndarray:
    """Give a part's inertia tensor about a point, by the parallel axis theorem."""
    arm = np.subtract(part.centre_m, point_m)
    shift = np.eye(3) * product(arm, arm) - np.outer(arm, arm)
    return np.asarray(part.tensor_kgm2 + part.mass_kg * shift)
