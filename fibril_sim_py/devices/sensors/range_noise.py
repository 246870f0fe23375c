"""Holds the range limits and noise that the distance sensors share."""

import numpy as np
from numpy.typing import NDArray

from ...errors import BadInputError


def check_range(min_m: float, max_m: float) -> None:
    if min_m >= max_m:
        raise BadInputError("range_max_m must be above range_min_m", "range_max_m")


def noisy_ranges(
    truth_m: NDArray[np.float64],
    limits_m: tuple[float, float],
    noise_m: float,
    random: np.random.Generator,
) -> NDArray[np.float32]:
    """Turn the distances of a `RayFan` into ranges with noise, as REP 117 defines them.

    Too near is -inf, and too far or no hit is +inf. Noise never takes a reading out of range.
    """
    min_m, max_m = limits_m
    ranges = truth_m
    if noise_m:
        ranges = random.standard_normal(len(truth_m))
        ranges *= noise_m
        ranges += truth_m
        np.minimum(np.maximum(ranges, min_m, out=ranges), max_m, out=ranges)
    ranges32 = ranges.astype("<f4")
    if truth_m.item(truth_m.argmin()) < min_m or truth_m.item(truth_m.argmax()) > max_m:
        ranges32[truth_m < min_m] = -np.inf
        ranges32[(truth_m < 0) | (truth_m > max_m)] = np.inf
    return ranges32
