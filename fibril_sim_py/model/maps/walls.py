"""Turns a Nav2 map into a world of walls."""

import io
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.math import rotations
from ...errors import BadInputError
from ...files.reading import MAX_ASSET_BYTES, read_bytes
from ...files.xml import numbers, to_text
from ..compose.defaults import FLOOR_MJCF
from .settings import MapFile

MAX_CELLS = 64_000_000
MAX_WALLS = 100_000
Rectangle = tuple[int, int, int, int]  # Left, bottom, right and top; the last two are excluded.


def occupied_cells(settings: MapFile, image_path: Path) -> NDArray[np.bool_]:
    """Tell which cells Nav2 reads as certainly occupied. Row 0 is the bottom of the image."""
    from PIL import Image, UnidentifiedImageError

    data = read_bytes(image_path, MAX_ASSET_BYTES)
    try:
        image = Image.open(io.BytesIO(data), formats=("PPM", "PNG", "BMP", "JPEG", "TIFF"))
        if image.width * image.height > MAX_CELLS:
            raise ValueError(f"it has more than {MAX_CELLS} cells")
        if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
            raise ValueError("it has 32-bit or signed pixels; save it with 8 bits, as PGM or PNG")
        if image.mode.startswith("I"):
            grey = np.asarray(image) >> 8
            opaque = np.True_
        else:
            pixels = np.asarray(image.convert("RGBA").convert("LA"))
            grey = pixels[..., 0]
            opaque = pixels[..., 1] == 255
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "it is not PGM or PNG" if isinstance(error, UnidentifiedImageError) else error
        raise BadInputError(f"cannot read the map image {image_path}: {cause}") from None
    if settings.mode.lower() == "raw":
        return np.asarray(grey == 100)[::-1]
    shades = np.arange(256, dtype=np.float32) / np.float32(255)
    occupancy = shades if settings.negate else 1 - shades
    is_wall = (occupancy >= settings.occupied_thresh) & (occupancy > settings.free_thresh)
    return np.asarray(is_wall[grey] & opaque)[::-1]


def merge(cells: NDArray[np.bool_]) -> list[Rectangle]:
    """Cover the cells with few rectangles. They may overlap, so a crossing cuts no wall in two."""
    uncovered = cells.copy()
    rectangles = []

    def run(line: NDArray[np.bool_], at: int) -> tuple[int, int]:
        """Give the start and the exclusive end of the run of occupied cells around `at`."""
        before = line[at::-1]
        after = line[at:]
        back = len(before) if before.all() else int(before.argmin())
        ahead = len(after) if after.all() else int(after.argmin())
        return at - back + 1, at + ahead

    def grow(grid: NDArray[np.bool_], row: int, column: int) -> Rectangle:
        """Grow a rectangle from a cell, first along its row and then up and down."""
        left, right = run(grid[row], column)
        bottom = row
        top = row + 1
        while top < len(grid) and grid[top, left:right].all():
            top += 1
        while bottom and grid[bottom - 1, left:right].all():
            bottom -= 1
        return left, bottom, right, top

    for row in np.flatnonzero(cells.any(axis=1)).tolist():
        while uncovered[row].any():
            column = int(uncovered[row].argmax())
            bottom, left, top, right = grow(cells.T, column, row)
            best = max(
                (grow(cells, row, column), (left, bottom, right, top)),
                key=lambda r: np.count_nonzero(uncovered[r[1] : r[3], r[0] : r[2]]),
            )
            uncovered[best[1] : best[3], best[0] : best[2]] = False
            rectangles.append(best)
            if len(rectangles) > MAX_WALLS:
                raise BadInputError(f"the map needs over {MAX_WALLS} walls; clean up its speckle")
    return rectangles


def world_mjcf(settings: MapFile, image_path: Path, wall_height_m: float) -> str:
    """Write the MJCF of a world with a floor, and a body called `map` that holds the walls."""
    root = ET.fromstring(FLOOR_MJCF)
    x_m, y_m, yaw_rad = settings.origin
    pose = {"pos": numbers((x_m, y_m, 0)), "quat": numbers(rotations.from_yaw(yaw_rad))}
    walls = ET.SubElement(root.findall("worldbody")[0], "body", {"name": "map", **pose})
    half_m = settings.resolution / 2
    half_height_m = wall_height_m / 2
    for left, bottom, right, top in merge(occupied_cells(settings, image_path)):
        centre = numbers(((left + right) * half_m, (bottom + top) * half_m, half_height_m))
        size = numbers(((right - left) * half_m, (top - bottom) * half_m, half_height_m))
        ET.SubElement(walls, "geom", type="box", pos=centre, size=size, rgba="0.45 0.5 0.6 1")
    return to_text(root)
