"""The `fibril_sim/lidar_3d` device scans with spinning rings, or a pattern that never repeats."""

import math
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from ...core.data.config import NonNegative, Positive
from ...core.data.samples import LIDAR_3D, POINT, Lidar3dSample
from ...core.data.time import NS_PER_S
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext, NotBefore
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError
from .range_noise import check_range, noisy_ranges
from .ray_sensor import RaySensorConfig, make_rays

MAX_POINTS = 1 << 20
_GOLDEN = (math.sqrt(5) - 1) / 2  # Steps of this share of a turn fill it most evenly.
# In one scan, the pattern that does not repeat spins and sweeps up and down this many times.
_SPINS = 18
_NODS = 1 + _GOLDEN
_Elevation = Annotated[float, Meta(ge=-math.pi / 2, le=math.pi / 2)]


class Lidar3dConfig(RaySensorConfig, frozen=True, kw_only=True):
    """Sets the scan pattern, range and noise of a 3D lidar.

    A key that is given replaces the value of the preset.
    """

    rate_hz: Positive = 10.0
    preset: Literal["vlp16", "os1_32", "os1_64", "os1_128", "mid360"] | None = None
    columns: Annotated[int, Meta(ge=1, le=MAX_POINTS)] | None = None
    rings: Annotated[int, Meta(ge=1, le=4096)] | None = None
    elevation_min_rad: _Elevation | None = None
    elevation_max_rad: _Elevation | None = None
    azimuth_min_rad: float = 0.0
    azimuth_max_rad: float | None = None
    range_min_m: NonNegative | None = None
    range_max_m: Positive | None = None
    range_noise_m: NonNegative = 0.0
    rolling: bool = True
    housing_m: NonNegative = 0.0


class ScanPattern(Struct, frozen=True):
    """Holds a lidar's beam layout and range, from its preset and its own keys together."""

    columns: int
    rings: int
    elevation_min_rad: float
    elevation_max_rad: float
    range_min_m: float
    range_max_m: float
    repeats: bool = True


def _preset(name: str, rate_hz: float) -> ScanPattern:
    if name == "vlp16":  # It fires a column every 55.296 µs, however fast it turns.
        return ScanPattern(round(1 / 55.296e-6 / rate_hz), 16, *_radians(-15, 15), 0.4, 100.0)
    if name == "mid360":  # 200,000 points a second, from four lasers.
        return ScanPattern(round(50_000 / rate_hz), 4, *_radians(-7, 52), 0.1, 70.0, repeats=False)
    return ScanPattern(1024, int(name.partition("_")[2]), *_radians(-22.5, 22.5), 0.8, 120.0)


def _radians(lowest_deg: float, highest_deg: float) -> tuple[float, float]:
    return math.radians(lowest_deg), math.radians(highest_deg)


def _share_of_a_turn(config: Lidar3dConfig, columns: int) -> float:
    """Give the share of a whole turn that the columns take up, each with its width."""
    if config.azimuth_max_rad is None:
        return 1.0
    span_rad = config.azimuth_max_rad - config.azimuth_min_rad
    if not 0 <= span_rad < math.tau:
        raise BadInputError(
            "it must be above azimuth_min_rad, by less than a turn; for a whole turn, leave it out",
            "azimuth_max_rad",
        )
    return span_rad / math.tau * columns / max(1, columns - 1)


def _directions(layout: ScanPattern, first_rad: float, share: float) -> NDArray[np.float64]:
    """Give the beams' unit vectors, column by column, and within one from the lowest ring up."""
    columns = layout.columns
    rings = layout.rings
    span_rad = layout.elevation_max_rad - layout.elevation_min_rad
    times = np.arange(columns) / columns
    if layout.repeats:
        heights = np.arange(rings)[np.newaxis] / max(1, rings - 1)
    else:  # Each laser sweeps up and down through a band of its own, while all spin fast.
        sweeps = np.abs(times * _NODS % 1 * 2 - 1)
        heights = (sweeps[:, np.newaxis] + np.arange(rings)) / rings
        times = times * _SPINS
    cos, sin = np.vectorize(math.cos), np.vectorize(math.sin)
    elevations = layout.elevation_min_rad + span_rad * heights
    azimuths = first_rad + share * math.tau * times[:, np.newaxis]
    level = cos(elevations)
    parts = np.broadcast_arrays(level * cos(azimuths), level * sin(azimuths), sin(elevations))
    return np.stack(parts, axis=-1).reshape(-1, 3)


