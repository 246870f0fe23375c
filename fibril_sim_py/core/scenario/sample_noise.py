"""Adds a bias or noise to the fields of a sample, whatever its type."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct, inspect, structs

from ...errors import InputRefusedError, unknown
from ..data.geodesy import Geodetic
from ..data.introspection import field_types
from ..data.samples import CameraSample, GnssSample, Lidar3dSample, PlanarLidarSample
from ..math import rotations

Errors = Callable[[tuple[int, ...]], Any]  # Gives the errors of an array of this shape.
_Change = Callable[[Any, Errors], Any]
Amount = float | tuple[float, ...]


def _replace(sample: Any, **fields: Any) -> Any:
    replace: Any = structs.replace if isinstance(sample, Struct) else dataclasses.replace
    return replace(sample, **fields)


def _scan(scan: PlanarLidarSample, errors: Errors) -> Any:
    ranges = scan.ranges_m
    wrong = (ranges + errors(ranges.shape)).clip(scan.range_min_m, scan.range_max_m)
    return _replace(
        scan, ranges_f32=np.where(np.isfinite(ranges), wrong, ranges).astype("<f4").tobytes()
    )


def _stretched(data: bytes, points: Any, factors: Any) -> bytes:
    copied = np.frombuffer(buffer := bytearray(data), points.dtype).reshape(points.shape)
    for axis in "xyz":
        copied[axis] *= np.maximum(factors, 0)
    return bytes(buffer)


def _cloud(scan: Lidar3dSample, errors: Errors) -> Any:
    x, y, z = (scan.points[axis].astype(float) for axis in "xyz")
    factors = 1 + errors(x.shape) / np.maximum(np.sqrt(x * x + y * y + z * z), 1e-9)
    return _replace(scan, data=_stretched(scan.data, scan.points, factors))


def _depth(picture: CameraSample, errors: Errors) -> Any:
    wrong_m, changed = errors((picture.info.height, picture.info.width)), {}
    if (depth_m := picture.depth_m) is not None:
        changed["depth_data"] = (depth_m + wrong_m).astype("<f4").tobytes()
    if (points := picture.points) is not None:
        changed["points_data"] = _stretched(picture.points_data, points, 1 + wrong_m / points["z"])
    return _replace(picture, **changed)


def _color(picture: CameraSample, errors: Errors) -> Any:
    if (color := picture.color) is None:
        return picture
    wrong = (color + 255 * errors(color.shape) + 0.5).clip(0, 255)
    return _replace(picture, color_data=wrong.astype(np.uint8).tobytes())


def _fix(fix: GnssSample, errors: Errors) -> Any:
    return GnssSample(*Geodetic(**structs.asdict(fix)).of(rotations.vec3(errors((3,)))))


def _orientation(sample: Any, errors: Errors) -> Any:
    turned = rotations.turn(sample.orientation_wxyz, errors((3,)))
    return _replace(sample, orientation_wxyz=turned)


def _numbers(name: str) -> _Change:
    def change(sample: Any, errors: Errors) -> Any:
        values = np.asarray(getattr(sample, name), float)
        wrong = (values + errors(values.shape)).tolist()
        return _replace(sample, **{name: tuple(wrong) if values.ndim else wrong})

    return change


_OWN_WAYS: dict[type, dict[str, tuple[_Change, int]]] = {
    PlanarLidarSample: {"ranges_m": (_scan, 1)},
    Lidar3dSample: {"ranges_m": (_cloud, 1)},
    CameraSample: {"depth_m": (_depth, 1), "color": (_color, 3)},
    GnssSample: {"position_m": (_fix, 3)},
}


def _changes(sample_type: type) -> dict[str, tuple[_Change, int]]:
    """By field: how to change it, and how many amounts it takes if it is not given just one."""
    if sample_type in _OWN_WAYS:
        return _OWN_WAYS[sample_type]
    changes: dict[str, tuple[_Change, int]] = {}
    for name, kind in field_types(sample_type).items():
        items = getattr(kind, "item_types", None) or [getattr(kind, "item_type", kind)]
        if name == "orientation_wxyz":
            changes["orientation_rad"] = _orientation, 3
        elif all(isinstance(item, inspect.FloatType) for item in items):
            changes[name] = _numbers(name), len(items)
    return changes


class SampleNoise:
    def __init__(self, by: Mapping[str, Amount], is_noise: bool, types: Sequence[type]) -> None:
        self._changes = {sample_type: _changes(sample_type) for sample_type in types}
        self._is_noise, self._by = is_noise, dict[str, Any]()
        sizes = {name: n for one in self._changes.values() for name, (_, n) in one.items()}
        if not by:
            example = (
                f", as in by: {{{min(sizes)}: 0.1}}; it has {', '.join(sizes)}" if sizes else ""
            )
            raise InputRefusedError(f"say which numbers of its samples, and by how much{example}")
        for key, amount in by.items():
            name, scale = key, 1.0
            if key not in sizes and key.endswith("_deg"):
                name, scale = key.removesuffix("_deg") + "_rad", math.pi / 180
            if name not in sizes:
                raise InputRefusedError(unknown("field", key, sizes))
            if isinstance(amount, tuple) and len(amount) != sizes[name]:
                several = f", or {sizes[name]}" * (sizes[name] > 1)
                raise InputRefusedError(f"{key} takes one number{several}")
            self._by[name] = np.squeeze(amount) * scale

    def __call__(self, sample: Any, random: Callable[[str], np.random.Generator]) -> Any:
        changes = self._changes.get(type(sample), {})
        for name, amount in self._by.items():

            def errors(shape: tuple[int, ...], name: str = name, amount: Any = amount) -> Any:
                return amount * (
                    random(name).standard_normal(shape) if self._is_noise else np.ones(shape)
                )

            if name in changes:
                sample = changes[name][0](sample, errors)
        return sample
