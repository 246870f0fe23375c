"""Works out where each pixel looks. As in OpenCV, the centre of the first is at (0, 0)."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....core.data.samples import CameraInfo
from ....errors import BadInputError

LONGEST_SIDE = 8192
MAX_PIXELS = 3840 * 2160
UNTURNED = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)
_NEWTON_ROUNDS = 30
_WIDEST = math.tan(math.radians(85))
Grid = NDArray[np.float64]


class Pinhole(NamedTuple):
    """Holds the image size and the intrinsics of a camera without distortion, in pixels."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    def doubled(self) -> "Pinhole":
        """Give the same view with four pixels for each."""
        width, height, fx, fy, cx, cy = self
        return Pinhole(2 * width, 2 * height, 2 * fx, 2 * fy, 2 * cx + 0.5, 2 * cy + 0.5)


def ideal(width: int, height: int, fov_horizontal_rad: float) -> CameraInfo:
    """Give the intrinsics of a centred camera with square pixels and no distortion."""
    focal = width / 2 / math.tan(fov_horizontal_rad / 2)
    k = (focal, 0.0, (width - 1) / 2, 0.0, focal, (height - 1) / 2, 0.0, 0.0, 1.0)
    return CameraInfo(width, height, k, (0.0,) * 5, UNTURNED, projection(k))


def resized(info: CameraInfo, width: int, height: int) -> CameraInfo:
    """Give the intrinsics of the same view at another resolution."""

    def scaled(matrix: tuple[float, ...]) -> tuple[float, ...]:
        rows = np.reshape(matrix, (3, -1))
        for row, scale in enumerate((width / info.width, height / info.height)):
            rows[row] = scale * rows[row] + (scale - 1) / 2 * rows[2]
        return tuple(rows.ravel().tolist())

    return CameraInfo(width, height, scaled(info.k), info.d, info.r, scaled(info.p))


def projection(k: tuple[float, ...]) -> tuple[float, ...]:
    """Give the 3 by 4 projection matrix for a camera matrix, row by row."""
    return (*k[:3], 0.0, *k[3:6], 0.0, *k[6:], 0.0)


def check_size(width: int, height: int) -> None:
    sides_fit = 1 <= min(width, height) <= max(width, height) <= LONGEST_SIDE
    if not sides_fit or width * height > MAX_PIXELS:
        raise BadInputError(f"an image has at most {MAX_PIXELS} pixels, and {LONGEST_SIDE} a side")


