"""Fans of rays from a site, and the rule for what they can hit."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from .names import Locator, has_dofs
from .physics import Physics

_SEEN, _UNSEEN = 0, 1
_ONLY_SEEN = np.array([1, 0, 0, 0, 0, 0], dtype=np.uint8)
_SURFACE_M = 1e-6  # An origin on a geom's surface counts as inside it.
_SOLIDS = {
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}"))
    for name in ("SPHERE", "CAPSULE", "ELLIPSOID", "CYLINDER", "BOX")
}


def collides(model: Any) -> NDArray[np.bool_]:
    """For each geom, whether it takes part in any collision."""
    solid: NDArray[np.bool_] = (model.geom_contype | model.geom_conaffinity) != 0
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    return solid


def ray_targets(model: Any) -> NDArray[np.bool_]:
    """Rays hit all that collides, and also visible scenery that does not."""
    alpha = model.geom_rgba[:, 3].copy()
    has_material = model.geom_matid >= 0
    alpha[has_material] = model.mat_rgba[model.geom_matid[has_material], 3]
    scenery = np.array([not has_dofs(model, body) for body in model.geom_bodyid], dtype=bool)
    targets: NDArray[np.bool_] = collides(model) | (scenery & (alpha > 0))
    return targets


def mark_ray_targets(model: Any) -> None:
    """Write that rule into a model that is never drawn: MuJoCo selects by group and alpha."""
    model.geom_group[:] = np.where(ray_targets(model), _SEEN, _UNSEEN)
    model.geom_matid[:] = -1
    model.geom_rgba[:, 3] = 1


class RayFan:
    """Rays in fixed directions from a site, blind to the housing around it."""

    times_transposed: Any = staticmethod(mujoco.mju_mulMatMatT)  # Unlike BLAS, alike on all CPUs.

    def __init__(
        self, physics: Physics, frame: Locator, directions: NDArray[np.float64], range_m: float
    ) -> None:
        self.distances_m = np.full(len(directions), -1.0)  # -1 where a ray hits nothing.
        self._physics, self._range_m = physics, range_m
        self._origin = physics.data.site_xpos[frame.site]
        self._axes = physics.data.site_xmat[frame.site].reshape(3, 3)
        self._directions = np.ascontiguousarray(directions, dtype=float)
        self._in_world = np.empty_like(self._directions)
        self._geoms = np.empty(len(directions), dtype=np.int32)
        self._groups = physics.model.geom_group
        self._housing = self._find_housing(frame.body)
        self._slices: dict[tuple[int, int], tuple[Any, ...]] = {}

    def cast(self, start: int, stop: int) -> None:
        """Fill `distances_m[start:stop]` from the world as it is now."""
        local, in_world, flat, geoms, distances = self._slices.get((start, stop)) or self._slice(
            start, stop
        )
        physics, housing = self._physics, self._housing
        physics.update_poses()
        self.times_transposed(in_world, local, self._axes)
        if housing is not None:
            self._groups[housing] = _UNSEEN
        mujoco.mj_multiRay(
            physics.model, physics.data, self._origin, flat, _ONLY_SEEN, True, -1,
            geoms, distances, None, stop - start, self._range_m,
        )  # fmt: skip
        if housing is not None:
            self._groups[housing] = _SEEN

    def _slice(self, start: int, stop: int) -> tuple[Any, ...]:
        """Views are kept, because making them costs as much as casting ten rays."""
        part = slice(start, stop)
        in_world = self._in_world[part]
        views = (in_world, in_world.reshape(-1), self._geoms[part], self.distances_m[part])
        self._slices[start, stop] = (self._directions[part], *views)
        return self._slices[start, stop]

    def _find_housing(self, body: int) -> NDArray[np.intp] | None:
        model = self._physics.model
        self._physics.update_poses()
        own = model.body_rootid[model.geom_bodyid] == model.body_rootid[body]
        is_decoration = ~collides(model) & (body != 0)
        housing = [
            geom
            for geom in np.flatnonzero(own & (self._groups == _SEEN)).tolist()
            if is_decoration[geom] or self._encloses(geom)
        ]
        return np.array(housing) if housing else None

    def _encloses(self, geom: int) -> bool:
        """Whether rays forwards, backwards and to both sides all hit the geom."""
        model, data = self._physics.model, self._physics.data
        kind, (x, y, _) = int(model.geom_type[geom]), self._axes.T
        if kind == int(mujoco.mjtGeom.mjGEOM_MESH):
            hits = [mujoco.mj_rayMesh(model, data, geom, self._origin, v) for v in (x, -x, y, -y)]
        elif kind in _SOLIDS:
            solid = (data.geom_xpos[geom], data.geom_xmat[geom], model.geom_size[geom] + _SURFACE_M)
            hits = [mujoco.mju_rayGeom(*solid, self._origin, v, kind) for v in (x, -x, y, -y)]
        else:
            return False
        return bool(min(hits) >= 0)
