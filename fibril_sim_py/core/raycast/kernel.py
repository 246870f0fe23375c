"""`mj_multiRay` with the same bits, some times faster, compiled by Numba.

It measures no distance itself. It narrows down which geoms a bundle of rays can meet, and leaves
each of those to the MuJoCo routine that `mj_multiRay` would call. Arrays come in by address, since
handing one over costs Numba as much as a ray does.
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

CLUSTER = 16  # Geoms near each other, which one box stands for.
# The world's boxes, which all fans share. `stamp` is that of the poses which they were made from.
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

_PACKET = 32  # Rays that are narrowed down together.
_SLACK = 1e-6  # Each box is this much too large, so that rounding never hides a geom.
_PLANE, _HFIELD, _MESH = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("PLANE", "HFIELD", "MESH")
)
_LIBRARY = ctypes.CDLL(str(next(Path(mujoco.__file__).parent.glob("libmujoco.*"))))
_compiled: Any = numba.njit(cache=True, error_model="numpy", forceinline=True)
_view: Any = numba.carray


def _from_mujoco(name: str, *arguments: Any) -> Any:
    address = ctypes.cast(getattr(_LIBRARY, name), ctypes.c_void_p).value
    llvmlite.binding.add_symbol(name, address)
    return types.ExternalFunction(name, types.float64(*arguments))


_AT = types.intp  # An address.
_ray_geom = _from_mujoco("mju_rayGeom", _AT, _AT, _AT, _AT, _AT, types.int32, _AT)
_ray_mesh = _from_mujoco("mj_rayMesh", _AT, _AT, types.int32, _AT, _AT, _AT)
_ray_hfield = _from_mujoco("mj_rayHfield", _AT, _AT, types.int32, _AT, _AT, _AT)


def casters() -> tuple[Any, Any]:
    """One takes the address of a `FAN`, the stamp of the poses, and the two ends of a slice. The
    other takes arrays of those, and one stamp. These entry points skip the choice among types."""
    many = types.int64[::1]
    return _entity_manager.compile((_AT,) * 4), _cast_all.compile((many, _AT, many, many))


def _typed_pointer(context: Any, address: Any) -> Any:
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
def _entry(box: Any, row: int, inverses: Any, far: float) -> float:
    """A distance before which no ray meets a box, or infinity if none does before `far`.

    `inverses` are, axis by axis, those of the least and the most that a direction has there.
    """
    near = 0.0
    for axis in range(3):
        least, most = inverses[2 * axis], inverses[2 * axis + 1]
        first, second = box[row, axis] * most, box[row, 3 + axis] * least
        near = first if most > 0 and first > near else near
        far = first if most < 0 and first < far else far
        far = second if least > 0 and second < far else far
        near = second if least < 0 and second > near else near
    return near if near <= far else np.inf


@_compiled
def _spread(rays: Any, start: int, stop: int) -> Any:
    x0 = x1 = rays[start, 0]
    y0 = y1 = rays[start, 1]
    z0 = z1 = rays[start, 2]
    for ray in range(start + 1, stop):
        x, y, z = rays[ray, 0], rays[ray, 1], rays[ray, 2]
        x0, x1, y0, y1 = min(x0, x), max(x1, x), min(y0, y), max(y1, y)
        z0, z1 = min(z0, z), max(z1, z)
    return 1 / x0, 1 / x1, 1 / y0, 1 / y1, 1 / z0, 1 / z1


@_compiled
def _make_boxes(scene: Any) -> None:
    """Each has two corners, along the world's axes."""
    geoms, kinds = _integers(scene.geoms, scene.count), _integers(scene.kinds, scene.ngeom)
    places, turns = _rows(scene.places, scene.ngeom, 3), _rows(scene.turns, scene.ngeom, 9)
    bounds = _rows(scene.bounds, scene.ngeom, 6)
    boxes, clusters = _rows(scene.boxes, scene.count, 6), _rows(scene.clusters, scene.count, 6)
    for row, geom in enumerate(geoms):
        cluster, is_first = row // CLUSTER, row % CLUSTER == 0
        for axis in range(3):
            middle, half = places[geom, axis], _SLACK
            for own in range(3):
                middle += turns[geom, 3 * axis + own] * bounds[geom, own]
                half += abs(turns[geom, 3 * axis + own]) * bounds[geom, 3 + own] * (1 + _SLACK)
            if kinds[geom] == _PLANE:  # It is thin only along an axis that it stands across.
                is_across = turns[geom, 3 * axis] == 0 and turns[geom, 3 * axis + 1] == 0
                middle, half = places[geom, axis], _SLACK if is_across else np.inf
            least = boxes[row, axis] = middle - half
            most = boxes[row, 3 + axis] = middle + half
            clusters[cluster, axis] = least if is_first else min(least, clusters[cluster, axis])
            clusters[cluster, 3 + axis] = (
                most if is_first else max(most, clusters[cluster, 3 + axis])
            )


