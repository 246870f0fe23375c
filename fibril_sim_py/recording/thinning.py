"""Chooses which of the stack's messages a trace and a bag keep, and counts the others."""

import fnmatch
from collections import Counter

from ..core.data.stack_records import HeardMessage, HeardTopic
from ..core.data.time import NS_PER_S
from ..core.plan import SimulationPlan

OCCUPANCY_GRID = "nav_msgs/msg/OccupancyGrid"
# These types are kept at a low rate, unless the manifest names their topic.
THINNED_TYPES = (
    OCCUPANCY_GRID,
    "nav_msgs/msg/Path",
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
)
MESSAGES_AT_ONCE = 10
MESSAGES_PER_S = 2
BYTES_AT_ONCE = 64 << 20
BYTES_PER_S = 1 << 20
_RECORD_BYTES = 32
_STAMP_END = 12  # A stamp follows the four bytes of the CDR header.


class _TokenBucket:
    """Allows a burst, and then an amount for each simulated second."""

    def __init__(self, at_once: float, per_s: float) -> None:
        self._left = self._at_once = at_once
        self._per_s = per_s
        self._time_s = 0.0

    def take(self, amount: float, time_s: float) -> bool:
        self._left = min(self._at_once, self._left + (time_s - self._time_s) * self._per_s)
        self._time_s = time_s
        if is_allowed := amount <= self._left:
            self._left -= amount
        return is_allowed


class _TopicLimits:
    """Holds the allowance of one topic."""

    def __init__(self, topic: HeardTopic, is_named: bool) -> None:
        is_thinned = topic.type in THINNED_TYPES and not is_named
        self._messages = _TokenBucket(MESSAGES_AT_ONCE, MESSAGES_PER_S) if is_thinned else None
        self._bytes = _TokenBucket(BYTES_AT_ONCE, BYTES_PER_S)
        self._skips_repeats = is_thinned and topic.type == OCCUPANCY_GRID
        self._last = b""

    def allow(self, data: bytes, time_s: float) -> bool:
        if self._skips_repeats and data[_STAMP_END:] == self._last:
            return False
        if self._messages and not self._messages.take(1, time_s):
            return False
        if not self._bytes.take(len(data) + _RECORD_BYTES, time_s):
            return False
        if self._skips_repeats:
            self._last = data[_STAMP_END:]
        return True


class Thinner:
    """Decides on each message in turn. `left_out` has the count for each topic."""

    def __init__(self, plan: SimulationPlan) -> None:
        self.left_out = Counter[str]()
        self._named = (*plan.topics, *plan.recorded_topics)
        self._timestep_s = plan.timestep_ns / NS_PER_S
        self._limits: dict[str, _TopicLimits] = {}

    def keeps(self, message: HeardMessage) -> bool:
        name = message.topic.name
        if name not in self._limits:
            is_named = any(fnmatch.fnmatchcase(name, pattern) for pattern in self._named)
            self._limits[name] = _TopicLimits(message.topic, is_named)
        if not (is_kept := self._limits[name].allow(message.data, message.step * self._timestep_s)):
            self.left_out[name] += 1
        return is_kept
