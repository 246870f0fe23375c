"""Integer nanoseconds, from decimal seconds and rates, in exact arithmetic."""

import math
from fractions import Fraction

from ...errors import BadInputError

NS_PER_S = 1_000_000_000
NEVER_NS = 2**63 - 1
LONGEST_RUN_S = 2**31 - 1  # The most that a ROS time stamp holds.


def exact(value: float) -> Fraction:
    """The decimal number that was typed, and not its nearest binary fraction."""
    return Fraction(str(value))


def to_ns(seconds: float) -> int:
    return round(exact(seconds) * NS_PER_S)


def duration_to_ns(seconds: float, name: str) -> int:
    """A length of time given by the user under `name`."""
    if not (math.isfinite(seconds) and 0 < seconds <= LONGEST_RUN_S):
        raise BadInputError(f"{name} must be above 0 and at most {LONGEST_RUN_S} s, not {seconds}")
    return to_ns(seconds)


def period_ns(rate_hz: float) -> Fraction:
    return NS_PER_S / exact(rate_hz)


def format_s(time_ns: int) -> str:
    """Seconds with every digit that counts, such as `4.1 s`."""
    return f"{time_ns // NS_PER_S}.{time_ns % NS_PER_S:09d}".rstrip("0").rstrip(".") + " s"
