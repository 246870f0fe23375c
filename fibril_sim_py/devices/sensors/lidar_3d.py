"""`fibril_sim/lidar_3d`: rings of beams that turn, or a pattern that never repeats."""

import math
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from ...core.data.config import NonNegative, Positive, SensorConfig
from ...core.data.samples import LIDAR_3D, POINT, Lidar3dSample
from ...core.data.time import NS_PER_S
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError
from .range_noise import beams_due, check_range, noisy_ranges

MAX_POINTS = 1 << 20
_WORTH_COMPILING = 100_000  # Rays a second. Loading the compiled code takes half a second.
_GOLDEN = (math.sqrt(5) - 1) / 2  # Steps of this share of a turn fill it most evenly.
_SPINS, _NODS = 18, 1 + _GOLDEN  # Of the pattern that does not repeat, in one scan.
_Elevation = Annotated[float, Meta(ge=-math.pi / 2, le=math.pi / 2)]


class Lidar3dConfig(SensorConfig, frozen=True, kw_only=True):
    """A key that is given replaces the preset's."""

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
    """That the columns take up, each with its width."""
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
    """Column by column, and within one from the lowest ring up."""
    columns, rings = layout.columns, layout.rings
    span_rad = layout.elevation_max_rad - layout.elevation_min_rad
    times = np.arange(columns) / columns
    if layout.repeats:
        heights = np.arange(rings)[np.newaxis] / max(1, rings - 1)
    else:  # Each laser sweeps up and down through a band of its own, while all spin fast.
        nods = np.abs(times * _NODS % 1 * 2 - 1)
        heights, times = (nods[:, np.newaxis] + np.arange(rings)) / rings, times * _SPINS
    cos, sin = np.vectorize(math.cos), np.vectorize(math.sin)
    elevations = layout.elevation_min_rad + span_rad * heights
    azimuths, level = first_rad + share * math.tau * times[:, np.newaxis], cos(elevations)
    parts = np.broadcast_arrays(level * cos(azimuths), level * sin(azimuths), sin(elevations))
    return np.stack(parts, axis=-1).reshape(-1, 3)


class Lidar3d(Device):
    config_type = Lidar3dConfig
    declared_type = ScanPattern
    outputs = (LIDAR_3D,)

    @classmethod
    def declare(cls, config: Lidar3dConfig, builder: ModelBuilder) -> ScanPattern:
        keys = [key for key in ScanPattern.__struct_fields__ if hasattr(config, key)]
        given = {key: value for key in keys if (value := getattr(config, key)) is not None}
        if config.preset:
            layout = structs.replace(_preset(config.preset, config.rate_hz), **given)
        elif missing := [key for key in keys if key not in {"range_min_m", *given}]:
            raise BadInputError(f'missing key "{missing[0]}"; give it, or a preset')
        else:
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
        self._layout, self._noise_m = layout, config.range_noise_m
        share = _share_of_a_turn(config, layout.columns)
        increment_s = min(share, 1) / (config.rate_hz * layout.columns) if config.rolling else 0.0
        self._increment_ns, self._entity_manager, self._scans = increment_s * NS_PER_S, 0, 0
        self._first = _directions(layout, config.azimuth_min_rad, share)
        self._rays = context.rays(self._first, layout.range_max_m)
        if config.housing_m:
            self._rays.see_through_own(config.housing_m)
        self._rays.keep_surfaces()
        if len(self._first) * config.rate_hz >= _WORTH_COMPILING:
            self._rays.speed_up()
        self._random = context.random("range")
        self._points = np.zeros(len(self._first), POINT)
        self._points["time"] = np.repeat(np.arange(layout.columns) * increment_s, layout.rings)
        self._points["ring"] = np.tile(np.arange(layout.rings), layout.columns)
        self._xyz = self._first.T.astype(np.float32, order="C")

    def measure(self, world: WorldView) -> Lidar3dSample | None:
        columns, rings = self._layout.columns, self._layout.rings
        due = beams_due(world.time_ns - world.nominal_time_ns, self._increment_ns, columns)
        if due > self._entity_manager:
            self._rays.cast(self._entity_manager * rings, due * rings)
        self._entity_manager = due % columns
        if self._entity_manager:
            return None
        scan = self._scan()
        if not self._layout.repeats:
            self._turn_the_pattern()
        return scan

    def _scan(self) -> Lidar3dSample:
        limits_m = self._layout.range_min_m, self._layout.range_max_m
        ranges = noisy_ranges(self._rays.distances_m, limits_m, self._noise_m, self._random)
        points, is_hit = self._points, np.isfinite(ranges)
        with np.errstate(invalid="ignore"):
            points["x"], points["y"], points["z"] = self._xyz * ranges
        points["intensity"] = 100 * self._rays.brightness()
        rows = points.view(np.uint64).reshape(len(points), -1)  # Padding and all, and quickly.
        return Lidar3dSample(rows.compress(is_hit, axis=0).tobytes())

    def _turn_the_pattern(self) -> None:
        self._scans += 1
        angle, (x, y, z) = math.tau * (self._scans * _GOLDEN % 1), self._first.T
        cos, sin = math.cos(angle), math.sin(angle)
        turned = np.array([cos * x - sin * y, sin * x + cos * y, z])
        self._rays.aim(turned.T)
        self._xyz = turned.astype(np.float32)