@_compiled
def _is_in_reach(boxes: Any, row: int, fan: Any, spread: Any, near: Any, place: int) -> bool:
    """It leaves the box at that place of `near`, relative to the fan's origin."""
    origin = _rows(fan.origin, 1, 3)
    for axis in range(3):
        near[place, axis] = boxes[row, axis] - origin[0, axis]
        near[place, 3 + axis] = boxes[row, 3 + axis] - origin[0, axis]
    return bool(_entry(near, place, spread, fan.range_m) < np.inf)


@_compiled
def _gather(scene: Any, fan: Any, spread: Any, near: Any) -> int:
    """Fills `near` with the boxes that the rays may meet, each followed by its geom."""
    geoms, housing = _integers(scene.geoms, scene.count), _integers(fan.housing, fan.housing_count)
    boxes, clusters = _rows(scene.boxes, scene.count, 6), _rows(scene.clusters, scene.count, 6)
    count = 0
    for first in range(0, scene.count, CLUSTER):
        if _is_in_reach(clusters, first // CLUSTER, fan, spread, near, count):
            for row in range(first, min(first + CLUSTER, scene.count)):
                if _is_in_reach(boxes, row, fan, spread, near, count):
                    near[count, 6], is_seen = geoms[row], True
                    for geom in housing:
                        is_seen &= geom != geoms[row]
                    count += is_seen
    return count


@_compiled
def _sort(near: Any, count: int, packet: Any, range_m: float, order: Any) -> int:
    """Fills `order` with the entry distances and rows of those that a packet may meet."""
    listed = 0
    for row in range(count):
        entry = _entry(near, row, packet, range_m)
        if entry < np.inf:
            place, listed = listed, listed + 1
            while place and order[place - 1, 0] > entry:
                order[place, 0], order[place, 1] = order[place - 1, 0], order[place - 1, 1]
                place -= 1
            order[place, 0], order[place, 1] = entry, row
    return listed


@_compiled
def _distance(scene: Any, geom: int, origin: int, ray: int, normal: int) -> Any:
    kind = _integers(scene.kinds, scene.ngeom)[geom]
    if kind == _MESH:
        return _ray_mesh(scene.model, scene.data, geom, origin, ray, normal)
    if kind == _HFIELD:
        return _ray_hfield(scene.model, scene.data, geom, origin, ray, normal)
    place, turn, size = scene.places + 24 * geom, scene.turns + 72 * geom, scene.sizes + 24 * geom
    return _ray_geom(place, turn, size, origin, ray, kind, normal)


@_compiled
def _entity_manager(address: int, stamp: int, start: int, stop: int) -> None:
    fan = _view(_pointer(address), 1, FAN)[0]
    scene = _view(_pointer(fan.scene), 1, SCENE)[0]
    if scene.stamp != stamp:
        scene.stamp = stamp
        _make_boxes(scene)
    local, rays = _rows(fan.local, fan.count, 3), _rows(fan.rays, fan.count, 3)
    distances, cosines = _rows(fan.distances, fan.count, 1), _rows(fan.cosines, fan.count, 1)
    axes, hits = _rows(fan.axes, 3, 3), _integers(fan.hits, fan.count)
    for ray in range(start, stop):
        x, y, z = local[ray, 0], local[ray, 1], local[ray, 2]
        for axis in range(3):
            along = x * axes[axis, 0] + y * axes[axis, 1] + z * axes[axis, 2]
            rays[ray, axis] = along + 0.0  # MuJoCo's sum is never a negative zero.

    near, order = _rows(scene.near, scene.count, 7), _rows(scene.order, scene.count + 1, 3)
    count, spare = _gather(scene, fan, _spread(rays, start, stop), near), scene.count
    normal = scene.order + 24 * spare if fan.cosines else 0  # The last row of `order` takes it.
    for first in range(start, stop, _PACKET):
        last = min(first + _PACKET, stop)
        listed = _sort(near, count, _spread(rays, first, last), fan.range_m, order)
        for ray in range(first, last):
            best, hit = fan.range_m, -1
            x, y, z = 1 / rays[ray, 0], 1 / rays[ray, 1], 1 / rays[ray, 2]
            for place in range(listed):
                if order[place, 0] > best:
                    break
                row = int(order[place, 1])
                if _entry(near, row, (x, x, y, y, z, z), best) == np.inf:
                    continue
                geom = int(near[row, 6])
                found = _distance(scene, geom, fan.origin, fan.rays + 24 * ray, normal)
                if 0 <= found < best or (found == best and (hit < 0 or geom < hit)):
                    best, hit = found, geom
                    if normal:
                        level = order[spare, 0] * rays[ray, 0] + order[spare, 1] * rays[ray, 1]
                        cosines[ray, 0] = level + order[spare, 2] * rays[ray, 2]
            distances[ray, 0], hits[ray] = best if hit >= 0 else -1.0, hit


@_compiled
def _cast_all(addresses: Any, stamp: int, starts: Any, stops: Any) -> None:
    for row, address in enumerate(addresses):
        if starts[row] < stops[row]:
            _entity_manager(address, stamp, starts[row], stops[row])
