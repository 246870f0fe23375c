"""Casts rays with the same bits as `mj_multiRay`, several times faster, compiled by Numba.

The kernel measures no distance itself. It narrows down which geoms a bundle of rays can hit, and
leaves each of those to the MuJoCo routine that `mj_multiRay` would call. Arrays are passed by
address, since passing one as an object costs Numba as much as casting a ray.
"""

import ctypes
from pathlib import Path
from typing import Any

import llvmlite.binding
import mujoco
import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

CLUSTER = 16  # The number of nearby geoms that share one bounding box.
# The bounding boxes that all fans share. `stamp` is the pose stamp at which they were made.
SCENE = np.dtype(
    [(name, np.intp) for name in ("model", "data", "ngeom", "kinds", "sizes", "bounds", "places")]
    + [(name, np.intp) for name in ("turns", "count", "geoms", "boxes", "clusters", "stamp")]
    + [(name, np.intp) for name in ("near", "order")]
)
FAN = np.dtype(
    [(name, np.intp) for name in ("scene", "origin", "axes", "count", "local", "rays", "distances")]
    + [(name, np.intp) for name in ("hits", "cosines", "housing", "housing_count")]
    + [("range_m", float)]
)

_PACKET = 32  # The number of rays that share one list of candidate geoms.
_SLACK = 1e-6  # Each box is this much too large, so that rounding never hides a geom.
_PLANE, _HFIELD, _MESH = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("PLANE", "HFIELD", "MESH")
)
_LIBRARY = ctypes.CDLL(str(next(Path(mujoco.__file__).parent.glob("libmujoco.*"))))
_compiled: Any = numba.njit(cache=True, error_model="numpy", forceinline=True)
_view: Any = numba.carray


def _from_mujoco(name: str, *arguments: Any) -> Any:
    """Make a function of MuJoCo's C library callable from compiled code."""
    address = ctypes.cast(getattr(_LIBRARY, name), ctypes.c_void_p).value
    llvmlite.binding.add_symbol(name, address)
    return types.ExternalFunction(name, types.float64(*arguments))


# The last argument of each routine is the address at which it writes the normal, or 0.
_ADDRESS = types.intp
_ray_geom = _from_mujoco(
    "mju_rayGeom", _ADDRESS, _ADDRESS, _ADDRESS, _ADDRESS, _ADDRESS, types.int32, _ADDRESS
)
_ray_mesh = _from_mujoco(
    "mj_rayMesh", _ADDRESS, _ADDRESS, types.int32, _ADDRESS, _ADDRESS, _ADDRESS
)
_ray_hfield = _from_mujoco(
    "mj_rayHfield", _ADDRESS, _ADDRESS, types.int32, _ADDRESS, _ADDRESS, _ADDRESS
)


def casters() -> tuple[Any, Any]:
    """Give the two compiled entry points, which skip Numba's dispatch on argument types.

    The first takes the address of a `FAN`, the pose stamp, and the two ends of a slice. The second
    takes arrays of addresses and ends, and one stamp.
    """
    many = types.int64[::1]
    return _cast.compile((_ADDRESS,) * 4), _cast_all.compile((many, _ADDRESS, many, many))


def _typed_pointer(context: Any, address: Any) -> Any:
    """Generate the code that turns an integer address into a void pointer."""

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], target.get_value_type(types.voidptr))

    return types.voidptr(address), generate


_pointer: Any = intrinsic(_typed_pointer)


@_compiled
def _rows(address: int, count: int, width: int) -> Any:
    return _view(_pointer(address), (count, width), np.float64)


@_compiled
def _integers(address: int, count: int) -> Any:
    return _view(_pointer(address), count, np.int32)


@_compiled
def _entry_distance(box: Any, row: int, inverses: Any, far: float) -> float:
    """Give a distance before which no ray hits a box, or infinity if none does before `far`.

    `inverses` holds, axis by axis, the inverses of the minimum and the maximum component of the
    rays' directions.
    """
    near = 0.0
    for axis in range(3):
        of_min, of_max = inverses[2 * axis], inverses[2 * axis + 1]
        first = box[row, axis] * of_max
        second = box[row, 3 + axis] * of_min
        near = first if of_max > 0 and first > near else near
        far = first if of_max < 0 and first < far else far
        far = second if of_min > 0 and second < far else far
        near = second if of_min < 0 and second > near else near
    return near if near <= far else np.inf


