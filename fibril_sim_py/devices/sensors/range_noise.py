"""What the sensors that measure distances share."""

import numpy as np
from numpy.typing import NDArray

from ...errors import BadInputError

ROUNDING = 1e-9  # So that a beam whose time is exactly on a boundary is cast there.


def check_range(least_m: float, most_m: float) -> None:
    if least_m >= most_m:
        raise BadInputError("range_max_m must be above range_min_m", "range_max_m")


def beams_due(elapsed_ns: int, increment_ns: float, beams: int) -> int:
    """How many of a scan's beams have had their time. With no increment, all have."""
    return min(beams, int(elapsed_ns / increment_ns + ROUNDING) + 1) if increment_ns else beams


def noisy_ranges(
    truth_m: NDArray[np.float64],
    limits_m: tuple[float, float],
    noise_m: float,
    random: np.random.Generator,
) -> NDArray[np.float32]:
    """By REP 117, from the distances of a `RayFan`. Noise never takes one out of range."""
    (least_m, most_m), ranges = limits_m, truth_m
    if noise_m:
        ranges = random.standard_normal(len(truth_m))
        ranges *= noise_m
        ranges += truth_m
        np.minimum(np.maximum(ranges, least_m, out=ranges), most_m, out=ranges)
    ranges32 = ranges.astype("<f4")
    ranges32[truth_m < least_m] = -np.inf
    ranges32[(truth_m < 0) | (truth_m > most_m)] = np.inf
    return ranges32
