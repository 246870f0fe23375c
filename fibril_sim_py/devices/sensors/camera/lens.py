"""Where each pixel looks. As in OpenCV, the centre of the first is at (0, 0)."""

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
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    def doubled(self) -> "Pinhole":
        """The same view, with four pixels for each."""
        width, height, fx, fy, cx, cy = self
        return Pinhole(2 * width, 2 * height, 2 * fx, 2 * fy, 2 * cx + 0.5, 2 * cy + 0.5)


def ideal(width: int, height: int, fov_horizontal_rad: float) -> CameraInfo:
    focal = width / 2 / math.tan(fov_horizontal_rad / 2)
    k = (focal, 0.0, (width - 1) / 2, 0.0, focal, (height - 1) / 2, 0.0, 0.0, 1.0)
    return CameraInfo(width, height, k, (0.0,) * 5, UNTURNED, projection(k))


def resized(info: CameraInfo, width: int, height: int) -> CameraInfo:
    """The same view, with other pixels."""

    def scaled(matrix: tuple[float, ...]) -> tuple[float, ...]:
        rows = np.reshape(matrix, (3, -1))
        for row, scale in enumerate((width / info.width, height / info.height)):
            rows[row] = scale * rows[row] + (scale - 1) / 2 * rows[2]
        return tuple(rows.ravel().tolist())

    return CameraInfo(width, height, scaled(info.k), info.d, info.r, scaled(info.p))


def projection(k: tuple[float, ...]) -> tuple[float, ...]:
    return (*k[:3], 0.0, *k[3:6], 0.0, *k[6:], 0.0)


def check_size(width: int, height: int) -> None:
    if not (1 <= min(width, height) <= max(width, height) <= LONGEST_SIDE) or (
        width * height > MAX_PIXELS
    ):
        raise BadInputError(f"an image has at most {MAX_PIXELS} pixels, and {LONGEST_SIDE} a side")


class Lens:
    """`x` and `y` give each pixel's direction at a depth of 1. `pinhole` is a view that covers all.

    Without distortion that is the camera itself. With it, images are drawn there and then warped.
    """

    def __init__(self, info: CameraInfo) -> None:
        fx, _, cx, _, fy, cy = info.k[:6]
        columns, rows = np.meshgrid(np.arange(info.width), np.arange(info.height))
        x, y = (columns - cx) / fx, (rows - cy) / fy
        self.pinhole = Pinhole(info.width, info.height, fx, fy, cx, cy)
        self.distorts = any(info.d)
        if self.distorts:
            x, y = _undistorted(x, y, info.d)
            self._cover(x, y, fx, fy)
        self.x, self.y = x.astype(np.float32), y.astype(np.float32)

    def _cover(self, x: Grid, y: Grid, fx: float, fy: float) -> None:
        spans = np.ptp(x) * fx, np.ptp(y) * fy
        shrink = min(1.0, (LONGEST_SIDE / 2 - 4) / max(*spans, 1))
        fx, fy = fx * shrink, fy * shrink
        columns, rows = (x - x.min()) * fx + 1, (y - y.min()) * fy + 1
        width, height = int(columns.max()) + 3, int(rows.max()) + 3
        self.pinhole = Pinhole(width, height, fx, fy, 1 - x.min() * fx, 1 - y.min() * fy)
        left, top = columns.astype(np.int32), rows.astype(np.int32)
        self._corners = [top * width + left + step for step in (0, 1, width, width + 1)]
        self._right, self._down = (
            (columns - left).astype(np.float32),
            (rows - top).astype(np.float32),
        )
        self._nearest = self._corners[0] + (self._right > 0.5) + width * (self._down > 0.5)

    def nearest(self, image: NDArray[Any]) -> NDArray[Any]:
        return image.take(self._nearest) if self.distorts else image

    def color(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if not self.distorts:
            return image
        planes = [self._blended(self._around(image[..., channel])) for channel in range(3)]
        return (np.stack(planes, axis=-1) + 0.5).astype(np.uint8)

    def depth(self, image: NDArray[np.float32]) -> NDArray[np.float32]:
        """The inverse of depth is linear across a plane. Across an edge, nothing is blended."""
        if not self.distorts:
            return image
        a, b, c, d = corners = self._around(1 / image)
        least, most = functools.reduce(np.minimum, corners), functools.reduce(np.maximum, corners)
        is_plane = (np.abs(a + d - b - c) < 1e-3 * least) & (most < 1.1 * least)
        depth: NDArray[np.float32] = self.nearest(image)
        np.divide(1, self._blended(corners), out=depth, where=is_plane)
        return depth

    def _around(self, plane: NDArray[Any]) -> list[NDArray[np.float32]]:
        flat = plane.astype(np.float32).ravel()
        return [flat.take(corner) for corner in self._corners]

    def _blended(self, corners: list[NDArray[np.float32]]) -> NDArray[np.float32]:
        a, b, c, d = corners
        upper, lower = a + (b - a) * self._right, c + (d - c) * self._right
        return np.asarray(upper + (lower - upper) * self._down)


@functools.lru_cache(maxsize=16)
def lens_of(info: CameraInfo) -> Lens:
    return Lens(info)


def _undistorted(seen_x: Grid, seen_y: Grid, d: tuple[float, ...]) -> tuple[Grid, Grid]:
    """Inverts the plumb-bob or the rational model, by Newton's method."""
    (k1, k2, p1, p2, k3, k4, k5, k6), x, y = (*d, 0, 0, 0)[:8], seen_x, seen_y
    with np.errstate(all="ignore"):
        for _ in range(_NEWTON_ROUNDS):
            r2 = x * x + y * y
            below = 1 + r2 * (k4 + r2 * (k5 + r2 * k6))
            gain = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / below
            rise, fall = k1 + r2 * (2 * k2 + 3 * r2 * k3), k4 + r2 * (2 * k5 + 3 * r2 * k6)
            slope = 2 * (rise - gain * fall) / below
            miss_x = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) - seen_x
            miss_y = y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) - seen_y
            xx = gain + slope * x * x + 2 * p1 * y + 6 * p2 * x
            yy = gain + slope * y * y + 2 * p2 * x + 6 * p1 * y
            xy = slope * x * y + 2 * (p1 * x + p2 * y)
            determinant = xx * yy - xy * xy
            if np.abs(miss_x).max() + np.abs(miss_y).max() < 1e-7:
                if determinant.min() > 0 and gain.min() > 0 and r2.max() < _WIDEST**2:
                    return x, y
                break
            x = x - (yy * miss_x - xy * miss_y) / determinant
            y = y - (xx * miss_y - xy * miss_x) / determinant
    raise BadInputError(
        "its distortion folds back within the image, so the corners look nowhere; calibrate with "
        "the board in the corners too, or with fewer coefficients"
    )
