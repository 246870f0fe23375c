"""Converts decimal seconds and rates to integer nanoseconds, in exact arithmetic."""

import math
from fractions import Fraction

from ...errors import BadInputError

NS_PER_S = 1_000_000_000
NEVER_NS = 2**63 - 1
LONGEST_RUN_S = 2**31 - 1  # The most that a ROS time stamp holds.


def exact(value: float) -> Fraction:
    """Give the decimal number that was typed, rather than its nearest binary fraction."""
    return Fraction(str(value))


def to_ns(seconds: float) -> int:
    return round(exact(seconds) * NS_PER_S)


def duration_to_ns(seconds: float, name: str) -> int:
    """Check and convert a duration that the user has given under `name`."""
    if not (math.isfinite(seconds) and 0 < seconds <= LONGEST_RUN_S):
        raise BadInputError(f"{name} must be above 0 and at most {LONGEST_RUN_S} s, not {seconds}")
    return to_ns(seconds)


def period_ns(rate_hz: float) -> Fraction:
    return NS_PER_S / exact(rate_hz)


def format_s(time_ns: int) -> str:
    """Format a time in seconds with every significant digit, such as `4.1 s`."""
    digits = f"{time_ns // NS_PER_S}.{time_ns % NS_PER_S:09d}"
    return digits.rstrip("0").rstrip(".") + " s"


def expiry_ns(time_ns: int, timeout_ns: int, scripted: bool) -> int:
    """Give when a command times out. A scripted one never does, nor any with a time-out of 0."""
    return NEVER_NS if scripted or not timeout_ns else time_ns + timeout_ns
