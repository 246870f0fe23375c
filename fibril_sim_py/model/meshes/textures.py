"""Stores images as textures, which MuJoCo takes as PNG."""

import io
import warnings

from ...errors import BadInputError
from ..resources.assets import Assets

LONGEST_SIDE = 2048  # A larger image is shrunk.
_FORMATS = ("PNG", "JPEG", "TGA", "BMP", "TIFF", "GIF", "DDS", "WEBP")


def add_texture(data: bytes, assets: Assets, square: bool = False) -> str:
    """Store an image as a PNG and give its asset name.

    A shape with no texture coordinates needs a `square` texture.
    """
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
            sides = [max(image.size)] * 2 if square else image.size
            size = min(sides[0], LONGEST_SIDE), min(sides[1], LONGEST_SIDE)
            if image.format == "PNG" and image.size == size:
                image.verify()
                return assets.add(data, ".png")
            file = io.BytesIO()
            image.convert("RGB").resize(size).save(file, "PNG", compress_level=2)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise BadInputError("a texture is not a whole PNG, JPEG, TGA, BMP or DDS image") from None
    return assets.add(file.getvalue(), ".png")


def mean_color(png: bytes) -> tuple[float, ...]:
    from PIL import Image

    pixel = Image.open(io.BytesIO(png)).convert("RGB").resize((1, 1), Image.Resampling.BOX)
    return (*(channel / 255 for channel in pixel.tobytes()), 1.0)
