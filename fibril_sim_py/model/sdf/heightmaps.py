"""Converts the image of a `<heightmap>` into a MuJoCo height field."""

import io
import warnings
from typing import Any, NamedTuple

import numpy as np

from ...errors import BadInputError
from ..resources.assets import Assets

MAX_SAMPLES = 4097 * 4097
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "PPM")


class Heights(NamedTuple):
    """Names a stored height field, with the range of its values. A GeoTIFF's are metres."""

    asset: str
    lowest: float
    highest: float
    is_elevation: bool

    def extent_m(self, size_m: float | None) -> tuple[float, float]:
        """Give the height of the lowest point, and that of the highest above it, as Gazebo does."""
        if self.is_elevation:
            return self.lowest, self.highest - self.lowest if size_m is None else size_m
        share = self.lowest / self.highest if self.highest > 0 else 0.0
        size_m = 1.0 if size_m is None else size_m
        return share * size_m, (1 - share) * size_m


def add_heights(data: bytes, assets: Assets) -> Heights:
    from PIL import Image, TiffImagePlugin

    # Elevation models often have 64-bit floats, which Pillow can unpack but does not look for.
    for order, raw in ((TiffImagePlugin.II, "F;64F"), (TiffImagePlugin.MM, "F;64BF")):
        TiffImagePlugin.OPEN_INFO.setdefault((order, 1, (3,), 1, (64,), ()), ("F", raw))
    limit = f"a heightmap has at most {MAX_SAMPLES} samples; shrink it"
    try:
        with warnings.catch_warnings(action="ignore"):
            image: Any = Image.open(io.BytesIO(data), formats=_FORMATS)
            if image.width * image.height > MAX_SAMPLES:
                raise BadInputError(f"it is {image.width} by {image.height}, and {limit}")
            is_deep = image.mode.startswith(("I", "F"))
            heights = np.asarray(image if is_deep else image.convert("RGB").getchannel(0), "<f4")
    except Image.DecompressionBombError:
        raise BadInputError(limit) from None
    except BadInputError:
        raise
    except (OSError, ValueError, SyntaxError):
        raise BadInputError(
            "it is not a whole PNG, JPEG or TIFF image; convert it to one"
        ) from None
    if min(heights.shape) < 2:
        raise BadInputError("a heightmap has at least 2 samples each way")
    known = heights[np.isfinite(heights) & (heights > -1e4)]  # Elevation models have gaps.
    lowest, highest = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    heights = np.nan_to_num(heights, nan=lowest).clip(lowest, highest)[::-1]
    name = assets.add(np.array(heights.shape, "<i4").tobytes() + heights.tobytes(), ".hfield")
    return Heights(name, lowest, highest, image.mode == "F")