class Lidar3d(Device):
    """Casts each column of beams when its time comes, and gives a point cloud for each scan."""

    config_type = Lidar3dConfig
    declared_type = ScanPattern
    outputs = (LIDAR_3D,)

    @classmethod
    def declare(cls, config: Lidar3dConfig, builder: ModelBuilder) -> ScanPattern:
        keys = [key for key in ScanPattern.__struct_fields__ if hasattr(config, key)]
        given = {key: value for key in keys if (value := getattr(config, key)) is not None}
        if config.preset:
            layout = structs.replace(_preset(config.preset, config.rate_hz), **given)
        else:
            missing = [key for key in keys if key not in {"range_min_m", *given}]
            if missing:
                raise BadInputError(f'missing key "{missing[0]}"; give it, or a preset')
            layout = ScanPattern(**{"range_min_m": 0.0} | given)  # type: ignore[arg-type]
        if not 1 <= layout.columns * layout.rings <= MAX_POINTS:
            raise BadInputError(f"a scan has from 1 to {MAX_POINTS} points", "columns")
        if layout.elevation_min_rad > layout.elevation_max_rad:
            raise BadInputError("the highest ring is below the lowest", "elevation_max_rad")
        if config.azimuth_max_rad is not None and not layout.repeats:
            raise BadInputError("this pattern always covers a whole turn", "azimuth_max_rad")
        check_range(layout.range_min_m, layout.range_max_m)
        return layout

    def __init__(self, config: Lidar3dConfig, context: DeviceContext) -> None:
        layout: ScanPattern = context.declared
        self._layout = layout
        self._noise_m = config.range_noise_m
        share = _share_of_a_turn(config, layout.columns)
        increment_s = min(share, 1) / (config.rate_hz * layout.columns) if config.rolling else 0.0
        self._increment_ns = increment_s * NS_PER_S
        self._scans = 0
        self._first_directions = _directions(layout, config.azimuth_min_rad, share)
        self._rays = make_rays(config, context, self._first_directions, layout.range_max_m)
        if config.housing_m:
            self._rays.see_through_own(config.housing_m)
        self._rays.keep_surfaces()
        self._random = context.random("range")
        self._points = np.zeros(len(self._first_directions), POINT)
        self._points["time"] = np.repeat(np.arange(layout.columns) * increment_s, layout.rings)
        self._points["ring"] = np.tile(np.arange(layout.rings), layout.columns)
        self._xyz = self._first_directions.T.astype(np.float32, order="C")

    def measure(self, world: WorldView) -> Lidar3dSample | NotBefore:
        rings = self._layout.rings
        ends_ns = self._rays.roll(world.nominal_time_ns, world.time_ns, self._increment_ns, rings)
        if ends_ns is not None:
            return NotBefore(ends_ns)
        scan = self._scan()
        if not self._layout.repeats:
            self._rotate_pattern()
        return scan

    def _scan(self) -> Lidar3dSample:
        """Make the sample from the finished scan, with only the points that are in range."""
        limits_m = self._layout.range_min_m, self._layout.range_max_m
        ranges = noisy_ranges(self._rays.distances_m, limits_m, self._noise_m, self._random)
        points = self._points
        is_hit = np.isfinite(ranges)
        with np.errstate(invalid="ignore"):
            points["x"], points["y"], points["z"] = self._xyz * ranges
        points["intensity"] = 100 * self._rays.brightness()
        # Rows of whole words are quick to select, and keep each point's padding.
        rows = points.view(np.uint64).reshape(len(points), -1)
        return Lidar3dSample(rows.compress(is_hit, axis=0).tobytes())

    def _rotate_pattern(self) -> None:
        """Turn the pattern about Z for the next scan, so that it never repeats."""
        self._scans += 1
        angle = math.tau * (self._scans * _GOLDEN % 1)
        x, y, z = self._first_directions.T
        cos, sin = math.cos(angle), math.sin(angle)
        turned = np.array([cos * x - sin * y, sin * x + cos * y, z])
        self._rays.aim(turned.T)
        self._xyz = turned.astype(np.float32)
