"""Casts fans of rays from a site, and decides which geoms they can hit."""

import math
import weakref
from collections.abc import Iterable
from typing import ClassVar

import mujoco
import numpy as np
from numpy.typing import NDArray

from ..compiled import Fan
from ..physics.lookup import LOOK, SOLID, WHOLE, FrameId, geoms_have_dofs, own_bodies
from ..physics.physics import Physics
from .clusters import Clusters

ABSENT_GROUP = 5  # The geom group of an entity that is not there.
_SEEN = 0
_UNSEEN = 1
_NO_COLOR = (0.5, 0.5, 0.5, 1)
_COLOR_ROLE = int(mujoco.mjtTextureRole.mjTEXROLE_RGB)
_SURFACE_M = 1e-6  # An origin on a geom's surface counts as inside it.
_SOLIDS = {
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}"))
    for name in ("SPHERE", "CAPSULE", "ELLIPSOID", "CYLINDER", "BOX")
}
_clusters: weakref.WeakKeyDictionary[Physics, Clusters] = weakref.WeakKeyDictionary()


def collides(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """Tell for each geom whether it takes part in any collision."""
    solid: NDArray[np.bool_] = (model.geom_contype | model.geom_conaffinity) != 0
    solid[model.pair_geom1] = solid[model.pair_geom2] = True
    return solid


def tints(model: mujoco.MjModel) -> NDArray[np.float32]:
    """Give each geom's RGBA: its own, or else its material's."""
    rgba: NDArray[np.float32] = model.geom_rgba.copy()
    uses_material = (model.geom_matid >= 0) & (rgba == _NO_COLOR).all(axis=1)
    rgba[uses_material] = model.mat_rgba[model.geom_matid[uses_material]]
    return rgba


def colors(model: mujoco.MjModel) -> NDArray[np.float32]:
    """Give each geom's tint, times its texture's mean colour."""
    rgba = tints(model)
    textures = np.append(model.mat_texid[:, _COLOR_ROLE], -1)[model.geom_matid]
    for texture in np.unique(textures[textures >= 0]).tolist():
        rgba[textures == texture, :3] *= _mean_color(model, texture)
    return rgba


def _mean_color(model: mujoco.MjModel, texture: int) -> NDArray[np.float64]:
    count = int(model.tex_width[texture]) * int(model.tex_height[texture])
    channels = int(model.tex_nchannel[texture])
    pixels = model.tex_data[model.tex_adr[texture] :][: count * channels].reshape(count, channels)
    sampled = pixels[:: count // 1000 | 1, :3]
    return np.asarray(sampled.sum(axis=0, dtype=np.int64) / (255 * len(sampled)))


def encloses(physics: Physics, geom: int, site: int) -> bool:
    """Tell whether a geom encloses a site: rays both ways along the site's X and Y all hit it."""
    x, y, _ = physics.data.site_xmat[site].reshape(3, 3).T
    return min(distances_to(physics, geom, site, (x, -x, y, -y))) >= 0


def distances_to(physics: Physics, geom: int, site: int, rays: Iterable[np.ndarray]) -> list[float]:
    """Give the distance from a site to one solid or mesh along each ray, or -1 for a miss.

    The rays are in the world's axes.
    """
    model = physics.model
    data = physics.data
    kind = int(model.geom_type[geom])
    origin = data.site_xpos[site]
    if kind == int(mujoco.mjtGeom.mjGEOM_MESH):
        return [mujoco.mj_rayMesh(model, data, geom, origin, ray) for ray in rays]
    solid = (data.geom_xpos[geom], data.geom_xmat[geom], model.geom_size[geom] + _SURFACE_M)
    return [mujoco.mju_rayGeom(*solid, origin, v, kind) if kind in _SOLIDS else -1 for v in rays]


def ray_targets(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """Tell for each geom whether rays can hit it.

    They hit everything that collides, and visible scenery that does not. A name that ends in
    `SOLID` or `LOOK` overrides that.
    """
    alpha = model.geom_rgba[:, 3].copy()
    has_material = model.geom_matid >= 0
    alpha[has_material] = model.mat_rgba[model.geom_matid[has_material], 3]
    scenery = ~geoms_have_dofs(model)
    targets: NDArray[np.bool_] = collides(model) | (scenery & (alpha > 0))
    if SOLID.encode() in model.names or LOOK.encode() in model.names:
        names = [model.geom(geom).name for geom in range(model.ngeom)]
        targets &= [not name.endswith(SOLID) for name in names]
        targets |= (model.geom_group != ABSENT_GROUP) & [name.endswith(LOOK) for name in names]
    return targets


def mark_ray_targets(model: mujoco.MjModel) -> None:
    """Write `ray_targets` into the geoms' groups and alphas, by which MuJoCo selects them.

    Use it only on a model that is never drawn.
    """
    model.geom_group[:] = np.where(ray_targets(model), _SEEN, _UNSEEN)
    model.geom_rgba[:] = colors(model)
    model.geom_matid[:] = -1
    model.geom_rgba[:, 3] = 1


def _clusters_of(physics: Physics) -> Clusters:
    clusters = _clusters.get(physics)
    if not clusters or clusters.data is not physics.data:
        may_be_hit = (physics.model.geom_group == _SEEN) | collides(physics.model)
        clusters = _clusters[physics] = Clusters(physics, may_be_hit)
    return clusters


class RayFan:
    """Casts rays in fixed directions from a site. They ignore the housing around the site.

    As with `mj_multiRay`, a geom that is partly within the range may be hit beyond it.
    """

    rolls_by_itself: ClassVar[bool] = True  # Whether the step casts a scan's later beams.

    def __init__(
        self, physics: Physics, frame: FrameId, directions: NDArray[np.float64], range_m: float
    ) -> None:
        self.distances_m = np.full(len(directions), -1.0)  # -1 where a ray hits nothing.
        self.compiled = Fan()
        self._physics = physics
        self._frame = frame
        self._range_m = range_m
        self._far_m = math.inf
        self._directions = np.array(directions, dtype=float, order="C").reshape(len(directions), 3)
        self._in_world = np.empty_like(self._directions)
        self._geoms = np.zeros(len(directions), np.int32)
        self._cosines: NDArray[np.float64] | None = None
        self._shades = np.zeros(1, np.float32)
        self._scan_ends_ns: int | None = None
        self.choose_targets(False, np.array([], np.intp))

    def cast(self, start: int, stop: int) -> None:
        """Fill `distances_m[start:stop]` from the world as it is now."""
        self.compiled.cast(self._prepare(), start, stop, True)

    def roll(self, start_ns: int, time_ns: int, increment_ns: float, per_beam: int) -> int | None:
        """Begin or go on with a scan that casts `per_beam` more rays at each increment.

        Give None once it is complete, or else a time before which it cannot be.
        """
        count = len(self._geoms)
        if self._scan_ends_ns is None:
            self.compiled.begin_scan(start_ns, increment_ns, per_beam)
            # This is just before the last beam's time, so that no rounding can make it late.
            self._scan_ends_ns = start_ns + int((count // per_beam - 1.001) * increment_ns) - 1
        start, stop = self.compiled.take_due(time_ns)
        if start < stop:
            self.cast(start, stop)
        if stop == count:
            self._scan_ends_ns = None
            return None
        return self._scan_ends_ns if self.rolls_by_itself else time_ns

    def choose_targets(self, sees_collisions: bool, hidden: NDArray[np.intp]) -> None:
        """Hit what collides in place of the usual targets, or pass through the `hidden` geoms."""
        self._sees_collisions = sees_collisions
        self._ignored = hidden  # The housing is looked for among the other geoms.
        self._ignored = np.union1d(hidden, self._find_housing())
        self.bind()

    def see_through_own(self, within_m: float) -> None:
        """Ignore the parts of the sensor's own robot that the rays now hit within a distance.

        Such parts are taken to be the window of the sensor's housing.
        """
        model = self._physics.model
        body = model.site_bodyid[self._frame.site]
        if body == 0:  # A sensor on the world body has no robot.
            return
        is_own = own_bodies(model, body)[model.geom_bodyid]
        while True:
            self.cast(0, len(self.distances_m))
            near = self._geoms[(self.distances_m >= 0) & (self.distances_m < within_m)]
            windows = near[is_own[near]]
            if not len(windows):
                break
            self._ignored = np.union1d(windows, self._ignored)
            self.bind()

    def aim(self, directions: NDArray[np.float64]) -> None:
        """Replace the rays' directions, which are in the site's axes."""
        self._directions[:] = directions

    def keep_surfaces(self) -> None:
        """Record the angles that `brightness` needs. Call it before the first cast."""
        self._cosines = np.zeros(len(self._geoms))
        self.bind()

    def stop_at_range(self) -> None:
        """Make each hit beyond the range a miss, which is quicker."""
        self._far_m = self._range_m
        self.bind()

    def brightness(self) -> NDArray[np.float32]:
        """Give the share of each ray that a matt surface of the hit geom's colour sends back."""
        assert self._cosines is not None
        shares: NDArray[np.float32] = self._shades.take(self._geoms)
        shares *= np.abs(self._cosines, dtype=np.float32)
        return shares

    def bind(self) -> None:
        """Bind to the present model and data.

        Each ray's last hit keeps its shade, under a new index after those of the model's geoms.
        """
        model = self._physics.model
        data = self._physics.data
        site = self._frame.site
        self._clusters = _clusters_of(self._physics)
        red, green, blue, _ = model.geom_rgba.T
        self._shades = np.concatenate([(red + green + blue) / 3, self._shades.take(self._geoms)])
        self._geoms[:] = model.ngeom + np.arange(len(self._geoms))
        self.compiled.bind(
            self._clusters.scene, self._targets(), data.site_xpos[site], data.site_xmat[site],
            len(self._geoms), self._directions, self._in_world, self.distances_m, self._geoms,
            self._cosines, self._range_m, self._far_m,
        )  # fmt: skip

    def _prepare(self) -> int:
        """Bring the poses up to date for a cast, and give their stamp."""
        physics = self._physics
        if self._clusters.data is not physics.data:
            self.bind()
        physics.update_poses()
        self._clusters.regroup_if_due(physics.stepper.stamp)
        return physics.stepper.stamp

    def _targets(self) -> NDArray[np.bool_]:
        model = self._physics.model
        targets = collides(model) if self._sees_collisions else model.geom_group == _SEEN
        targets[self._ignored] = False
        return targets

    def _find_housing(self) -> NDArray[np.intp]:
        """Find the geoms of the sensor's own tree that enclose it or are only decoration."""
        model = self._physics.model
        body, site = self._frame
        self._physics.update_poses()
        own = model.body_rootid[model.geom_bodyid] == model.body_rootid[body]
        is_decoration = ~collides(model) & (body != 0)
        housing = [
            geom
            for geom in np.flatnonzero(own & self._targets()).tolist()
            if (is_decoration[geom] and not model.geom(geom).name.endswith(WHOLE))
            or encloses(self._physics, geom, site)
        ]
        return np.array(housing, np.intp)
