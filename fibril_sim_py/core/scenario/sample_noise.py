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


def _perturb_scan(scan: PlanarLidarSample, errors: Errors) -> Any:
    ranges = scan.ranges_m
    perturbed = (ranges + errors(ranges.shape)).clip(scan.range_min_m, scan.range_max_m)
    perturbed = np.where(np.isfinite(ranges), perturbed, ranges)
    return _replace(scan, ranges_f32=perturbed.astype("<f4").tobytes())


def _scaled_points(data: bytes, points: np.ndarray, factors: np.ndarray) -> bytes:
    """Give a point cloud's bytes with each point moved along its ray by a factor."""
    buffer = bytearray(data)
    copied = np.frombuffer(buffer, points.dtype).reshape(points.shape)
    for axis in "xyz":
        copied[axis] *= np.maximum(factors, 0)
    return bytes(buffer)


def _perturb_cloud(scan: Lidar3dSample, errors: Errors) -> Any:
    x, y, z = (scan.points[axis].astype(float) for axis in "xyz")
    factors = 1 + errors(x.shape) / np.maximum(np.sqrt(x * x + y * y + z * z), 1e-9)
    return _replace(scan, data=_scaled_points(scan.data, scan.points, factors))


def _perturb_depth(image: CameraSample, errors: Errors) -> Any:
    errors_m = errors((image.info.height, image.info.width))
    changed = {}
    if (depth_m := image.depth_m) is not None:
        changed["depth_data"] = (depth_m + errors_m).astype("<f4").tobytes()
    if (points := image.points) is not None:
        changed["points_data"] = _scaled_points(
            image.points_data, points, 1 + errors_m / points["z"]
        )
    return _replace(image, **changed)


def _perturb_color(image: CameraSample, errors: Errors) -> Any:
    if (color := image.color) is None:
        return image
    perturbed = (color + 255 * errors(color.shape) + 0.5).clip(0, 255)
    return _replace(image, color_data=perturbed.astype(np.uint8).tobytes())


def _perturb_fix(fix: GnssSample, errors: Errors) -> Any:
    origin = Geodetic(**structs.asdict(fix))
    return GnssSample(*origin.of(rotations.vec3(errors((3,)))))


def _perturb_orientation(sample: Any, errors: Errors) -> Any:
    turned = rotations.turn(sample.orientation_wxyz, errors((3,)))
    return _replace(sample, orientation_wxyz=turned)


def _field_change(name: str) -> _Change:
    """Give a function that adds errors to a field of one or more floats."""

    def change(sample: Any, errors: Errors) -> Any:
        values = np.asarray(getattr(sample, name), float)
        perturbed = (values + errors(values.shape)).tolist()
        return _replace(sample, **{name: tuple(perturbed) if values.ndim else perturbed})

    return change


_SPECIAL_CHANGES: dict[type, dict[str, tuple[_Change, int]]] = {
    PlanarLidarSample: {"ranges_m": (_perturb_scan, 1)},
    Lidar3dSample: {"ranges_m": (_perturb_cloud, 1)},
    CameraSample: {"depth_m": (_perturb_depth, 1), "color": (_perturb_color, 3)},
    GnssSample: {"position_m": (_perturb_fix, 3)},
}


def _changes_by_field(sample_type: type) -> dict[str, tuple[_Change, int]]:
    """Give, by field, the function that changes it and its number of components.

    A fault gives either one amount for all components, or one for each.
    """
    if sample_type in _SPECIAL_CHANGES:
        return _SPECIAL_CHANGES[sample_type]
    changes: dict[str, tuple[_Change, int]] = {}
    for name, kind in field_types(sample_type).items():
        items = getattr(kind, "item_types", None) or [getattr(kind, "item_type", kind)]
        if name == "orientation_wxyz":
            changes["orientation_rad"] = _perturb_orientation, 3
        elif all(isinstance(item, inspect.FloatType) for item in items):
            changes[name] = _field_change(name), len(items)
    return changes


class SampleNoise:
    """Adds the bias or Gaussian noise of one fault to a device's samples."""

    def __init__(self, by: Mapping[str, Amount], is_noise: bool, types: Sequence[type]) -> None:
        self._changes = {sample_type: _changes_by_field(sample_type) for sample_type in types}
        self._is_noise = is_noise
        self._amounts: dict[str, Any] = {}
        sizes: dict[str, int] = {}
        for changes in self._changes.values():
            for name, (_, size) in changes.items():
                sizes[name] = size
        if not by:
            example = (
                f", as in by: {{{min(sizes)}: 0.1}}; it has {', '.join(sizes)}" if sizes else ""
            )
            raise InputRefusedError(f"say which numbers of its samples, and by how much{example}")
        for key, amount in by.items():
            name = key
            scale = 1.0
            if key not in sizes and key.endswith("_deg"):
                name = key.removesuffix("_deg") + "_rad"
                scale = math.pi / 180
            if name not in sizes:
                raise InputRefusedError(unknown("field", key, sizes))
            if isinstance(amount, tuple) and len(amount) != sizes[name]:
                several = f", or {sizes[name]}" if sizes[name] > 1 else ""
                raise InputRefusedError(f"{key} takes one number{several}")
            self._amounts[name] = np.squeeze(amount) * scale

    def __call__(self, sample: Any, random: Callable[[str], np.random.Generator]) -> Any:
        changes = self._changes.get(type(sample), {})
        for name, amount in self._amounts.items():

            def errors(shape: tuple[int, ...], name: str = name, amount: Any = amount) -> Any:
                if self._is_noise:
                    return amount * random(name).standard_normal(shape)
                return amount * np.ones(shape)

            if name in changes:
                change, _ = changes[name]
                sample = change(sample, errors)
        return sample
