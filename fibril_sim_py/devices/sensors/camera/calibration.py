"""Reads a real camera's calibration, as ROS's `camera_calibration` saves it."""

import math
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ....core.data.samples import CameraInfo
from ....errors import BadInputError
from .lens import UNTURNED, check_size, projection

_MAX_CHARACTERS = 100_000


def read_calibration(text: str) -> CameraInfo:
    """Parse and check the YAML text of a calibration file."""
    try:
        # The base loader keeps each value as text, and builds nothing from OpenCV's tags.
        plain = text.removeprefix("%YAML:1.0")
        data = YAML(typ="base").load(plain) if len(text) < _MAX_CHARACTERS else None
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        raise BadInputError(f"it is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(data, dict):
        raise BadInputError("it is not a calibration, with a camera_matrix")
    width, height = (int(_numbers(data, key, 1)[0]) for key in ("image_width", "image_height"))
    check_size(width, height)
    k = _numbers(data, "camera_matrix", 9)
    d = _numbers(data, "distortion_coefficients", None)
    if min(k[0], k[4]) < 1 or k[1]:
        raise BadInputError("its camera_matrix needs focal lengths in pixels, and no skew")
    model = data.get("distortion_model", "plumb_bob")
    if any(d[8:]) or (any(d) and model not in ("plumb_bob", "rational_polynomial")):
        raise BadInputError(
            "its distortion must be plumb_bob, or rational_polynomial with eight coefficients; for "
            "rectified images, set its coefficients to zero"
        )
    r = _numbers(data, "rectification_matrix", 9, UNTURNED)
    p = _numbers(data, "projection_matrix", 12, projection(k))
    count = 8 if any(d[5:]) else 5
    padded = d + (0.0,) * 8
    return CameraInfo(width, height, k, padded[:count], r, p)


def _numbers(
    data: dict[str, Any], key: str, count: int | None, default: tuple[float, ...] | None = None
) -> tuple[float, ...]:
    """Give the numbers under a key, which must be `count` of them unless that is None."""
    if key not in data:
        if default is None:
            raise BadInputError(f"it has no {key}")
        return default
    value = data[key].get("data") if isinstance(data[key], dict) else data[key]
    try:
        numbers = tuple(map(float, value if isinstance(value, list) else [value]))
    except (TypeError, ValueError):
        numbers = (math.nan,)
    if count not in (None, len(numbers)) or not all(abs(number) < 1e9 for number in numbers):
        raise BadInputError(f"its {key} must be {count or 'some'} numbers, with decimal points")
    return numbers