class Lens:
    """Holds each pixel's direction, and warps rendered images by the camera's distortion.

    `x` and `y` give the directions at a depth of 1. `pinhole` is a view that covers them all.
    Without distortion that is the camera itself. With it, images are drawn in that view and then
    warped.
    """

    def __init__(self, info: CameraInfo) -> None:
        fx, _, cx, _, fy, cy = info.k[:6]
        columns, rows = np.meshgrid(np.arange(info.width), np.arange(info.height))
        x, y = (columns - cx) / fx, (rows - cy) / fy
        self.pinhole = Pinhole(info.width, info.height, fx, fy, cx, cy)
        self.distorts = any(info.d)
        if self.distorts:
            x, y = _undistorted(x, y, info.d)
            self._fit_pinhole(x, y, fx, fy)
        self.x = x.astype(np.float32)
        self.y = y.astype(np.float32)

    def _fit_pinhole(self, x: Grid, y: Grid, fx: float, fy: float) -> None:
        """Choose a pinhole view that covers all directions, and find each pixel's place in it."""
        spans = np.ptp(x) * fx, np.ptp(y) * fy
        shrink = min(1.0, (LONGEST_SIDE / 2 - 4) / max(*spans, 1))
        fx, fy = fx * shrink, fy * shrink
        columns = (x - x.min()) * fx + 1
        rows = (y - y.min()) * fy + 1
        width, height = int(columns.max()) + 3, int(rows.max()) + 3
        self.pinhole = Pinhole(width, height, fx, fy, 1 - x.min() * fx, 1 - y.min() * fy)
        left = columns.astype(np.int32)
        top = rows.astype(np.int32)
        self._corners = [top * width + left + step for step in (0, 1, width, width + 1)]
        self._right = (columns - left).astype(np.float32)
        self._down = (rows - top).astype(np.float32)
        self._nearest = self._corners[0] + (self._right > 0.5) + width * (self._down > 0.5)

    def nearest(self, image: NDArray[Any]) -> NDArray[Any]:
        """Warp an image by taking the nearest pixel, as labels need."""
        return image.take(self._nearest) if self.distorts else image

    def color(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Warp a colour image, with bilinear interpolation."""
        if not self.distorts:
            return image
        planes = [self._blended(self._neighbours(image[..., channel])) for channel in range(3)]
        return (np.stack(planes, axis=-1) + 0.5).astype(np.uint8)

    def depth(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        """Warp a depth image, without blending across an edge.

        It interpolates the inverse of depth, which is linear across a plane.
        """
        if not self.distorts:
            return image
        corners = self._neighbours(1 / image)
        a, b, c, d = corners
        smallest = functools.reduce(np.minimum, corners)
        largest = functools.reduce(np.maximum, corners)
        is_plane = (np.abs(a + d - b - c) < 1e-3 * smallest) & (largest < 1.1 * smallest)
        depth: NDArray[np.float32] = self.nearest(image)
        np.divide(1, self._blended(corners), out=depth, where=is_plane)
        return depth

    def _neighbours(self, plane: NDArray[Any]) -> list[NDArray[np.float32]]:
        """Give the four values of one channel that surround each output pixel."""
        flat = plane.astype(np.float32).ravel()
        return [flat.take(corner) for corner in self._corners]

    def _blended(self, corners: list[NDArray[np.float32]]) -> NDArray[np.float32]:
        """Interpolate bilinearly between the four values around each pixel."""
        a, b, c, d = corners
        upper = a + (b - a) * self._right
        lower = c + (d - c) * self._right
        return np.asarray(upper + (lower - upper) * self._down)


@functools.lru_cache(maxsize=16)
def lens_of(info: CameraInfo) -> Lens:
    """Give the lens for some intrinsics, from a cache."""
    return Lens(info)


def _undistorted(seen_x: Grid, seen_y: Grid, d: tuple[float, ...]) -> tuple[Grid, Grid]:
    """Invert the plumb-bob or the rational model, by Newton's method."""
    k1, k2, p1, p2, k3, k4, k5, k6 = (*d, 0, 0, 0)[:8]
    x = seen_x
    y = seen_y
    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_ROUNDS):
            r2 = x * x + y * y
            denominator = 1 + r2 * (k4 + r2 * (k5 + r2 * k6))
            gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / denominator
            numerator_slope = k1 + r2 * (2 * k2 + 3 * r2 * k3)
            denominator_slope = k4 + r2 * (2 * k5 + 3 * r2 * k6)
            slope = 2 * (numerator_slope - gain * denominator_slope) / denominator
            error_x = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) - seen_x
            error_y = y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) - seen_y
            xx = gain + slope * x * x + 2 * p1 * y + 6 * p2 * x
            yy = gain + slope * y * y + 2 * p2 * x + 6 * p1 * y
            xy = slope * x * y + 2 * (p1 * x + p2 * y)
            determinant = xx * yy - xy * xy
            if np.abs(error_x).max() + np.abs(error_y).max() < 1e-7:
                if determinant.min() > 0 and gain.min() > 0 and r2.max() < _WIDEST**2:
                    return x, y
                break
            x = x - (yy * error_x - xy * error_y) / determinant
            y = y - (xx * error_y - xy * error_x) / determinant
    raise BadInputError(
        "its distortion folds back within the image, so the corners look nowhere; calibrate with "
        "the board in the corners too, or with fewer coefficients"
    )
