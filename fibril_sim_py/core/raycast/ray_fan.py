"""Casts fans of rays from a site, and decides which geoms they can hit."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from ..physics.lookup import LOOK, SOLID, WHOLE, FrameId, has_dofs, own_bodies
from ..physics.physics import Physics

if TYPE_CHECKING:
    from .clusters import CompiledFan

ABSENT_GROUP = 5  # The geom group of an entity that is not there.
_MAX_SLICES = 10_000
_SEEN = 0
_UNSEEN = 1
_ONLY_SEEN = np.array([1, 0, 0, 0, 0, 0], dtype=np.uint8)
_NO_COLOR = (0.5, 0.5, 0.5, 1)
_COLOR_ROLE = int(mujoco.mjtTextureRole.mjTEXROLE_RGB)
_SURFACE_M = 1e-6  # An origin on a geom's surface counts as inside it.
_SDF = int(mujoco.mjtGeom.mjGEOM_SDF)
_SOLIDS = {
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}"))
    for name in ("SPHERE", "CAPSULE", "ELLIPSOID", "CYLINDER", "BOX")
}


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
    scenery = np.array([not has_dofs(model, body) for body in model.geom_bodyid], dtype=bool)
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


@functools.cache
def _has_kernel() -> bool:
    """Tell whether the Numba kernel can be loaded, and gives the same bits as MuJoCo here."""
    try:
        import numba

        from . import kernel

        if numba.config.DISABLE_JIT:
            return False
        kernel.casters()  # It is compiled or loaded here, where a full disk does no harm.
    except (ImportError, RuntimeError, OSError, StopIteration):  # RuntimeError: nowhere to cache.
        return False
    # The kernel rotates the directions itself. Its bits differ if MuJoCo uses fused multiply-add.
    rows = np.sqrt(np.arange(2.0, 92)).reshape(-1, 3)
    from_mujoco = np.empty((30, 30))
    mujoco.mju_mulMatMatT(from_mujoco, rows, rows)
    x, y, z = (rows[:, np.newaxis] * rows).T
    return bool((x + y + z == from_mujoco).all())


class RayFan:
    """Casts rays in fixed directions from a site. They ignore the housing around the site."""

    times_transposed: Any = staticmethod(mujoco.mju_mulMatMatT)  # The same bits on all CPUs.

    def __init__(
        self, physics: Physics, frame: FrameId, directions: NDArray[np.float64], range_m: float
    ) -> None:
        self.distances_m = np.full(len(directions), -1.0)  # -1 where a ray hits nothing.
        self._physics = physics
        self._range_m = range_m
        self._directions = np.array(directions, dtype=float, order="C")
        self._in_world = np.empty_like(self._directions)
        self._geoms = np.zeros(len(directions), np.int32)
        self._cosines = np.zeros(len(directions))
        self._normals: NDArray[np.float64] | None = None
        self._site = frame.site
        self._shades = np.zeros(1, np.float32)
        self._kernel: CompiledFan | None = None
        self._has_tried_speed_up = False
        self._sees_collisions = False
        self._hidden: NDArray[np.intp] | None = None
        self._bind()
        self._housing = self._find_housing(frame)
        self._slices: dict[tuple[int, int], tuple[Any, ...]] = {}

    def cast(self, start: int, stop: int) -> None:
        """Fill `distances_m[start:stop]` from the world as it is now."""
        if self._data is not self._physics.data:
            self._bind()
        if self._kernel:
            self._physics.update_poses()
            self._kernel.cast(self._physics.pose_stamp, start, stop)
            return
        views = self._slices.get((start, stop)) or self._slice(start, stop)
        local, in_world, flat, geoms, distances, normals = views
        physics = self._physics
        housing = self._housing
        physics.update_poses()
        self.times_transposed(in_world, local, self._axes)
        usual = None if self._hidden is None else self._show_chosen_targets(self._hidden)
        if housing is not None:
            before = self._groups[housing]
            self._groups[housing] = _UNSEEN
        mujoco.mj_multiRay(
            physics.model, physics.data, self._origin, flat, _ONLY_SEEN, True, -1,
            geoms, distances, normals, stop - start, self._range_m,
        )  # fmt: skip
        if housing is not None:
            self._groups[housing] = before
        if usual is not None:
            self._groups[:] = usual

    def choose_targets(self, sees_collisions: bool, hidden: NDArray[np.intp]) -> None:
        """Hit what collides in place of the usual targets, or pass through the `hidden` geoms."""
        self._sees_collisions = sees_collisions
        self._hidden = hidden
        usual = self._show_chosen_targets(hidden)
        self._housing = self._find_housing(
            FrameId(self._physics.model.site_bodyid[self._site], self._site)
        )
        self._groups[:] = usual

    def _show_chosen_targets(self, hidden: NDArray[np.intp]) -> NDArray[np.int32]:
        """Put the chosen targets in the group that is seen, and give the groups as they were."""
        usual: NDArray[np.int32] = self._groups.copy()
        if self._sees_collisions:
            self._groups[:] = np.where(collides(self._physics.model), _SEEN, _UNSEEN)
        self._groups[hidden] = _UNSEEN
        return usual

    def see_through_own(self, within_m: float) -> None:
        """Ignore the parts of the sensor's own robot that the rays now hit within a distance.

        Such parts are taken to be the window of the sensor's housing.
        """
        model = self._physics.model
        body = model.site_bodyid[self._site]
        if body == 0:  # A sensor on the world body has no robot.
            return
        is_own = own_bodies(model, body)[model.geom_bodyid]
        while True:
            self.cast(0, len(self.distances_m))
            near = self._geoms[(self.distances_m >= 0) & (self.distances_m < within_m)]
            windows = near[is_own[near]]
            if not len(windows):
                break
            self._housing = np.union1d(windows, windows if self._housing is None else self._housing)

    def aim(self, directions: NDArray[np.float64]) -> None:
        """Replace the rays' directions, which are in the site's axes."""
        self._directions[:] = directions

    def keep_surfaces(self) -> None:
        """Record the surface normals that `brightness` needs. Call it before the first cast."""
        self._normals = np.zeros_like(self._directions)

    def speed_up(self) -> None:
        """Switch to the compiled kernel, if Numba is installed.

        Hits within the range keep their bits. Hits beyond it become misses.
        """
        model = self._physics.model
        seen = np.flatnonzero(self._groups == _SEEN)
        if (
            self._physics.validate_only
            or self._hidden is not None
            or not _has_kernel()
            or (model.geom_type[seen] == _SDF).any()
        ):
            return
        from .clusters import CompiledFan

        housing = np.array(() if self._housing is None else self._housing, np.int32)
        self._kernel = CompiledFan(
            self._physics, seen, origin=self._origin, axes=self._axes, range_m=self._range_m,
            count=len(self._geoms), local=self._directions, rays=self._in_world,
            distances=self.distances_m, hits=self._geoms, housing=housing,
            housing_count=len(housing), cosines=0 if self._normals is None else self._cosines,
        )  # fmt: skip

    def speed_up_in_a_hurry(self) -> None:
        """Switch to the compiled kernel once a long run at full speed is expected.

        Numba takes half a second and 100 MiB to load, which only such a run wins back.
        """
        if self._physics.expects_long_run and not self._has_tried_speed_up:
            self._has_tried_speed_up = True
            if not self._kernel:
                self.speed_up()

    def brightness(self) -> NDArray[np.float32]:
        """Give the share of each ray that a matt surface of the hit geom's colour sends back."""
        if not self._kernel:
            x, y, z = (self._in_world * self._normals).T
            self._cosines = x + y + z
        shares: NDArray[np.float32] = self._shades.take(self._geoms)
        shares *= np.abs(self._cosines, dtype=np.float32)
        return shares

    def _bind(self) -> None:
        """Bind to the present model and data.

        Each ray's last hit keeps its shade, under a new index after those of the model's geoms.
        """
        model = self._physics.model
        self._data = self._physics.data
        self._origin = self._data.site_xpos[self._site]
        self._groups = model.geom_group
        self._axes = self._data.site_xmat[self._site].reshape(3, 3)
        red, green, blue, _ = model.geom_rgba.T
        self._shades = np.concatenate([(red + green + blue) / 3, self._shades.take(self._geoms)])
        self._geoms[:] = model.ngeom + np.arange(len(self._geoms))
        if self._kernel:
            self._kernel = None
            self.speed_up()

    def _slice(self, start: int, stop: int) -> tuple[Any, ...]:
        """Make and cache the array views for a slice, since that costs as much as ten rays."""
        part = slice(start, stop)
        in_world = self._in_world[part]
        views = (in_world, in_world.reshape(-1), self._geoms[part], self.distances_m[part])
        normals = None if self._normals is None else self._normals[part].reshape(-1)
        if len(self._slices) >= _MAX_SLICES:
            self._slices.clear()
        self._slices[start, stop] = (self._directions[part], *views, normals)
        return self._slices[start, stop]

    def _find_housing(self, frame: FrameId) -> NDArray[np.intp] | None:
        """Find the geoms of the sensor's own tree that enclose it or are only decoration."""
        model = self._physics.model
        body = frame.body
        self._physics.update_poses()
        own = model.body_rootid[model.geom_bodyid] == model.body_rootid[body]
        is_decoration = ~collides(model) & (body != 0)
        housing = [
            geom
            for geom in np.flatnonzero(own & (self._groups == _SEEN)).tolist()
            if (is_decoration[geom] and not model.geom(geom).name.endswith(WHOLE))
            or encloses(self._physics, geom, frame.site)
        ]
        return np.array(housing) if housing else None


def cast_together(fans: Sequence[RayFan]) -> Callable[[NDArray[np.int64], NDArray[np.int64]], None]:
    """Give a function that casts each fan from its start to its stop, in one call if it can."""
    data = None
    addresses = None

    def cast(starts: NDArray[np.int64], stops: NDArray[np.int64]) -> None:
        nonlocal data, addresses
        if not fans:
            return
        physics = fans[0]._physics
        kernel = fans[0]._kernel
        if kernel and data is physics.data:
            physics.update_poses()
            kernel.cast_all(physics.pose_stamp, addresses, starts, stops)
            return
        for fan, start, stop in zip(fans, starts.tolist(), stops.tolist(), strict=True):
            if start < stop:
                fan.cast(start, stop)
        kernels = [fan._kernel for fan in fans if fan._kernel and fan._data is physics.data]
        if len(kernels) == len(fans):
            data = physics.data
            addresses = np.array([each.address for each in kernels])

    return cast
