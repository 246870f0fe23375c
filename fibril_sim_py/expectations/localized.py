"""`fibril_sim/localized` expects tf to place a frame on the map where it truly is."""

import math
from typing import Annotated

from msgspec import Meta

from ..core.data.config import Config, Name, Positive
from ..core.data.stack_records import TF_TYPE
from ..core.data.time import NS_PER_S, to_ns
from ..core.math import rotations
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import ExpectationContext, Invariant, Margin
from ..core.plugin.stack_view import TopicMessage
from ..errors import BadInputError, unknown
from .tf_buffer import PoseHistory, TfBuffer

_PERIOD_NS = 20_000_000


class LocalizedConfig(Config, frozen=True, kw_only=True):
    """Sets a frame, and how far its estimate may be off in x and y, and perhaps in yaw.

    `tf_frame` is its name in tf, if that is another.
    """

    frame: Name
    within_m: Positive
    within_rad: Positive | None = None
    tf_frame: Name | None = None
    longest_lag_s: Annotated[float, Meta(ge=0, le=10)] = 2.0


class Localized(Invariant):
    """Compares the latest estimate with the true pose at the same stamp.

    An estimate that is older than `longest_lag_s` counts as still standing, so one that has stopped
    is missed once the robot has moved on.
    """

    config_type = LocalizedConfig
    topics = ("tf",)
    optional_topics = ("tf_static",)

    def __init__(self, config: LocalizedConfig, names: NameResolver) -> None:
        self._config = config
        self._frame = names.frame(config.frame, "frame")
        self._tf_frame = config.tf_frame or config.frame
        self._lag_ns = to_ns(config.longest_lag_s)
        self._buffer = TfBuffer()
        self._truth = PoseHistory()
        self._next_ns = 0
        self._margin: Margin | None = None
        self._worst_share = -1.0

    def begin(self, context: ExpectationContext) -> None:
        self._map_frame = context.stack.settings.map_frame
        self._map_pose = context.stack.settings.map_pose.transform()

    def receive(self, message: TopicMessage) -> None:
        if message.type != TF_TYPE:
            raise BadInputError(f"it has the type {message.type}")
        self._buffer.add(message.value, message.topic.endswith("_static"))

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        if not world.is_there(self._frame):
            self._truth = PoseHistory()
            return None
        self._truth.add(world.time_ns, world.pose(self._frame))
        if world.time_ns < self._next_ns:
            return None
        self._next_ns = world.time_ns + _PERIOD_NS
        if chain := self._buffer.chain(self._map_frame, self._tf_frame):
            stamp_ns = int(min(max(chain.latest_ns, world.time_ns - self._lag_ns), world.time_ns))
            if stamp_ns >= max(chain.first_ns, self._truth.stamps_ns[0]):
                self._compare(self._map_pose @ chain.at(stamp_ns), self._truth.at(stamp_ns))
        return (False, "") if self._worst_share > 1 else None

    def margin_so_far(self) -> Margin | None:
        return self._margin

    def why_undecided(self) -> str:
        if self._margin:
            return ""
        if not self._truth.stamps_ns:
            return f"{self._config.frame} was never there"
        for frame in (self._map_frame, self._tf_frame):
            if frame not in self._buffer.frames:
                return unknown("tf frame", frame, self._buffer.frames)
        way = f"from {self._map_frame} to {self._tf_frame}"
        if chain := self._buffer.chain(self._map_frame, self._tf_frame):
            first = f"{chain.first_ns / NS_PER_S:.3f} s"
            return f"tf {way} begins at the stamp {first}; do all its nodes have use_sim_time?"
        return f"tf has no way {way}"

    def _compare(self, estimate: rotations.Transform, truth: rotations.Transform) -> None:
        """Keep the worst error, as a share of its bound. The margin is that share of `within_m`."""
        config = self._config
        error_m = math.dist(estimate.xyz_m[:2], truth.xyz_m[:2])
        error_rad = abs(math.remainder(estimate.yaw_rad - truth.yaw_rad, math.tau))
        share = max(error_m / config.within_m, error_rad / (config.within_rad or math.inf))
        if share > self._worst_share:
            self._worst_share = share
            off = f"{error_m:.3f} m and {math.degrees(error_rad):.1f} deg off"
            measured = f"the estimate of {config.frame} is {off}"
            self._margin = Margin((1 - share) * config.within_m, "m", measured, (config.frame,))