@_compiled
def _inverse_bounds(rays: Any, start: int, stop: int) -> Any:
    """Give the inverses of the rays' minimum and maximum components, axis by axis."""
    x0 = x1 = rays[start, 0]
    y0 = y1 = rays[start, 1]
    z0 = z1 = rays[start, 2]
    for ray in range(start + 1, stop):
        x, y, z = rays[ray, 0], rays[ray, 1], rays[ray, 2]
        x0, x1 = min(x0, x), max(x1, x)
        y0, y1 = min(y0, y), max(y1, y)
        z0, z1 = min(z0, z), max(z1, z)
    return 1 / x0, 1 / x1, 1 / y0, 1 / y1, 1 / z0, 1 / z1


@_compiled
def _make_boxes(scene: Any) -> None:
    """Compute the two corners of each geom's and each cluster's box along the world's axes."""
    geoms = _integers(scene.geoms, scene.count)
    kinds = _integers(scene.kinds, scene.ngeom)
    places = _rows(scene.places, scene.ngeom, 3)
    turns = _rows(scene.turns, scene.ngeom, 9)
    bounds = _rows(scene.bounds, scene.ngeom, 6)
    boxes = _rows(scene.boxes, scene.count, 6)
    clusters = _rows(scene.clusters, scene.count, 6)
    for row, geom in enumerate(geoms):
        cluster = row // CLUSTER
        is_first = row % CLUSTER == 0
        for axis in range(3):
            middle = places[geom, axis]
            half = _SLACK
            for own in range(3):
                middle += turns[geom, 3 * axis + own] * bounds[geom, own]
                half += abs(turns[geom, 3 * axis + own]) * bounds[geom, 3 + own] * (1 + _SLACK)
            if kinds[geom] == _PLANE:  # A plane is thin only along an axis that is its normal.
                is_across = turns[geom, 3 * axis] == 0 and turns[geom, 3 * axis + 1] == 0
                middle = places[geom, axis]
                half = _SLACK if is_across else np.inf
            low = boxes[row, axis] = middle - half
            high = boxes[row, 3 + axis] = middle + half
            clusters[cluster, axis] = low if is_first else min(low, clusters[cluster, axis])
            clusters[cluster, 3 + axis] = (
                high if is_first else max(high, clusters[cluster, 3 + axis])
            )


@_compiled
def _is_in_reach(boxes: Any, row: int, fan: Any, spread: Any, near: Any, place: int) -> bool:
    """Tell whether any of the fan's rays may hit a box.

    It also writes the box to row `place` of `near`, relative to the fan's origin.
    """
    origin = _rows(fan.origin, 1, 3)
    for axis in range(3):
        near[place, axis] = boxes[row, axis] - origin[0, axis]
        near[place, 3 + axis] = boxes[row, 3 + axis] - origin[0, axis]
    return bool(_entry_distance(near, place, spread, fan.range_m) < np.inf)


