"""`mj_multiRay` with the same bits, some times faster, compiled by Numba.

It measures no distance itself. It narrows down which geoms a bundle of rays can meet, and leaves
each of those to the MuJoCo routine that `mj_multiRay` would call.
"""

import ctypes
from pathlib import Path
from typing import Any

import llvmlite.binding
import mujoco
import numba
import numpy as np
from numba import types

_PACKET = 32  # Rays that are narrowed down together.
_SLACK = 1e-6  # Each box is this much too large, so that rounding never hides a geom.
_PLANE, _HFIELD, _MESH = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}")) for name in ("PLANE", "HFIELD", "MESH")
)
_LIBRARY = ctypes.CDLL(str(next(Path(mujoco.__file__).parent.glob("libmujoco.*"))))
# Nothing here allocates, so no reference is counted.
_compiled: Any = numba.njit(cache=True, error_model="numpy", _nrt=False, forceinline=True)


def _from_mujoco(name: str, *arguments: Any) -> Any:
    address = ctypes.cast(getattr(_LIBRARY, name), ctypes.c_void_p).value
    llvmlite.binding.add_symbol(name, address)
    return types.ExternalFunction(name, types.float64(*arguments))


_AT = types.intp  # An address.
_ray_geom = _from_mujoco("mju_rayGeom", _AT, _AT, _AT, _AT, _AT, types.int32, _AT)
_ray_mesh = _from_mujoco("mj_rayMesh", _AT, _AT, types.int32, _AT, _AT, _AT)
_ray_hfield = _from_mujoco("mj_rayHfield", _AT, _AT, types.int32, _AT, _AT, _AT)


def caster(
    physics: Any, site: int, geoms: Any, range_m: float, *rays: Any
) -> tuple[Any, tuple[Any, ...]]:
    """A function and its first arguments. It then takes the first and the last ray, as a slice.

    `rays` are the arrays of directions in the site's axes and in the world's, of distances, of
    geoms that are hit, and of the cosines between ray and normal.
    """
    model, data = physics.model, physics.data
    arguments = (
        *(model._address, data._address, range_m, geoms.astype(np.int32), model.geom_type),
        *(model.geom_size, model.geom_aabb, data.geom_xpos, data.geom_xmat),
        *(data.site_xpos[site], data.site_xmat[site], *rays),
        *(np.empty((len(geoms), 8)), np.empty((len(geoms) + 1, 3))),
    )
    kinds = (*map(numba.typeof, arguments), types.intp, types.intp)
    return _cast.compile(kinds), arguments  # This entry point skips the choice among types.


@_compiled
def _at(array: Any, row: int) -> Any:
    return np.intp(array.ctypes.data) + row * array.strides[0]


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
def _cast(
    model: int, data: int, range_m: float, geoms: Any, kinds: Any, sizes: Any, bounds: Any,
    places: Any, turns: Any, origin: Any, axes: Any, local: Any, rays: Any, distances: Any,
    hits: Any, cosines: Any, boxes: Any, order: Any, start: int, stop: int,
) -> None:  # fmt: skip
    """Rows of `boxes` hold two corners, relative to the origin, and a geom. Rows of `order` hold an
    entry distance and a row of `boxes`, nearest first; its last one takes a normal."""
    for ray in range(start, stop):
        x, y, z = local[ray, 0], local[ray, 1], local[ray, 2]
        for axis in range(3):
            along = x * axes[3 * axis] + y * axes[3 * axis + 1] + z * axes[3 * axis + 2]
            rays[ray, axis] = along + 0.0  # MuJoCo's sum is never a negative zero.

    count, spread = 0, _spread(rays, start, stop)
    for geom in geoms:
        for axis in range(3):
            middle, half = places[geom, axis] - origin[axis], _SLACK
            for own in range(3):
                middle += turns[geom, 3 * axis + own] * bounds[geom, own]
                half += abs(turns[geom, 3 * axis + own]) * bounds[geom, 3 + own] * (1 + _SLACK)
            half = np.inf if kinds[geom] == _PLANE else half
            boxes[count, axis], boxes[count, 3 + axis] = middle - half, middle + half
        boxes[count, 6] = geom
        if _entry(boxes, count, spread, range_m) < np.inf:
            count += 1

    spare = len(order) - 1
    point, normal = _at(origin, 0), _at(order, spare)
    for first in range(start, stop, _PACKET):
        last, listed = min(first + _PACKET, stop), 0
        packet = _spread(rays, first, last)
        for row in range(count):
            entry = _entry(boxes, row, packet, range_m)
            if entry < np.inf:
                place, listed = listed, listed + 1
                while place and order[place - 1, 0] > entry:
                    order[place, 0], order[place, 1] = order[place - 1, 0], order[place - 1, 1]
                    place -= 1
                order[place, 0], order[place, 1] = entry, row

        for ray in range(first, last):
            best, hit, vector = range_m, -1, _at(rays, ray)
            x, y, z = 1 / rays[ray, 0], 1 / rays[ray, 1], 1 / rays[ray, 2]
            for place in range(listed):
                if order[place, 0] > best:
                    break
                row = int(order[place, 1])
                if _entry(boxes, row, (x, x, y, y, z, z), best) == np.inf:
                    continue
                geom = int(boxes[row, 6])
                if kinds[geom] == _MESH:
                    found = _ray_mesh(model, data, geom, point, vector, normal)
                elif kinds[geom] == _HFIELD:
                    found = _ray_hfield(model, data, geom, point, vector, normal)
                else:
                    pos, mat, size = _at(places, geom), _at(turns, geom), _at(sizes, geom)
                    found = _ray_geom(pos, mat, size, point, vector, kinds[geom], normal)
                if 0 <= found < best or (found == best and (hit < 0 or geom < hit)):
                    best, hit = found, geom
                    level = order[spare, 0] * rays[ray, 0] + order[spare, 1] * rays[ray, 1]
                    cosines[ray] = level + order[spare, 2] * rays[ray, 2]
            distances[ray], hits[ray] = best if hit >= 0 else -1.0, hit