@_compiled
def _gather_candidates(scene: Any, fan: Any, spread: Any, near: Any) -> int:
    """Fill `near` with the boxes that the rays may hit, each with its geom. Give their count."""
    geoms = _integers(scene.geoms, scene.count)
    housing = _integers(fan.housing, fan.housing_count)
    boxes = _rows(scene.boxes, scene.count, 6)
    clusters = _rows(scene.clusters, scene.count, 6)
    count = 0
    for first in range(0, scene.count, CLUSTER):
        if _is_in_reach(clusters, first // CLUSTER, fan, spread, near, count):
            for row in range(first, min(first + CLUSTER, scene.count)):
                if _is_in_reach(boxes, row, fan, spread, near, count):
                    near[count, 6] = geoms[row]
                    is_seen = True
                    for geom in housing:
                        is_seen &= geom != geoms[row]
                    count += is_seen  # The next box overwrites one of the housing.
    return count


@_compiled
def _sort_candidates(near: Any, count: int, packet: Any, range_m: float, order: Any) -> int:
    """List the boxes that a packet of rays may hit, nearest first, and give their count.

    Each row of `order` gets a box's entry distance and its row in `near`.
    """
    listed = 0
    for row in range(count):
        entry = _entry_distance(near, row, packet, range_m)
        if entry < np.inf:
            place = listed
            listed += 1
            while place and order[place - 1, 0] > entry:
                order[place, 0] = order[place - 1, 0]
                order[place, 1] = order[place - 1, 1]
                place -= 1
            order[place, 0] = entry
            order[place, 1] = row
    return listed


@_compiled
def _distance(scene: Any, geom: int, origin: int, ray: int, normal: int) -> Any:
    """Give the distance along one ray to one geom, from MuJoCo's routine for its type."""
    kind = _integers(scene.kinds, scene.ngeom)[geom]
    if kind == _MESH:
        return _ray_mesh(scene.model, scene.data, geom, origin, ray, normal)
    if kind == _HFIELD:
        return _ray_hfield(scene.model, scene.data, geom, origin, ray, normal)
    place = scene.places + 24 * geom
    turn = scene.turns + 72 * geom
    size = scene.sizes + 24 * geom
    return _ray_geom(place, turn, size, origin, ray, kind, normal)


@_compiled
def _cast(address: int, stamp: int, start: int, stop: int) -> None:
    """Cast a slice of the rays of the `FAN` at `address`, and write the results to its arrays."""
    fan = _view(_pointer(address), 1, FAN)[0]
    scene = _view(_pointer(fan.scene), 1, SCENE)[0]
    if scene.stamp != stamp:
        scene.stamp = stamp
        _make_boxes(scene)
    local = _rows(fan.local, fan.count, 3)
    rays = _rows(fan.rays, fan.count, 3)
    distances = _rows(fan.distances, fan.count, 1)
    cosines = _rows(fan.cosines, fan.count, 1)
    axes = _rows(fan.axes, 3, 3)
    hits = _integers(fan.hits, fan.count)
    for ray in range(start, stop):
        x, y, z = local[ray, 0], local[ray, 1], local[ray, 2]
        for axis in range(3):
            along = x * axes[axis, 0] + y * axes[axis, 1] + z * axes[axis, 2]
            rays[ray, axis] = along + 0.0  # MuJoCo's sum is never a negative zero.

    near = _rows(scene.near, scene.count, 7)
    order = _rows(scene.order, scene.count + 1, 3)
    count = _gather_candidates(scene, fan, _inverse_bounds(rays, start, stop), near)
    spare = scene.count
    normal = scene.order + 24 * spare if fan.cosines else 0  # The last row of `order` takes it.
    for first in range(start, stop, _PACKET):
        last = min(first + _PACKET, stop)
        listed = _sort_candidates(
            near, count, _inverse_bounds(rays, first, last), fan.range_m, order
        )
        for ray in range(first, last):
            best = fan.range_m
            hit = -1
            x, y, z = 1 / rays[ray, 0], 1 / rays[ray, 1], 1 / rays[ray, 2]
            for place in range(listed):
                if order[place, 0] > best:
                    break
                row = int(order[place, 1])
                if _entry_distance(near, row, (x, x, y, y, z, z), best) == np.inf:
                    continue
                geom = int(near[row, 6])
                found = _distance(scene, geom, fan.origin, fan.rays + 24 * ray, normal)
                if 0 <= found < best or (found == best and (hit < 0 or geom < hit)):
                    best = found
                    hit = geom
                    if normal:
                        partial = order[spare, 0] * rays[ray, 0] + order[spare, 1] * rays[ray, 1]
                        cosines[ray, 0] = partial + order[spare, 2] * rays[ray, 2]
            distances[ray, 0] = best if hit >= 0 else -1.0
            hits[ray] = hit


@_compiled
def _cast_all(addresses: Any, stamp: int, starts: Any, stops: Any) -> None:
    for row, address in enumerate(addresses):
        if starts[row] < stops[row]:
            _cast(address, stamp, starts[row], stops[row])
